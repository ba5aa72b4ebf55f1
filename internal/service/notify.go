package service

import (
	"net"
	"os"
)

// Watched reports whether systemd restarts this process unless it hears WATCHDOG=1.
func Watched() bool { return os.Getenv("WATCHDOG_USEC") != "" }

// Notify tells systemd of a state, if systemd listens.
func Notify(state string) {
	if path := os.Getenv("NOTIFY_SOCKET"); path != "" {
		if conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: path}); err == nil {
			_, _ = conn.Write([]byte(state)) // the next one may get through
			_ = conn.Close()
		}
	}
}
