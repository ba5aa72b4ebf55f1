package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// hostPatterns is what a sandbox without an image borrows from the host, read-only: the programs,
// and the public settings that they do not run without.
var hostPatterns = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/*-release", "/etc/*_version", "/etc/mime.types",
	"/etc/protocols", "/etc/services", "/etc/terminfo", "/etc/fonts", "/etc/ssl/certs",
	"/etc/ssl/openssl.cnf", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/python3*", "/etc/java*", "/etc/ImageMagick*",
}

// HostPaths returns the host's paths that a sandbox without an image may read.
func (s Spec) HostPaths() (paths []string, err error) {
	home, err := filepath.EvalSymlinks(s.Home)
	if err != nil {
		return nil, err
	}
	for _, pattern := range hostPatterns {
		matches, _ := filepath.Glob(pattern)
		for _, path := range matches {
			target, err := filepath.EvalSymlinks(path)
			if err != nil {
				continue
			} else if strings.HasPrefix(home+"/", target+"/") {
				return nil, fmt.Errorf("the home is under %s, which sandboxes can read: move it and set CHELA_HOME", path)
			}
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// HostRoot lays out a root file system in the scratch folder. The backend mounts each of the
// returned host paths at the same place in it.
func (s Spec) HostRoot() (root string, mounts []string, err error) {
	paths, err := s.HostPaths()
	if err != nil {
		return "", nil, err
	}
	root = filepath.Join(s.Scratch, "root")
	files := map[string]string{
		"/etc/passwd": fmt.Sprintf("chela:x:%d:%d:Chela:%s:/bin/sh\n", os.Getuid(), os.Getgid(), WorkspacePath),
		"/etc/group":  fmt.Sprintf("chela:x:%d:\n", os.Getgid()),
		"/etc/hosts":  "127.0.0.1 localhost sandbox\n::1 localhost\n",
	}
	// Made here, since this user could not remove what runc, as root, made in folders of its own.
	for _, dir := range []string{"/etc", "/proc", "/dev", "/tmp", OwnPath, WorkspacePath} {
		err = errors.Join(err, os.MkdirAll(root+dir, 0o755))
	}
	for _, m := range s.Mounts {
		err = errors.Join(err, os.MkdirAll(root+m.Path, 0o755))
	}
	err = errors.Join(err, os.Chmod(root+"/tmp", 0o777|os.ModeSticky)) // runc gives a tmpfs its mount point's mode
	for _, path := range paths {
		err = errors.Join(err, os.MkdirAll(root+filepath.Dir(path), 0o755))
		if target, _ := filepath.EvalSymlinks(path); target != path && strings.HasPrefix(target, "/usr/") {
			err = errors.Join(err, os.Symlink(target, root+path))
			continue
		}
		mounts = append(mounts, path)
		if info, _ := os.Stat(path); info != nil && info.IsDir() {
			err = errors.Join(err, os.Mkdir(root+path, 0o755))
		} else {
			files[path] = ""
		}
	}
	for path, content := range files {
		err = errors.Join(err, os.WriteFile(root+path, []byte(content), 0o644))
	}
	return root, mounts, err
}
