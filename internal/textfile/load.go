package textfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"unicode/utf8"
)

// Load returns all of a file as Read does, or nothing if there is none.
func Load(path string, limit int) (string, error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is no file: put one there, or remove it", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	switch text, whole, err := Read(file, limit); {
	case !whole:
		return "", fmt.Errorf("%s is over %d KiB: shorten it", path, limit>>10)
	case !utf8.ValidString(text):
		return "", fmt.Errorf("%s is not UTF-8: save it as that", path)
	default:
		return text, err
	}
}
