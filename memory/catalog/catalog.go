// Package catalog keeps a person's documents in the index, and knows each one's subject, duplicates
// and versions. It only points: Check compares a hit with the live file. Files are listed and read
// in a sandbox, and a file's text and what is known of it change in one transaction.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/workspace/files"
)

// Kind marks a file's text in the index.
const Kind index.Kind = "file"

const (
	maxFiles     = 50_000 // in a scope
	maxNameBytes = 4096
	listTimeout  = 2 * time.Minute
	readTimeout  = 20 * time.Second
	// Every other writer waits for a commit.
	batchFiles = 64
	batchBytes = 128 << 10
)

// Sandbox carries out a request where the files are.
type Sandbox func(context.Context, executor.Request) (executor.Result, error)

// Catalog is the documents of every scope.
type Catalog struct {
	DB    *store.DB
	Index *index.Index
	Scrub func(string) string // masks keys before text is stored
}

// Refresh reads what is new or changed under roots, newest first, and drops all else that is gone
// or not under them. It keeps its progress if it fails, and what it had of a root that it cannot list.
func (c Catalog) Refresh(ctx context.Context, scope string, roots []string, do Sandbox) (changed int, err error) {
	known, err := store.Read(c.DB, func(tx *store.Tx) ([]record, error) { return records.List(tx, store.Key(scope)) })
	if err != nil {
		return 0, err
	}
	live := map[string]record{}
	var unlisted []string
	for _, root := range roots {
		if failure := list(ctx, root, do, live); failure != nil {
			unlisted, err = append(unlisted, strings.TrimSuffix(path.Clean(root), "/")+"/"), errors.Join(err, failure)
		}
	}
	var gone []record
	for _, old := range known {
		if now, found := live[old.Path]; found && now.Stamp == old.Stamp {
			delete(live, old.Path)
		} else if !found && !slices.ContainsFunc(unlisted, func(root string) bool { return strings.HasPrefix(old.Path, root) }) {
			gone = append(gone, record{Path: old.Path})
		}
	}
	fresh := slices.SortedFunc(maps.Values(live), func(a, b record) int { return b.Time.Compare(a.Time) })
	changed, failure := c.update(ctx, scope, append(gone, fresh...), do)
	return changed, errors.Join(err, failure)
}

// Check reports whether the index had a file's content as it is now. If not, it has afterwards.
func (c Catalog) Check(ctx context.Context, scope, path string, do Sandbox) (current bool, err error) {
	stored := func(tx *store.Tx) (record, error) { return records.Get(tx, key(scope, path)) }
	old, err := store.Read(c.DB, stored)
	live := map[string]record{path: {Path: path}} // gone, unless it is listed
	if err == nil && old.exists() {
		err = list(ctx, path, do, live)
	}
	if err != nil || old.exists() && live[path].Stamp == old.Stamp {
		return err == nil, err
	} else if _, err := c.update(ctx, scope, []record{live[path]}, do); err != nil {
		return false, err
	}
	now, err := store.Read(c.DB, stored)
	return now.Digest != "" && now.Digest == old.Digest && now.Problem == old.Problem, err
}

// list adds the documents at root to found.
func list(ctx context.Context, root string, do Sandbox, found map[string]record) error {
	request := files.List{Path: root}
	for seen := 0; ; {
		var page files.Listing
		result, err := do(ctx, executor.Request{List: &request, Timeout: listTimeout})
		if err == nil {
			err = decode(result, &page)
		}
		if err != nil {
			return fmt.Errorf("list the documents in %s: %w", root, errors.Join(context.Cause(ctx), err))
		}
		for _, entry := range page.Entries {
			if seen++; seen > maxFiles || len(found) >= maxFiles {
				slog.Warn("some documents are not indexed: name the folders that do not matter in an .ignore file", "root", root, "limit", maxFiles)
				return nil
			}
			request.After = entry.Name
			if filepath.IsLocal(entry.Name) && !strings.ContainsRune(entry.Name, 0) && len(entry.Name)+len(entry.Stamp) <= maxNameBytes {
				source := path.Join(root, entry.Name)
				found[source] = record{Path: source, Stamp: entry.Stamp, Time: entry.Time}
			}
		}
		if !page.More || len(page.Entries) == 0 {
			return nil
		}
	}
}

// update reads and stores files, or drops those that do not exist, a few to a commit.
func (c Catalog) update(ctx context.Context, scope string, due []record, do Sandbox) (done int, err error) {
	for done < len(due) && err == nil {
		var batch []document
		for size := 0; err == nil && done+len(batch) < len(due) && len(batch) < batchFiles && size < batchBytes; {
			var d document
			if d, err = c.read(ctx, due[done+len(batch)], do); err == nil {
				batch, size = append(batch, d), size+len(d.text)
			}
		}
		if failure := c.DB.Update(func(tx *store.Tx) error { return c.save(tx, scope, batch) }); failure != nil {
			return done, failure
		}
		done += len(batch)
	}
	return done, err
}

// read fails only for a cause that is not the file's.
func (c Catalog) read(ctx context.Context, r record, do Sandbox) (document, error) {
	if ctx.Err() != nil || !r.exists() {
		return document{record: r}, context.Cause(ctx)
	}
	var content files.Content
	switch result, err := do(ctx, executor.Request{Extract: &files.Extract{Path: r.Path}, Timeout: readTimeout}); {
	case ctx.Err() != nil && (err != nil || result.Failed):
		return document{}, context.Cause(ctx)
	case errors.Is(err, executor.ErrLost):
		content.Problem = "the sandbox ended while reading it"
	case err != nil:
		return document{}, err
	default:
		if err := decode(result, &content); err != nil {
			content = files.Content{Problem: err.Error()}
		}
	}
	text := path.Base(r.Path) + "\n" + content.Text // so that any file is found by its name
	if c.Scrub != nil {
		text, content.Problem = c.Scrub(text), c.Scrub(content.Problem)
	}
	r.Digest, r.Problem = fmt.Sprintf("%.64s", content.Digest), short(content.Problem)
	return document{r, text}, nil
}

func decode(result executor.Result, into any) error {
	if result.Failed {
		return errors.New(result.Text)
	}
	return json.Unmarshal([]byte(result.Text), into)
}
