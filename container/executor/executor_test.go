package executor

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/workspace/files"
)

func TestOutputKeepsHeadTailAndFileHoweverItIsWritten(t *testing.T) {
	t.Chdir(t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range append(random.Perm(4 * files.PageBytes)[:60], 0, half, files.PageBytes, files.PageBytes+1) {
		all := make([]byte, size)
		for i := range all {
			all[i] = byte('a' + random.IntN(26))
		}
		var out output
		for rest := all; len(rest) > 0; {
			n, _ := out.Write(rest[:1+random.IntN(len(rest))])
			rest = rest[n:]
		}
		if text := out.finish(); size <= files.PageBytes {
			if text != string(all) {
				t.Errorf("%d bytes were changed", size)
			}
		} else if saved, _ := os.ReadFile(out.file.Name()); !bytes.Equal(saved, all) || text[:half] != string(all[:half]) || !strings.HasSuffix(text, string(all[size-half:])) {
			t.Errorf("%d bytes were not kept", size)
		}
	}
	if kept, _ := filepath.Glob(outputDir + "/*"); len(kept) != keptFiles {
		t.Errorf("%d files are kept", len(kept))
	}
}

func TestAnExecutorThatHangsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		go func() { _, _ = io.WriteString(theirs, "{}\n") }()
		client, err := Connect(t.Context(), ours)
		testkit.Must(t, err)
		if _, err := client.Do(t.Context(), Request{Idle: true, Timeout: time.Second}); err == nil {
			t.Error("no error")
		}
	})
}

type recording struct {
	io.Reader
	io.Writer
	io.Closer
}

// A sandbox that was taken over can send anything.
func FuzzClient(f *testing.F) {
	f.Add("{}\n" + `{"ID":1,"Text":"a"}` + "\n" + `{"ID":1,"Cancelled":true}` + "\n{}\n")
	f.Fuzz(func(t *testing.T, stream string) {
		client, err := Connect(t.Context(), recording{strings.NewReader(stream), io.Discard, io.NopCloser(nil)})
		if err != nil {
			return
		}
		if result, _ := client.Do(t.Context(), Request{Idle: true}); len(result.Text) >= 3*maxResultBytes {
			t.Errorf("took %d bytes", len(result.Text))
		}
		<-client.Done()
	})
}

// FuzzServer sends a request of any shape, less those that have effects or name a path.
func FuzzServer(f *testing.F) {
	f.Add(`{"ID":1,"Show":"a"}`)
	f.Add(`{"ID":2,"Job":{"ID":"1","Stop":true}}`)
	f.Add(`{"ID":3,"Pipe":{"Write":"YQ=="}}`)
	f.Add(`{"ID":4,"Cancel":true}` + "\n" + `{"ID":4}`)
	f.Fuzz(func(t *testing.T, stream string) {
		t.Chdir(t.TempDir())
		results, out := io.Pipe()
		defer results.Close()
		s, answers := &server{sender: sender{to: out}}, make(chan resultFrame)
		go func() {
			defer close(answers)
			_ = receive(results, maxResultBytes, func(frame resultFrame) { answers <- frame })
		}()
		_ = receive(strings.NewReader(stream), maxRequestBytes, func(frame requestFrame) {
			if frame.Request = (Request{Job: frame.Job, Show: frame.Show, Pipe: frame.Pipe}); frame.Pipe != nil {
				frame.Pipe.Command = nil
			}
			if s.accept(frame); frame.Cancel {
				return
			}
			got, ok := <-answers
			if !ok || got.ID != frame.ID || got.Failed && got.Text == "" {
				t.Fatalf("%+v got %+v", frame, got)
			} else if frame.Job == nil && frame.Show != "" && len(frame.Show) <= files.PageBytes && got.Text != frame.Show {
				t.Errorf("%q became %q", frame.Show, got.Text)
			}
		})
	})
}
