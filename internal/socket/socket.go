// Package socket opens Unix sockets at paths of any length. The kernel takes 107 bytes, which a
// deep home exceeds, so the socket is addressed through a descriptor of its folder. macOS has no
// such address, so there a path that is too long is refused.
package socket

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

const maxDarwinPath = 103

// Listen replaces whatever is at path with a socket that only this user can reach.
// The caller removes the file.
func Listen(path string) (*net.UnixListener, error) {
	_ = os.Remove(path) // a leftover that stays is reported by the bind
	return byShortName(path, func(name string) (*net.UnixListener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		if err := os.Chmod(path, 0o600); err != nil {
			_ = listener.Close()
			return nil, err
		}
		return listener, nil
	})
}

// Dial connects to the socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return byShortName(path, func(name string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", name)
	})
}

func byShortName[T any](path string, open func(name string) (T, error)) (opened T, err error) {
	if runtime.GOOS == "darwin" {
		if len(path) > maxDarwinPath {
			return opened, fmt.Errorf("macOS takes a socket's path of at most %d bytes: set a shorter CHELA_HOME", maxDarwinPath)
		}
		return open(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return opened, err
	}
	defer dir.Close()
	return open(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}
