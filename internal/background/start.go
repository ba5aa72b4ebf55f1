// Package background starts the daemon apart from any terminal. However many clients race, a home
// gets one daemon, and its log stays bounded. SIGTERM stops it.
package background

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/service"
	"github.com/chela-assistant/chela/internal/socket"
)

const (
	patience       = 2 * time.Minute // a migration may take long
	serviceLag     = 5 * time.Second // launchd does not wait for a start
	lookEvery      = 5 * time.Millisecond
	maxReasonBytes = 4 << 10
	maxInherited   = 256 // shells number their descriptors below this
)

// Start returns once a daemon answers in home. The process id is 0 if one ran already, or is a service.
func Start(ctx context.Context, home config.Home) (pid int, err error) {
	if answers(ctx, home) {
		return 0, nil
	} else if _, err := os.Stat(home.Config()); err != nil {
		return 0, fmt.Errorf("%w: run `chela` in a terminal to set up, or see `chela init --help`", err)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock, err := os.OpenFile(home.PID(), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return 0, fmt.Errorf("%w: make the home writable, or set another CHELA_HOME", err)
	}
	defer lock.Close()
	for errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if backoff.Sleep(ctx, lookEvery) != nil {
			return 0, fmt.Errorf("another command is still starting the daemon: see %s", home.Log())
		}
	}
	if answers(ctx, home) || served(ctx, home) {
		return 0, nil
	}
	pid, ended, err := spawn(home)
	if err != nil {
		return 0, fmt.Errorf("start the daemon: %w; try `chela serve`", err)
	}
	_ = os.WriteFile(home.PID(), fmt.Appendln(nil, pid), 0o600) // the daemon runs without
	for !answers(ctx, home) {
		select {
		case reason := <-ended:
			if _ = lock.Truncate(0); answers(ctx, home) { // `chela serve` came first
				return 0, nil
			}
			return 0, errors.New("the daemon did not start: " + reason)
		case <-ctx.Done():
			return 0, fmt.Errorf("the daemon (process %d) does not answer yet: see %s", pid, home.Log())
		case <-time.After(lookEvery):
		}
	}
	return pid, nil
}

// served leaves the start to the home's service, which a daemon beside it would lock out.
func served(ctx context.Context, home config.Home) bool {
	if !service.Wake(ctx, string(home)) {
		return false
	}
	for woken := time.Now(); !answers(ctx, home); {
		if time.Since(woken) > serviceLag || backoff.Sleep(ctx, lookEvery) != nil {
			return false
		}
	}
	return true
}

func answers(ctx context.Context, home config.Home) bool {
	conn, err := socket.Dial(ctx, home.Socket())
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// spawn runs `chela serve` in a session of its own. If that ends, ended gets its last words.
func spawn(home config.Home) (pid int, ended chan string, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, nil, err
	}
	log, err := os.OpenFile(home.Log(), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return 0, nil, err
	}
	from := rotate(log, home)
	for fd := 3; fd < maxInherited; fd++ { // a pipe that the daemon kept open would hang the caller's reader
		syscall.CloseOnExec(fd)
	}
	daemon := exec.Command(self, "serve")
	daemon.Dir, daemon.Env = "/", append(os.Environ(), "CHELA_HOME="+string(home))
	daemon.Stderr, daemon.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	if err := daemon.Start(); err != nil {
		return 0, nil, errors.Join(err, log.Close())
	}
	ended = make(chan string, 1)
	go func() {
		defer log.Close()
		state := daemon.Wait()
		said, _ := io.ReadAll(io.NewSectionReader(log, from, maxReasonBytes))
		if len(said) == 0 {
			said = fmt.Appendf(nil, "it ended without a word (%v); try `chela serve`", state)
		}
		ended <- strings.TrimPrefix(strings.TrimSpace(string(said)), "chela: ")
	}()
	return daemon.Process.Pid, ended, nil
}
