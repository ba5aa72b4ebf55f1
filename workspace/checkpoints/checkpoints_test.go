//go:build linux

package checkpoints

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/message"
)

// tree is a root and its history.
type tree struct {
	testing.TB
	*History
	host, dir string
	places    []Root
}

func newTree(t testing.TB, files ...string) *tree {
	t.Helper()
	host, err := filepath.EvalSymlinks(t.TempDir())
	w := &tree{TB: t, History: &History{}, host: host, dir: t.TempDir(), places: []Root{{Host: host, Skip: []string{"hidden"}}}}
	w.must(err)
	t.Cleanup(w.close)
	for _, name := range files {
		w.put(name, name)
	}
	w.reload()
	w.sync(0)
	return w
}

func (w *tree) must(errs ...error) {
	w.Helper()
	if err := errors.Join(errs...); err != nil {
		w.Fatal(err)
	}
}

func (w *tree) at(name string) string { return filepath.Join(w.host, name) }

func (w *tree) put(name, content string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(w.at(name)), 0o755), os.WriteFile(w.at(name), []byte(content), 0o644))
}

func (w *tree) putLarge(name string) {
	w.put(name, "")
	w.must(os.Truncate(w.at(name), maxFileBytes+1))
}

func (w *tree) reload() {
	w.Helper()
	w.close()
	w.must(w.load(w.dir, w.places))
}

func (w *tree) sync(id message.ID) []Change {
	w.Helper()
	changes, err := w.Sync(Run{ID: id})
	w.must(err)
	return changes
}

func (w *tree) snapshot() map[string]string {
	all := map[string]string{}
	w.must(filepath.Walk(w.host, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() && info.Size() <= maxFileBytes {
			read, _ := os.ReadFile(path)
			content = string(read)
		}
		all[path[len(w.host):]] = info.Mode().String() + " " + content
		return nil
	}))
	return all
}

func (w *tree) expect(want map[string]string) {
	w.Helper()
	if got := w.snapshot(); !maps.Equal(got, want) {
		w.Fatalf("got  %q\nwant %q", got, want)
	}
}

func (w *tree) undo(id message.ID, want map[string]string) {
	w.Helper()
	changes := w.Changes(id)
	if trouble := append(w.Conflicts(changes), w.Restore(changes)...); trouble != nil {
		w.Fatalf("run %d: %q", id, trouble)
	}
	w.expect(want)
}

// mutate does something at random. What the tree's shape does not allow fails, and so does nothing.
func (w *tree) mutate(random *rand.Rand) {
	in, err := os.OpenRoot(w.host)
	w.must(err)
	defer in.Close()
	pick := func() string {
		names := []string{"a", "a-b", "b", "文件"}
		name := names[random.IntN(4)]
		for random.IntN(5) < 2 {
			name += "/" + names[random.IntN(4)]
		}
		return name
	}
	name, other, content := pick(), pick(), fmt.Appendf(nil, "%04d", random.IntN(10000))
	info, err := in.Stat(name)
	switch action := random.IntN(12); {
	case action < 2:
		_, _ = in.MkdirAll(filepath.Dir(name), 0o755), in.WriteFile(name, content, 0o644)
	case action < 5 && err == nil && info.Mode().IsRegular():
		file, err := in.OpenFile(name, os.O_WRONLY, 0)
		w.must(err)
		_, err = file.WriteAt(content, info.Size()*int64(action/4))
		w.must(err, file.Close(), in.Chtimes(name, time.Time{}, info.ModTime()))
	case action == 5:
		_ = in.Chmod(name, 0o700|fs.FileMode(random.IntN(0o100)))
	case action == 6:
		_ = in.Rename(name, other)
	case action == 7:
		_ = in.RemoveAll(name)
	case action == 8:
		_, _ = in.RemoveAll(name), in.Symlink(other, name)
	case action == 9:
		_, _ = in.RemoveAll(name), in.MkdirAll(name, 0o750)
	case action == 10:
		_, _ = in.RemoveAll(name), in.WriteFile(name, content, 0o600)
	default:
		_ = in.Link(name, other)
	}
}

func TestRandomRunsAreUndone(t *testing.T) {
	for mode, disturb := range map[string]func(*tree){
		"watched":   func(*tree) {},
		"unwatched": func(w *tree) { w.roots[0].watcher.close(); w.roots[0].watcher = nil },
		"reloaded":  (*tree).reload,
		"rewritten": func(w *tree) { w.must(w.rewrite()) },
		"both":      func(w *tree) { w.must(w.rewrite()); w.reload() },
	} {
		for seed := range uint64(5) {
			t.Run(fmt.Sprint(mode, seed), func(t *testing.T) {
				t.Parallel()
				w, random := newTree(t, "a/b", "a/a/文件", "a-b", "文件/a"), rand.New(rand.NewPCG(seed, uint64(len(mode))))
				var before []map[string]string
				for id := range message.ID(6) {
					before = append(before, w.snapshot())
					for range 2 {
						for range random.IntN(20) {
							w.mutate(random)
						}
						w.sync(id + 1)
					}
					disturb(w)
				}
				for i, want := range slices.Backward(before) {
					last := w.snapshot()
					w.undo(message.ID(i+1), want)
					if w.sync(message.ID(100 + i)); i == 0 {
						w.undo(100, last)
					}
					disturb(w)
				}
			})
		}
	}
}

func TestHardLinks(t *testing.T) {
	for _, brief := range []bool{false, true} {
		w := newTree(t, "notes")
		if !brief { // as in a root with too many files to watch each
			clear(w.roots[0].watcher.files)
		}
		want := w.snapshot()
		w.must(os.Link(w.at("notes"), w.at("link")))
		if w.put("link", "gone"); brief {
			w.must(os.Remove(w.at("link")))
		}
		w.sync(1)
		w.undo(1, want)
	}
}

func TestConflicts(t *testing.T) {
	for name, c := range map[string]struct {
		later func(*tree)
		want  string
	}{
		"elsewhere":         {func(w *tree) { w.put("new/mine", "mine") }, ""},
		"put back by hand":  {func(w *tree) { w.put("edited", "edited") }, ""},
		"edited again":      {func(w *tree) { w.put("edited", "mine") }, "edited"},
		"made again":        {func(w *tree) { w.put("d/deleted", "mine") }, "d/deleted"},
		"folder now a link": {func(w *tree) { w.must(os.Remove(w.at("d")), os.Symlink("new", w.at("d"))) }, "d/deleted"},
		"in a file's place": {func(w *tree) { w.put("file/in/mine", "mine") }, "file"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTree(t, "edited", "d/deleted", "file")
			w.must(os.Remove(w.at("d/deleted")), os.Remove(w.at("file")))
			for _, name := range []string{"edited", "new/made", "file/in/made"} {
				w.put(name, "run")
			}
			changes := w.sync(1)
			c.later(w)
			w.sync(0)
			if got := strings.ReplaceAll(strings.Join(w.Conflicts(changes), " "), w.host+"/", ""); got != c.want {
				t.Fatalf("conflicts: %q, want %q", got, c.want)
			}
			if w.Restore(changes); name == "elsewhere" && w.snapshot()["/new/mine"] == "" {
				t.Error("later work is gone")
			}
		})
	}
}

func TestLogCutAtAnyByte(t *testing.T) {
	w := newTree(t, "a")
	ends := []int64{w.files.logSize}
	for id := range message.ID(2) {
		w.put("a", fmt.Sprint(id))
		w.sync(id + 1)
		ends = append(ends, w.files.logSize)
	}
	log, err := os.ReadFile(filepath.Join(w.dir, logName))
	contents := w.files.contents.Name()
	kept, err2 := os.ReadFile(contents)
	w.must(err, err2)
	for cut := range int64(len(log)) + 1 {
		w.must(os.Remove(filepath.Join(w.dir, logName)), os.WriteFile(filepath.Join(w.dir, logName), log[:cut], 0o600))
		if _, err := os.Stat(contents); err != nil {
			w.must(os.WriteFile(contents, kept, 0o600))
		}
		w.reload()
		whole, _ := slices.BinarySearch(ends, cut+1)
		content, _ := w.Content(w.entry(w.at("a")), 10)
		if runs, _ := w.Runs(); len(runs) != max(whole-1, 0) || content != []string{"", "a", "0", "1"}[whole] {
			t.Fatalf("cut at %d: %d runs, and a holds %q", cut, len(runs), content)
		}
		if cut%200 == 0 { // and it goes on from there
			w.sync(0)
			want := w.snapshot()
			w.put("a", "after")
			w.sync(9)
			w.reload()
			w.undo(9, want)
		}
	}
}

func TestFailureToOpenKeepsHistory(t *testing.T) {
	w := newTree(t, "a")
	want, contents, aside := w.snapshot(), w.files.contents.Name(), filepath.Join(t.TempDir(), "aside")
	w.put("a", "run")
	w.sync(1)
	w.must(os.Rename(contents, aside), os.Mkdir(contents, 0o700))
	if err := (&Store{Dir: filepath.Dir(w.dir)}).Use(filepath.Base(w.dir), w.places, func(*History) error { return nil }); err == nil {
		t.Fatal("no error")
	}
	w.must(os.Remove(contents), os.Rename(aside, contents))
	w.reload()
	w.undo(1, want)
}

func TestTidy(t *testing.T) {
	w := newTree(t, "a")
	want := w.snapshot()
	w.put("a", "run")
	w.sync(1)
	for _, id := range []message.ID{0, 2} { // only a run's large file is still needed once it is deleted
		w.put("large", "")
		w.must(os.Truncate(w.at("large"), slackBytes+1<<20))
		w.sync(id)
		contents := w.files.contents.Name()
		w.must(os.Remove(w.at("large")))
		w.sync(0)
		if left, _ := os.ReadDir(w.dir); (w.files.contents.Name() != contents) != (id == 0) || len(left) != 2 {
			t.Errorf("run %d: had %s, and has %v", id, contents, left)
		}
	}
	w.undo(1, want)
}

func TestSymlinksLeadNowhere(t *testing.T) {
	out := newTree(t, "file", "inner/file", "secret")
	untouched := out.snapshot()
	w := newTree(t, "a", "d/file", "e/file", "hidden/file", "nest/inner/file")
	w.places = append(w.places, Root{Host: w.at("nest/inner")})
	w.reload()
	w.sync(0)
	want := w.snapshot()
	for name, target := range map[string]string{"a": out.at("secret"), "d": out.host, "e": "hidden", "nest": out.host} {
		w.must(os.RemoveAll(w.at(name)), os.Symlink(target, w.at(name)))
	}
	changes := w.sync(1)
	if w.entry(w.at("nest/inner/file")).Exists || w.entry(w.at("d/secret")).Exists || w.Covers(w.at("d/secret")) {
		t.Error("a link was followed")
	}
	planted := w.snapshot()
	behind := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.After.Exists })
	if failures := w.Restore(behind); len(failures) != len(behind) {
		t.Errorf("behind links that stay, %d of %d failed", len(failures), len(behind))
	}
	w.expect(planted)
	w.undo(1, want)
	out.expect(untouched)
}

func TestRepeatedRestore(t *testing.T) {
	w := newTree(t, "d/file")
	w.must(os.Symlink("d", w.at("link")))
	w.sync(0)
	want := w.snapshot()
	w.must(os.Remove(w.at("link")))
	w.put("link/file", "run")
	w.sync(1)
	w.undo(1, want)
	w.undo(1, want)
}

func TestOverflow(t *testing.T) {
	limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	events, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	if err != nil || events > 100_000 {
		t.Skip("the queue is too long to fill")
	}
	w := newTree(t, "0", "1", "d/last")
	want := w.snapshot()
	for i := range events + 1 {
		w.must(os.Chtimes(w.at(fmt.Sprint(i%2)), time.Unix(1, 0), time.Unix(1, 0)))
	}
	w.put("d/last", "unseen")
	w.sync(1)
	w.undo(1, want)
}

func TestChurnDoesNotMakeRootTooLarge(t *testing.T) {
	w := newTree(t, "a")
	w.roots[0].entries = maxEntries
	w.put("b", "b")
	if w.sync(0); !w.Covers(w.host) {
		t.Error("two files are too many")
	}
}

func TestTooLarge(t *testing.T) {
	w := newTree(t, "d/small", "other/small")
	w.putLarge("d/large")
	w.sync(0)
	for name, want := range map[string]bool{".": false, "d": false, "d/large": false, "d/small": true, "other": true, "absent": true} {
		if w.Covers(w.at(name)) != want {
			t.Errorf("Covers(%q) is not %v", name, want)
		}
	}
	want := w.snapshot()
	for i, move := range [][2]string{{"d", "a"}, {"d", "z"}, {"d/large", "other/small"}} {
		w.must(os.Rename(w.at(move[0]), w.at(move[1])))
		w.sync(message.ID(i + 1))
		w.undo(message.ID(i+1), want)
		w.sync(0)
	}
	w.putLarge("large.gz")
	w.must(os.Remove(w.at("d/large")))
	if failures := w.Restore(w.sync(9)); len(failures) != 2 || w.snapshot()["/large.gz"] == "" {
		t.Errorf("what is left of a large file must stay: %q", failures)
	}
}

// FuzzReplay gives each record its checksum, so that it gets as far as the decoder.
func FuzzReplay(f *testing.F) {
	f.Add(encode(batch{Run: Run{ID: 1}, Changes: []Change{{Path: "/w/a", After: Entry{Exists: true, Kept: true, Size: 3}}}})[8:])
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, record []byte) {
		log := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(record))), crc32.ChecksumIEEE(record))
		h := &History{index: map[string]map[string]Entry{}, files: &files{dir: dir}}
		defer h.close()
		if err := h.replay(strings.NewReader(string(log) + string(record))); err == nil && h.files.logSize != int64(8+len(record)) {
			t.Errorf("took %d bytes of %d", h.files.logSize, 8+len(record))
		}
		live := h.live
		for _, entries := range h.index {
			for _, e := range entries {
				live -= e.stored()
			}
		}
		if live != 0 {
			t.Errorf("the count of bytes is off by %d", live)
		}
	})
}

func BenchmarkSync(b *testing.B) {
	w := newTree(b)
	for i := range 50_000 {
		w.put(fmt.Sprintf("folder%d/file%d.txt", i/100, i), strings.Repeat(fmt.Sprintln(i), 100))
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	empty, round := heap(), 0
	for _, c := range []struct {
		name    string
		prepare func()
	}{
		{"first", func() { w.must(os.RemoveAll(w.dir)); w.reload() }},
		{"reloaded", w.reload},
		{"unwatched", func() { w.roots[0].watcher.close(); w.roots[0].watcher = nil }},
		{"nothing", func() {}},
		{"one", func() { round++; w.put("folder0/file0.txt", fmt.Sprint(round)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.prepare()
				w.sync(1)
			}
			b.ReportMetric(heap()-empty, "MiB-held")
		})
	}
}
