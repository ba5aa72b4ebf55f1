package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/config"
)

const (
	mountsPath = "/mnt"
	// How far a mount is searched for keys and repositories, each time a sandbox starts.
	searchDepth   = 4
	searchFolders = 5000
)

// keyNames are hidden wherever they stand, and keyPaths in the user's home folder.
var (
	keyNames = []string{".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store", ".netrc", ".git-credentials", ".pypirc", ".pgpass"}
	keyPaths = []string{
		".chela", ".docker", ".npmrc", ".cargo/credentials.toml", ".config/gh", ".config/gcloud", ".config/rclone", ".config/op", ".local/share/keyrings",
		".mozilla", ".config/google-chrome", ".config/chromium", ".thunderbird", ".bash_history", ".zsh_history",
	}
)

// Mount is one of the owner's folders, as a sandbox has it.
type Mount struct {
	Host     string
	Path     string // in the sandbox; empty if the backend cannot protect it, and so refuses it
	Writable bool

	Hidden []string // paths in it that hold keys
	Frozen []string // paths in it by which a repository runs programs
}

// Bind puts a host path at a place in the sandbox.
type Bind struct {
	Source, Target string
	Writable       bool
}

// RealPaths is a backend that can only allow or deny whole folders, at the host's own paths.
type RealPaths interface{ RealPaths() bool }

func hasRealPaths(backend Backend) bool {
	b, ok := backend.(RealPaths)
	return ok && b.RealPaths()
}

// secretPaths returns where Chela's home and the user's keys really are.
func secretPaths(home config.Home) (paths []string) {
	user, _ := os.UserHomeDir()
	for _, path := range slices.Concat([]string{string(home)}, keyNames, keyPaths) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(user, path)
		}
		if actual, err := filepath.EvalSymlinks(path); err == nil {
			paths = append(paths, actual)
		}
	}
	return paths
}

// Inside returns a path relative to a folder, if it is that folder or lies in it.
func Inside(folder, path string) (relative string, ok bool) {
	relative, err := filepath.Rel(folder, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

// CheckMounts refuses folders that no sandbox may have.
func CheckMounts(home config.Home, mounts []config.Mount) error {
	for _, m := range mounts {
		for _, secret := range append(secretPaths(home), "/proc", "/sys", "/dev", "/run") {
			if _, in := Inside(secret, m.Path); in || m.Path == "/" {
				return fmt.Errorf("%s holds keys or the system's own state, and cannot be mounted: change mounts.path in config.toml", m.Path)
			}
		}
	}
	return nil
}

func newMount(home config.Home, settings config.Mount, realPaths bool) Mount {
	m := Mount{Host: settings.Path, Path: filepath.Join(mountsPath, settings.Name), Writable: settings.Mode == config.ReadWrite}
	for _, secret := range secretPaths(home) {
		if relative, in := Inside(m.Host, secret); in {
			m.Hidden = append(m.Hidden, relative)
		}
	}
	if m.search(); !realPaths {
		return m
	}
	if m.Path, m.Writable = m.Host, m.Writable && m.Frozen == nil; m.Hidden != nil {
		m.Path = ""
	}
	return m
}

// search goes breadth first, so that what its limits leave out is deep.
func (m *Mount) search() {
	for folders, seen := []string{"."}, 0; seen < min(len(folders), searchFolders); seen++ {
		entries, _ := os.ReadDir(filepath.Join(m.Host, folders[seen]))
		for _, entry := range entries {
			switch path := filepath.Join(folders[seen], entry.Name()); {
			case entry.Type() == fs.ModeSymlink || slices.Contains(m.Hidden, path):
			case entry.Type() == fs.ModeSocket || slices.Contains(keyNames, entry.Name()):
				m.Hidden = append(m.Hidden, path)
			case entry.Name() == ".git" && m.Writable && entry.IsDir():
				m.Frozen = append(m.Frozen, path+"/hooks", path+"/config")
			case entry.Name() == ".git" && m.Writable: // it says where the repository is
				m.Frozen = append(m.Frozen, path)
			case entry.IsDir() && entry.Name() != "node_modules" && entry.Name() != ".git" && strings.Count(path, "/") < searchDepth-1:
				folders = append(folders, path)
			}
		}
	}
}

// Binds returns the spec's mounts in the order in which a backend makes them.
func (s Spec) Binds() (binds []Bind, err error) {
	if len(s.Mounts) == 0 {
		return nil, nil
	}
	emptyFolder, emptyFile := filepath.Join(s.Scratch, "empty"), filepath.Join(s.Scratch, "blank")
	err = errors.Join(os.MkdirAll(emptyFolder, 0o755), os.WriteFile(emptyFile, nil, 0o644))
	for _, m := range s.Mounts {
		sources := map[string]Bind{".": {Source: m.Host, Writable: m.Writable}}
		for _, path := range slices.Concat(m.Frozen, m.Hidden) {
			source := filepath.Join(m.Host, path)
			if filepath.Base(path) == "hooks" {
				_ = os.Mkdir(source, 0o755) // else a command could
			}
			info, missing := os.Lstat(source)
			switch {
			case missing != nil || info.Mode().Type() == fs.ModeSymlink:
				continue
			case slices.Contains(m.Hidden, path) && info.IsDir():
				source = emptyFolder
			case slices.Contains(m.Hidden, path):
				source = emptyFile
			}
			sources[path] = Bind{Source: source}
			// A mount point cannot be renamed, so the next sandbox finds the path where it was.
			for parent := filepath.Dir(path); m.Writable && sources[parent].Source == ""; parent = filepath.Dir(parent) {
				sources[parent] = Bind{Source: filepath.Join(m.Host, parent), Writable: true}
			}
		}
		first := len(binds)
		for path, b := range sources {
			covered := func(hidden string) bool { return strings.HasPrefix(path, hidden+"/") }
			if b.Target = filepath.Join(m.Path, path); !slices.ContainsFunc(m.Hidden, covered) {
				binds = append(binds, b)
			}
		}
		slices.SortFunc(binds[first:], func(a, b Bind) int { return strings.Compare(a.Target, b.Target) })
	}
	return binds, err
}
