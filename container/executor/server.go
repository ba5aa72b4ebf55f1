package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"

	"github.com/chela-assistant/chela/internal/workers"
	"github.com/chela-assistant/chela/workspace/lsp"
)

const gitState = `git() { command git -c safe.directory='*' -c core.quotePath=false --no-optional-locks "$@" 2>/dev/null; }
if state=$(git status --short --branch); then
printf '[The repository in %%s, as it is now]\n' %s; printf '%%s\n' "$state" | head -n 21 | cut -c 1-200; git log --oneline -n 5 | cut -c 1-200; fi`

type server struct {
	sender    sender
	shells    *shells
	jobs      jobs
	cancels   sync.Map // request ID to context.CancelFunc
	languages lsp.Servers
	piped     io.ReadWriter
}

// Serve is the executor: it works in the current directory until stream ends. confine, if any,
// runs first and may take away the right to open /proc.
func Serve(stream io.ReadWriter, tags Tags, confine func() error) error {
	runtime.GOMAXPROCS(1) // it mostly waits, and threads count against the sandbox's processes
	reserveThreads()
	s := &server{sender: sender{to: stream}}
	err := s.start(tags, confine)
	if err := errors.Join(err, offerListener(stream, err == nil)); err != nil {
		return errors.Join(err, s.sender.send(resultFrame{Result: Result{Text: err.Error(), Failed: true}}))
	}
	defer s.shells.close()
	if err := s.sender.send(resultFrame{}); err != nil {
		return err
	}
	return receive(stream, maxRequestBytes, s.accept)
}

// reserveThreads leaves the runtime idle threads. It would crash if it needed a new one while
// commands have used up the limit on processes.
func reserveThreads() {
	const spare = 4
	var locked sync.WaitGroup
	locked.Add(spare)
	for range spare {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

func (s *server) start(tags Tags, confine func() error) error {
	table, err := OpenProcessTable()
	if err != nil {
		return err
	}
	if confine != nil {
		if err := confine(); err != nil {
			return err
		}
	}
	if err := takeCharge(); err != nil {
		return err
	}
	s.shells, err = newShells(table, tags)
	s.languages.Launch = s.shells.launch
	return err
}

func (s *server) accept(frame requestFrame) {
	if frame.Cancel {
		if cancel, ok := s.cancels.Load(frame.ID); ok {
			cancel.(context.CancelFunc)()
		}
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancels.Store(frame.ID, cancel)
	go func() {
		defer s.cancels.Delete(frame.ID)
		defer cancel()
		var out output
		err := workers.Recover(func() error { return s.run(ctx, frame.Request, &out) })
		result := Result{Text: out.finish(), Failed: err != nil, Cancelled: errors.Is(err, context.Canceled), Served: lsp.Installed(frame.Servers) != nil}
		if result.Failed && !result.Cancelled {
			result.Text = withNote(result.Text, clip(err.Error()))
		}
		_ = s.sender.send(resultFrame{frame.ID, result}) // a broken stream ends Serve
	}()
}

func (s *server) run(ctx context.Context, r Request, out *output) error {
	switch {
	case r.Shell != nil && r.Shell.Background:
		return s.jobs.start(s.shells, r.Shell.Command, out)
	case r.Shell != nil:
		return s.shells.run(ctx, r.Shell.Command, out)
	case r.Job != nil:
		return s.jobs.wait(ctx, *r.Job, out)
	case r.Read != nil:
		return r.Read.Run(ctx, out)
	case r.Write != nil:
		return r.Write.Run(ctx, out)
	case r.Edit != nil:
		return r.Edit.Run(ctx, out)
	case r.Grep != nil:
		return r.Grep.Run(ctx, out)
	case r.Glob != nil:
		return r.Glob.Run(ctx, out)
	case r.Brief != nil:
		if r.Brief.Run(out) {
			return s.shells.run(ctx, enter(r.Brief.Path)+fmt.Sprintf(gitState, Quote(r.Brief.Path)), out)
		}
		return nil
	case r.Page != nil:
		return r.Page.Run(ctx, out)
	case r.Show != "":
		_, err := io.WriteString(out, r.Show)
		return err
	case r.Question != nil:
		return s.languages.Answer(ctx, *r.Question, out)
	case r.Pipe != nil:
		return s.pipe(*r.Pipe, out)
	case r.Picture != nil:
		encoded, err := r.Picture.Shrink()
		out.set(encoded)
		return err
	case r.List != nil:
		return out.encode(r.List.Run(ctx))
	case r.Extract != nil:
		return out.encode(r.Extract.Run(ctx))
	case r.Idle && s.shells.busy():
		return errors.New("processes are running")
	case r.Idle:
		return nil
	}
	return errors.New("the request names no operation")
}

func withNote(text, note string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + note
}

// clip shortens an error that repeats a long argument.
func clip(text string) string {
	const half = 500
	if len(text) <= 2*half {
		return text
	}
	return text[:half] + "…" + text[len(text)-half:]
}
