package container

import (
	"os"
	"path/filepath"
)

// libraryPath is where a sandbox reads the home's skills, plugins and hook scripts.
const libraryPath = "/opt/chela"

// library makes its folders, so that what is installed later shows in a sandbox that is up.
func (l *launcher) library(backend Backend, folders ...string) (mounts []Mount) {
	for _, folder := range folders {
		if os.MkdirAll(folder, 0o755) == nil {
			mounts = append(mounts, Mount{Host: folder, Path: l.inLibrary(backend, folder)})
		}
	}
	return mounts
}

func (l *launcher) inLibrary(backend Backend, host string) string {
	if relative, in := Inside(string(l.Home), host); in && !hasRealPaths(backend) {
		return filepath.Join(libraryPath, relative)
	}
	return host
}

// Library returns the path that sandboxes have for one in the home's skills, plugins or hooks.
func (p *Pool) Library(host string) string {
	backend, _ := p.launcher.backend() // with none, no command will use the path
	return p.launcher.inLibrary(backend, host)
}

// RealPaths reports whether sandboxes see their folders at the host's own paths.
func (p *Pool) RealPaths() bool {
	backend, _ := p.launcher.backend()
	return hasRealPaths(backend)
}
