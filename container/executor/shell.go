package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A shell takes longer to start than most commands take to run, so it stays for the next one. At a
// line on descriptor 3 it forks a subshell, which keeps nothing. At the next, the subshell runs the
// script in 5. The exit code goes to 4. The shell's first act makes commands, not the executor, the
// victims at the memory limit.
const shellLoop = `echo 1000 >/proc/self/oom_score_adj; ` +
	`while read -r _ <&3; do (read -r _ <&3 || exit; exec 3<&- 4>&- 2>&1; %s); echo $? >&4; done`

// How long output may trail a command that left a process, as >(tee log) does.
const lateOutput = 50 * time.Millisecond

// shells runs commands, and reaps every process in the sandbox.
type shells struct {
	table *ProcessTable
	tags  Tags
	argv  []string

	mu      sync.Mutex
	started uint64
	spare   *shell
	closed  bool
}

// shell runs one command at a time. It is used again only if the command left no process, so its
// tag and its output are always one command's.
type shell struct {
	tag                         Tags
	output, start, exit, script *os.File
}

func newShells(table *ProcessTable, tags Tags) (*shells, error) {
	s := &shells{table: table, tags: tags, argv: []string{"/bin/sh", "-c", fmt.Sprintf(shellLoop, `. /dev/fd/5`), "sh"}}
	if bash, err := exec.LookPath("bash"); err == nil {
		s.argv = []string{bash, "--norc", "-c", fmt.Sprintf(shellLoop, `eval "$(</dev/fd/5)" 5<&-`), "bash"}
	}
	go reap()
	return s, os.Setenv("SHELL", s.argv[0])
}

// reap collects shells and orphans, which as zombies would use up the limit on processes.
func reap() {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	for {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			<-ended
		}
	}
}

// run returns when the command ends. What it left running stays, but its output is dropped.
func (s *shells) run(ctx context.Context, command string, out io.Writer) error {
	if strings.ContainsRune(command, 0) {
		return errors.New(`command has a NUL character: write it as printf '\0'`)
	}
	sh, err := s.begin(command)
	if err != nil {
		return fmt.Errorf("cannot start a shell (%w): if many processes run, stop some jobs", err)
	}
	spared := context.AfterFunc(ctx, func() { s.table.Kill(sh.tag) })
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(out, sh.output)
	}()
	var code int
	_, lost := fmt.Fscanln(sh.exit, &code)
	killed := !spared() || lost != nil
	if killed {
		s.table.Kill(sh.tag)
	}

	reusable := !killed && len(s.table.find(sh.tag)) == 1
	deadline := time.Now()
	if !reusable {
		_ = sh.start.Close()
		deadline = deadline.Add(lateOutput)
	}
	_ = sh.output.SetReadDeadline(deadline)
	<-copied
	sh.drain(out)
	if !reusable || !s.keep(sh) {
		go sh.retire()
	}

	switch {
	case killed && ctx.Err() != nil:
		return ctx.Err()
	case killed:
		return errors.New("[its shell was killed, by a command or at the sandbox's memory or process limit]")
	case code == 128+int(syscall.SIGKILL):
		return errors.New("[killed, perhaps at the sandbox's memory limit]")
	case code != 0:
		return fmt.Errorf("[exit code %d]", code)
	}
	return nil
}

// begin hands a command to the spare shell or, if there is none or it has died, to a new one.
func (s *shells) begin(command string) (*shell, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sh := s.spare; sh != nil {
		s.spare = nil
		if sh.give(command) == nil {
			return sh, nil
		}
		go sh.retire()
	}
	sh, err := s.spawn()
	if err == nil {
		err = sh.give(command)
	}
	if err != nil {
		go sh.retire()
	}
	return sh, err
}

func (s *shells) keep(sh *shell) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spare == nil && sh.nudge() == nil {
		s.spare = sh
	}
	return s.spare == sh
}

// spawn needs the lock. Its shell must be retired even if it fails.
func (s *shells) spawn() (*shell, error) {
	s.started++
	sh := &shell{tag: s.tags.Part(s.started, s.tags.Count)}
	if s.closed {
		return sh, os.ErrClosed
	}
	var null, output, start, exit *os.File
	var errs [5]error
	null, errs[0] = os.OpenFile(os.DevNull, os.O_RDWR, 0)
	sh.output, output, errs[1] = os.Pipe()
	start, sh.start, errs[2] = os.Pipe()
	sh.exit, exit, errs[3] = os.Pipe()
	sh.script, errs[4] = memoryFile()
	defer closeAll(null, output, start, exit)
	if err := errors.Join(errors.Join(errs[:]...), tagChildren(sh.tag.First)); err != nil {
		return sh, err
	}
	_, err := syscall.ForkExec(s.argv[0], s.argv, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{null.Fd(), output.Fd(), null.Fd(), start.Fd(), exit.Fd(), sh.script.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return sh, err
	}
	return sh, sh.nudge()
}

// busy reports whether any process but the spare shell is alive.
func (s *shells) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	alive := len(s.table.find(s.tags))
	if s.spare != nil {
		alive -= len(s.table.find(s.spare.tag))
	}
	return alive > 0
}

func (s *shells) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.table.Kill(s.tags)
}

func (sh *shell) give(command string) error {
	_, err := sh.script.WriteAt([]byte(command), 0)
	if err := errors.Join(err, sh.script.Truncate(int64(len(command)))); err != nil {
		return err
	}
	return sh.nudge()
}

func (sh *shell) nudge() error {
	_, err := sh.start.WriteString("\n")
	return err
}

// drain takes what is in the pipe now.
func (sh *shell) drain(out io.Writer) {
	_ = sh.output.SetReadDeadline(time.Time{})
	if raw, err := sh.output.SyscallConn(); err == nil {
		var left int
		_ = raw.Control(func(fd uintptr) { left, _ = unix.IoctlGetInt(int(fd), countUnread) })
		_, _ = io.CopyN(out, sh.output, int64(left))
	}
}

// retire ends the shell. It reads on while anything writes: `server &` would die of a closed pipe.
func (sh *shell) retire() {
	closeAll(sh.start, sh.exit, sh.script)
	_, _ = io.Copy(io.Discard, sh.output)
	closeAll(sh.output)
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // also fine for nil
	}
}
