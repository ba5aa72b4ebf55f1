package executor

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/chela-assistant/chela/workspace/files"
)

const (
	half         = files.PageBytes / 2
	maxFileBytes = 32 << 20
	keptFiles    = 20
	outputDir    = files.StateDir + "/output"
)

// output collects what an operation writes, in constant memory. Past a page it keeps the head and
// the tail, and copies everything, up to a cap, to a file in the workspace.
type output struct {
	head, tail []byte
	total      int64
	file       *os.File
	fileErr    error
}

var filesInUse sync.Map // by path

func (o *output) Write(p []byte) (int, error) {
	if o.total+int64(len(p)) > files.PageBytes {
		o.spill()
	}
	if room := maxFileBytes - o.total; o.file != nil && o.fileErr == nil && room > 0 {
		_, o.fileErr = o.file.Write(p[:min(int64(len(p)), room)])
	}
	o.total += int64(len(p))

	toHead := min(len(p), half-len(o.head))
	o.head = append(o.head, p[:toHead]...)
	o.tail = append(o.tail, p[max(toHead, len(p)-half):]...)
	o.tail = slices.Delete(o.tail, 0, max(len(o.tail)-half, 0))
	return len(p), nil
}

// set makes text, which was cut already, the whole output.
func (o *output) set(text string) { *o = output{head: []byte(text)} }

// encode makes an operation's value, as JSON, the whole output.
func (o *output) encode(value any, err error) error {
	if err == nil {
		o.head, err = json.Marshal(value)
	}
	return err
}

// spill starts the file, unless that was done or tried.
func (o *output) spill() {
	if o.file != nil || o.fileErr != nil {
		return
	}
	if o.fileErr = os.MkdirAll(outputDir, 0o755); o.fileErr != nil {
		return
	}
	older, _ := filepath.Glob(outputDir + "/*.log")
	for _, path := range older[:max(len(older)-keptFiles+1, 0)] {
		if _, used := filesInUse.Load(path); !used {
			_ = os.Remove(path)
		}
	}
	if o.file, o.fileErr = os.CreateTemp(outputDir, time.Now().UTC().Format("20060102-150405.000-*.log")); o.fileErr == nil {
		filesInUse.Store(o.file.Name(), true)
		_, o.fileErr = o.file.Write(slices.Concat(o.head, o.tail))
	}
}

func (o *output) whereabouts() string {
	if o.fileErr != nil {
		return fmt.Sprintf("The full output could not be saved: %v", o.fileErr)
	}
	return fmt.Sprintf("The full output, up to %d MiB, is in %s", maxFileBytes>>20, o.file.Name())
}

// finish returns what the model sees.
func (o *output) finish() string {
	if o.file != nil {
		filesInUse.Delete(o.file.Name())
		_ = o.file.Close()
	}
	var gap []byte
	if o.total > files.PageBytes {
		gap = fmt.Appendf(nil, "\n[%d of %d bytes cut. %s]\n", o.total-files.PageBytes, o.total, o.whereabouts())
	}
	return string(bytes.ToValidUTF8(slices.Concat(o.head, gap, o.tail), []byte("\uFFFD")))
}
