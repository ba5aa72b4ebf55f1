package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

const (
	maxFileBytes = 2 << 20
	maxScanned   = 20_000
	// A server that does not say which text its diagnostics are for may send them in parts.
	settleFor = 500 * time.Millisecond
	// It may also send nothing while a file stays clean.
	silentFor = 2 * time.Second
)

// The kinds of change to a watched file.
const (
	created = iota + 1
	changed
	deleted
)

func read(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return "", fmt.Errorf("%s is no file of up to %d MiB; glob finds files", shown(path), maxFileBytes>>20)
	}
	content, err := os.ReadFile(path)
	return strings.TrimPrefix(string(content), "\uFEFF"), err
}

// show gives the server a file as it is now. Only one is open, so that it reads the others from the disk.
func (c *client) show(path, text string) {
	c.version++
	document := object{"uri": uriOf(path), "version": c.version}
	if c.open == path {
		c.notify("textDocument/didChange", object{"textDocument": document, "contentChanges": []object{{"text": text}}})
		return
	}
	document["languageId"], document["text"] = languageOf(path), text
	if c.notify("textDocument/didOpen", object{"textDocument": document}); c.open != "" {
		c.notify("textDocument/didClose", object{"textDocument": object{"uri": uriOf(c.open)}})
	}
	c.open, c.clean = path, false
}

// catchUp tells the server what commands have changed in its project, since most do not look.
func (c *client) catchUp() {
	stamps, seen := map[string]time.Time{}, 0
	var changes []object
	_ = filepath.WalkDir(c.root, func(path string, entry fs.DirEntry, err error) error {
		switch seen++; {
		case seen > maxScanned:
			return fs.SkipAll
		case err != nil || path == c.root:
		case entry.IsDir() && (entry.Name()[0] == '.' || entry.Name() == "node_modules" || entry.Name() == "target" || strings.HasSuffix(path, "/go/pkg")):
			return fs.SkipDir
		case entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil {
				stamps[path] = info.ModTime()
			}
		}
		return nil
	})
	for path, stamp := range stamps {
		if before, known := c.stamps[path]; !known {
			changes = append(changes, object{"uri": uriOf(path), "type": created})
		} else if !before.Equal(stamp) {
			changes = append(changes, object{"uri": uriOf(path), "type": changed})
		}
	}
	for path := range c.stamps {
		if _, there := stamps[path]; !there {
			changes = append(changes, object{"uri": uriOf(path), "type": deleted})
		}
	}
	if c.stamps != nil && changes != nil {
		c.notify("workspace/didChangeWatchedFiles", object{"changes": changes})
	}
	c.stamps = stamps
}

type diagnostic struct {
	Range    span
	Severity int
	Message  string
}

type publication struct {
	URI         string
	Version     int
	Diagnostics []diagnostic
}

// watcher keeps the latest diagnostics that are published for a file.
type watcher struct {
	path   string
	latest atomic.Pointer[publication]
	news   chan struct{}
}

func (w *watcher) take(params json.RawMessage) {
	var p publication
	if json.Unmarshal(params, &p) == nil && pathOf(p.URI) == w.path {
		w.latest.Store(&p)
		select {
		case w.news <- struct{}{}:
		default:
		}
	}
}

func (c *client) diagnose(ctx context.Context, path, text string) ([]diagnostic, error) {
	w := &watcher{path: path, news: make(chan struct{}, 1)}
	c.watcher.Store(w)
	defer c.watcher.Store(nil)
	c.show(path, text)
	var report struct{ Items []diagnostic }
	if c.pulls && c.call(ctx, "textDocument/diagnostic", object{"textDocument": object{"uri": uriOf(path)}}, &report) == nil {
		return report.Items, nil
	}
	var settled <-chan time.Time
	if c.clean && !c.versioned {
		settled = time.After(silentFor)
	}
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-settled:
			found := cmp.Or(w.latest.Load(), &publication{}).Diagnostics
			c.clean = len(found) == 0
			return found, nil
		case <-w.news:
			p := w.latest.Load()
			if c.versioned = c.versioned || p.Version != 0; p.Version == c.version {
				return p.Diagnostics, nil
			} else if !c.versioned {
				settled = time.After(settleFor)
			}
		}
	}
}
