package checkpoints

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/message"
)

// Export writes a folder, as it was before some run, into a new one.
func (h *History) Export(folder string, before message.ID, to string, limit int64) error {
	entries, size := map[string]Entry{}, int64(0)
	h.holds(folder, func(path string, e Entry) bool {
		entries[path] = e
		return false
	})
	for _, c := range h.Net(func(run Run) bool { return run.ID >= before }) {
		entries[c.Path] = c.Before
	}
	maps.DeleteFunc(entries, func(path string, e Entry) bool { return !e.Kept || !strings.HasPrefix(path, folder+"/") })
	for _, e := range entries {
		size += e.stored()
	}
	if size > limit {
		return fmt.Errorf("the files have over %d MiB: work in a smaller folder", limit>>20)
	}
	err := os.MkdirAll(to, 0o700)
	out, failure := os.OpenRoot(to)
	if failure != nil {
		return errors.Join(err, failure)
	}
	defer out.Close()
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		switch name, e := path[len(folder)+1:], entries[path]; {
		case e.Mode.IsDir():
			err = out.MkdirAll(name, 0o755)
		case e.Mode.Type() == fs.ModeSymlink:
			target, _ := h.Content(e, e.Size)
			err = out.Symlink(target, name)
		default:
			err = h.write(out, name, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
