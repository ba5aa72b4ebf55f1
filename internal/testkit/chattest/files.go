package chattest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Claimed is the size that the platform gives for the file.
func (f File) Claimed() int { return cmp.Or(f.Size, len(f.Content)) }

// FileID names a message's i-th file.
func (m Message) FileID(i int) string { return fmt.Sprint(m.Chat, "_", m.ID, "_", i) }

// File returns the file with an id, and whether there is one.
func (l *Log) File(id string) (File, bool) {
	l.Lock()
	defer l.Unlock()
	chat, rest, _ := strings.Cut(id, "_")
	message, _, _ := strings.Cut(rest, "_")
	if m := l.Find(chat, message); m != nil {
		for i, file := range m.Files {
			if m.FileID(i) == id {
				return file, true
			}
		}
	}
	return File{}, false
}

// ServeFile answers a download.
func (l *Log) ServeFile(w http.ResponseWriter, id string) {
	if file, ok := l.File(id); ok {
		_, _ = w.Write(file.Content)
	} else {
		w.WriteHeader(http.StatusNotFound)
	}
}

// Uploads returns the files in a request's form.
func Uploads(r *http.Request) (files []File) {
	if r.ParseMultipartForm(128<<20) != nil {
		return nil
	}
	for _, headers := range r.MultipartForm.File {
		if upload, err := headers[0].Open(); err == nil {
			content, _ := io.ReadAll(upload)
			files = append(files, File{Name: headers[0].Filename, Content: content})
		}
	}
	return files
}
