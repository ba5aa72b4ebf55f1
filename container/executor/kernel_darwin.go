package executor

import (
	"errors"
	"os"
)

// No executor starts on macOS, which needs this package only for its requests.

const countUnread, closeOnExec = 0, 0

func takeCharge() error             { return errors.ErrUnsupported }
func tagChildren(uint64) error      { return errors.ErrUnsupported }
func (Tags) cover(int) bool         { return false }
func memoryFile() (*os.File, error) { return nil, errors.ErrUnsupported }
