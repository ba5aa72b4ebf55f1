package agent

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/workspace/files"
)

const (
	maxFileBytes    = 100 << 20
	downloadTimeout = 10 * time.Minute
	shrinkTimeout   = 2 * time.Minute
	mediaAttempts   = 4

	errTooLarge = message.Unfit("it is too large: I take files of up to 100 MiB")
)

// Downloader gets the files that come with a gateway's messages.
type Downloader interface {
	Download(context.Context, message.Attachment, io.Writer) error
}

// read turns a message into what the model sees, and saves its files. What cannot be used is said
// to the model and to the person alike. If nothing can, there is no question for the model.
func (r *run) read(ctx context.Context, m message.Message, room *int, news string) (entry model.Message, usable bool) {
	entry, usable = model.Message{Role: model.User}, m.Text != "" || m.Forwarded != ""
	var notes []string
	for _, file := range m.Files {
		note, picture, err := r.readFile(ctx, r.Downloaders[m.Chat.Gateway], file)
		if picture != "" && err == nil {
			if *room -= model.PictureWeight(picture); *room < 0 {
				err = regret("look at", file.Name, errors.New("the model's window has no room for more pictures at once"))
			}
		}
		if err != nil {
			r.regret(err.Error() + ".")
			note = strings.TrimSpace(note + " The person is told: " + err.Error())
		} else if usable = true; picture != "" {
			entry.Pictures = append(entry.Pictures, picture)
		}
		notes = append(notes, "["+note+"]")
	}
	entry.Content = r.worded(m, notes...) + news
	return entry, usable
}

func (r *run) readFile(ctx context.Context, from Downloader, file message.Attachment) (note, picture string, err error) {
	name := strings.ReplaceAll(message.Clip(file.Name, 80), "\n", " ")
	kind, _, _ := strings.Cut(file.Type, "/")
	if r.filesBarred() && kind != "image" && kind != "audio" {
		return "", "", regret("open", name, errors.New("files are not for collaborators, so please paste its text"))
	}
	saved, err := persevere(ctx, func() (string, error) { return r.download(ctx, from, file) })
	if err != nil {
		return "", "", regret("take", name, err)
	}
	if note = "Attached: " + saved + "."; r.session.Notes.Folder != "" {
		note = "Attached: ~/" + saved + "."
	} else if r.filesBarred() { // a collaborator leaves nothing on the disk
		note = "Attached: " + name + "."
		defer func() { _ = r.workspace.RemoveAll(saved) }()
	}
	content, err := r.workspace.Open(saved)
	if err != nil {
		return note, "", nil // it is empty
	}
	defer content.Close()
	start := make([]byte, 512)
	n, _ := content.ReadAt(start, 0)
	size, _ := content.Seek(0, io.SeekEnd)
	switch actual := http.DetectContentType(start[:n]); {
	case slices.Contains([]string{"image/jpeg", "image/png", "image/webp", "image/gif"}, actual):
		picture, err = r.picture(ctx, saved, actual, io.NewSectionReader(content, 0, size))
		return note, picture, regret("look at", name, err)
	case kind == "image" && file.Type != "image/svg+xml":
		return note, "", regret("look at", name, errors.New("only JPEG, PNG, WebP and GIF can be seen"))
	case kind == "video":
		return note, "", regret("watch", name, errors.New("videos are only saved, as "+saved))
	case kind == "audio" && size > model.MaxVoiceBytes:
		return note, "", regret("transcribe", name, errors.New("it is over 25 MiB"))
	case kind == "audio":
		words, err := persevere(ctx, func() (string, error) {
			return model.Transcribe(ctx, r.Config.Voice, path.Base(saved), io.NewSectionReader(content, 0, size))
		})
		if err == nil {
			note += " The recording says: " + words
		}
		return note, "", regret("transcribe", name, err)
	}
	return note, "", nil
}

func (r *run) filesBarred() bool { return r.guest() && r.view.Tools == nil }

func regret(verb, name string, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("I could not %s %s: %w", verb, name, cause) //nolint:staticcheck // a sentence for the person
}

func (r *run) download(ctx context.Context, from Downloader, file message.Attachment) (saved string, err error) {
	if file.Size > maxFileBytes {
		return "", errTooLarge
	} else if from == nil {
		return "", message.Unfit("its gateway is no longer in config.toml")
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	return r.workspace.Receive(file.Name, func(to io.Writer) error { return from.Download(ctx, file, &limited{to, maxFileBytes}) })
}

// picture returns a data URL. A large picture is decoded in the sandbox, where that can do no harm.
func (r *run) picture(ctx context.Context, saved, kind string, content *io.SectionReader) (string, error) {
	if content.Size() <= files.PictureBytes {
		whole, err := io.ReadAll(content)
		return "data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(whole), err
	}
	result, err := r.Sandbox(ctx, executor.Request{Picture: &files.Picture{Path: saved}, Timeout: shrinkTimeout})
	if err == nil && result.Failed {
		err = errors.New(result.Text)
	}
	return "data:image/jpeg;base64," + result.Text, err
}

func persevere(ctx context.Context, try func() (string, error)) (result string, err error) {
	for attempt := 1; ; attempt++ {
		result, err = try()
		if unfit, ok := errors.AsType[message.Unfit](err); ok {
			return "", unfit
		} else if err == nil {
			return result, nil
		} else if attempt == mediaAttempts || backoff.Sleep(ctx, backoff.Delay(attempt)) != nil {
			return "", fmt.Errorf("%w. Please send it again", err)
		}
	}
}

type limited struct {
	to   io.Writer
	left int
}

func (l *limited) Write(p []byte) (int, error) {
	if l.left -= len(p); l.left < 0 {
		return 0, errTooLarge
	}
	return l.to.Write(p)
}
