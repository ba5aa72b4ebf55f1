package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

const (
	pipeChunkBytes = 64 << 10
	keptStderr     = 1500
)

// Pipe starts the one program that the daemon talks to, writes to it or, with no field set, reads from it.
type Pipe struct {
	Command []string `json:",omitempty"`
	Env     []string `json:",omitempty"`
	Write   []byte   `json:",omitempty"`
}

// program is a process that lasts, as its standard input and output.
type program struct {
	io.Writer
	stdout *os.File
	stop   func()
	stderr chan string // its last words, once it has ended
}

// launch starts a program in the executor's folder. Its variables win over the executor's.
func (s *shells) launch(command, env []string) (io.ReadWriteCloser, error) {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return nil, fmt.Errorf("the sandbox has no program %s: install it under /usr, or mount its folder and give the path there", command[0])
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started++
	tag := s.tags.Part(s.started, s.tags.Count)
	theirIn, stdin, err0 := os.Pipe()
	stdout, theirOut, err1 := os.Pipe()
	stderr, theirErr, err2 := os.Pipe()
	defer closeAll(theirIn, theirOut, theirErr)
	if err = errors.Join(err0, err1, err2, tagChildren(tag.First)); err == nil {
		_, err = syscall.ForkExec(path, command, &syscall.ProcAttr{
			Env:   (&exec.Cmd{Env: slices.Concat(os.Environ(), env)}).Environ(),
			Files: []uintptr{theirIn.Fd(), theirOut.Fd(), theirErr.Fd()},
			Sys:   &syscall.SysProcAttr{Setsid: true},
		})
	}
	if err != nil {
		closeAll(stdin, stdout, stderr)
		return nil, fmt.Errorf("%s cannot be run: %w", command[0], err)
	}
	p := &program{Writer: stdin, stdout: stdout, stderr: make(chan string, 1), stop: func() {
		s.table.Kill(tag)
		closeAll(stdin, stdout)
	}}
	go p.listen(stderr)
	return p, nil
}

func (p *program) listen(stderr *os.File) {
	defer close(p.stderr)
	defer stderr.Close()
	var last []byte
	for chunk := make([]byte, 4096); ; {
		n, err := stderr.Read(chunk)
		last = append(last, chunk[:n]...)
		if last = slices.Delete(last, 0, max(len(last)-keptStderr, 0)); err != nil {
			p.stderr <- strings.TrimSpace(string(last))
			return
		}
	}
}

// Read ends with what the program last wrote to standard error.
func (p *program) Read(into []byte) (int, error) {
	n, err := p.stdout.Read(into)
	if err != nil {
		p.stop()
		err = errors.New(strings.TrimSuffix("its process ended: "+<-p.stderr, ": "))
	}
	return n, err
}

// Close kills the program, and all that it started.
func (p *program) Close() error {
	p.stop()
	return nil
}

func (s *server) pipe(request Pipe, out *output) (err error) {
	switch {
	case len(request.Command) > 0:
		s.piped, err = s.shells.launch(request.Command, request.Env)
	case request.Write != nil:
		_, err = s.piped.Write(request.Write)
	default:
		chunk := make([]byte, pipeChunkBytes)
		n, err := s.piped.Read(chunk)
		return out.encode(chunk[:n], err)
	}
	return err
}

// piped is the daemon's end of a Pipe. Closing the client ends what waits in it.
type piped struct {
	client *Client
	unread []byte
}

// Pipe starts a program, and returns its standard input and output. An executor has one.
func (c *Client) Pipe(command, env []string) (io.ReadWriter, error) {
	p := &piped{client: c}
	_, err := p.do(Pipe{Command: command, Env: env})
	return p, err
}

func (p *piped) do(request Pipe) (string, error) {
	result, err := p.client.Do(context.Background(), Request{Pipe: &request})
	if err != nil {
		return "", errors.New("its sandbox ended")
	} else if result.Failed {
		return "", errors.New(result.Text)
	}
	return result.Text, nil
}

func (p *piped) Read(into []byte) (int, error) {
	if len(p.unread) == 0 {
		text, err := p.do(Pipe{})
		if err != nil {
			return 0, err
		} else if err := json.Unmarshal([]byte(text), &p.unread); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *piped) Write(data []byte) (n int, err error) {
	for chunk := range slices.Chunk(data, pipeChunkBytes) {
		if _, err := p.do(Pipe{Write: chunk}); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}
