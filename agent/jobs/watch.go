package jobs

import (
	"fmt"
	"hash/fnv"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	settled     = 2 * time.Second // since a file last changed
	maxArrivals = 50              // in one run
)

// arrivals returns the names that are new in a job's watched folder, and notes them as seen.
// While its person's conversation is at work they wait, since that may be using them.
func (d *Desk) arrivals(tx *store.Tx, j *Job) (names []string, err error) {
	files, err := d.List(j.Origin, j.Watch)
	if err != nil || inbox.Count(tx, j.Origin.Lane)+inbox.Count(tx, j.Lane()) > 0 {
		return nil, err
	}
	var seen []uint32
	for _, file := range files {
		name := file.Name()
		sum := fnv.New32a()
		fmt.Fprint(sum, name, file.ModTime().UnixNano())
		_, known := slices.BinarySearch(j.Seen, sum.Sum32())
		if !known && (len(names) == maxArrivals || !arrived(file)) {
			continue
		} else if seen = append(seen, sum.Sum32()); !known {
			names = append(names, path.Join(j.Watch, name))
		}
	}
	j.Seen = slices.Sorted(slices.Values(seen))
	return names, nil
}

func arrived(file fs.FileInfo) bool {
	return file.Mode().IsRegular() && time.Since(file.ModTime()).Abs() > settled && !strings.HasPrefix(file.Name(), ".") &&
		!slices.Contains([]string{".part", ".crdownload", ".download", ".tmp"}, path.Ext(file.Name()))
}
