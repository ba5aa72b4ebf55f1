package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	continuity "github.com/containerd/continuity/fs"
	"golang.org/x/text/encoding/unicode"
)

const (
	maxListingBytes = 400 << 10 // a result's own encoding may double it
	maxExtractBytes = 64 << 10
	maxWordBytes    = 4 << 10
)

var documentTypes = []string{".md", ".markdown", ".txt", ".text", ".rst", ".org", ".pdf", ".docx", ".xlsx", ".pptx", ".doc", ".xls", ".ppt", ".odt", ".ods", ".odp"}

// List finds the documents in a folder, or the one that Path is. A Path that does not exist has none.
type List struct {
	Path  string
	After string // the last Name of the page before
}

// Listing is a page of documents.
type Listing struct {
	Entries []Entry
	More    bool
}

// Entry is a document.
type Entry struct {
	Name  string // relative to List.Path
	Time  time.Time
	Stamp string // changes when the file does
}

// Run returns a page. It opens no document.
func (l List) Run(ctx context.Context) (page Listing, err error) {
	root, after, size := filepath.Clean(Local(l.Path)), strings.Split(l.After, "/"), 0
	if _, err := os.Stat(root); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return page, nil
	}
	skip := func(folder string) bool {
		name, _ := filepath.Rel(root, folder)
		parts := strings.Split(name, "/")
		return !holdsDocuments(folder) || slices.Compare(parts, after[:min(len(parts), len(after))]) < 0
	}
	err = walk(ctx, l.Path, "", false, skip, func(path string) error {
		name, _ := filepath.Rel(root, path)
		if !isDocument(path) || slices.Compare(strings.Split(name, "/"), after) <= 0 {
			return nil
		}
		info, err := os.Lstat(path)
		if err != nil || !info.Mode().IsRegular() {
			return nil
		} else if page.More = size > maxListingBytes; page.More {
			return fs.SkipAll
		}
		// The time of change also moves with permissions, and when a copy keeps the old modification time.
		changed := continuity.StatCtime(info.Sys().(*syscall.Stat_t))
		entry := Entry{name, info.ModTime().UTC(), fmt.Sprintf("%x-%x", info.Size(), changed.Nano())}
		if encoded, err := json.Marshal(entry); err == nil { // a year past 9999 fails
			page.Entries, size = append(page.Entries, entry), size+len(encoded)
		}
		return nil
	})
	return page, err
}

// holdsDocuments rules out hidden folders too: the workspace is a home, where programs keep their caches.
func holdsDocuments(folder string) bool {
	name := filepath.Base(folder)
	return folder != "goals" && folder != "skills" && name != "node_modules" && name != "site-packages" && name[0] != '.'
}

func isDocument(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	isLock := strings.HasPrefix(name, "~$") // Office's, beside an open file
	return slices.Contains(documentTypes, filepath.Ext(name)) && name[0] != '.' && !isLock &&
		name != "cmakelists.txt" && name != "requirements.txt" && utf8.ValidString(path)
}

// Extract reads a document for an index.
type Extract struct{ Path string }

// Content is what a document holds.
type Content struct {
	Digest  string // of the whole file, unless it is empty or over 64 MiB
	Text    string // its start, as Read shows it but with plain line ends
	Problem string // why there is no text
}

// Run fails only if the file's bytes cannot be read.
func (e Extract) Run(ctx context.Context) (content Content, err error) {
	file, info, err := open(Local(e.Path))
	if err != nil {
		return content, err
	}
	defer file.Close()
	if size, hash := info.Size(), sha256.New(); size > 0 && size <= maxFileBytes {
		if _, err := io.Copy(hash, io.NewSectionReader(file, 0, size)); err != nil {
			return content, err
		}
		content.Digest = hex.EncodeToString(hash.Sum(nil))
	}
	reader := textOf(ctx, file, info.Size())
	defer reader.Close()
	switch text, err := io.ReadAll(io.LimitReader(unicode.UTF8.NewDecoder().Reader(reader), maxExtractBytes+1)); {
	case err != nil:
		content.Problem = err.Error()
	case isBinary(text):
		content.Problem = "it is not text"
	default:
		content.Text = strings.ReplaceAll(string(wholeWords(text, maxExtractBytes)), "\r\n", "\n")
	}
	return content, ctx.Err()
}

// wholeWords cuts between words, since half a key would not be known for one and masked.
func wholeWords(text []byte, limit int) []byte {
	if len(text) <= limit {
		return text
	} else if gap := bytes.LastIndexAny(text[limit-maxWordBytes:limit], " \t\n"); gap >= 0 {
		limit -= maxWordBytes - gap
	}
	return bytes.ToValidUTF8(text[:limit], nil)
}
