package main

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"image"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

func noise(width, height int) image.Image {
	picture := image.NewGray(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	return picture
}

func photo(t *testing.T, width int) chattest.File {
	var content bytes.Buffer
	testkit.Must(t, jpeg.Encode(&content, noise(width, 10), nil))
	return chattest.File{Name: "photo.jpg", Type: "image/jpeg", Content: content.Bytes()}
}

func TestDocumentsLandInIncomingAndCanBeRead(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		var docx bytes.Buffer
		archive := zip.NewWriter(&docx)
		testkit.Must(t, errors.Join(archive.AddFS(fstest.MapFS{
			"_rels/.rels":       {Data: []byte(`<Relationships><Relationship Id="r" Type="x/officeDocument" Target="word/document.xml"/></Relationships>`)},
			"word/document.xml": {Data: []byte(`<document><body><p><r><t>收入 rose</t></r></p></body></document>`)},
		}), archive.Close()))

		file := chattest.File{Name: "../../-报告 $(x).docx", Content: docx.Bytes()}
		contains(t, p.online().talk(owner, "read", file), "Attached: incoming/报告_x.docx")
		contains(t, p.talk(owner, "", file), "Attached: incoming/报告_x-2.docx")
		equal(t, p.workspaceFile("ada", "incoming/报告_x.docx"), docx.String())
		contains(t, p.talk(owner, `call: read_file {"path":"incoming/报告_x.docx"}`), "收入 rose")
	})
}

func TestAnAlbumIsOneTurnOfPictures(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		album := []chattest.File{photo(t, 10), photo(t, 20), photo(t, 30)}
		for i, chat := range []string{p.online().Direct(owner), p.Group()} {
			p.Write(chattest.Message{User: owner, Chat: chat, Mention: i == 1, Text: "compare", Files: album})
			p.hear(chat)
			var pictures [][]byte
			for _, m := range p.lastRequest().Messages {
				pictures = append(pictures, m.Pictures()...)
			}
			equal(t, slices.EqualFunc(pictures, album, func(got []byte, sent chattest.File) bool { return bytes.Equal(got, sent.Content) }), true)
			equal(t, len(p.requests()), i+1)
		}
	})
}

func TestVoiceIsTranscribedAndTheRestGetsASentence(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		contains(t, p.online().talk(owner, "", chattest.File{Name: "note.ogg", Type: "audio/ogg", Content: []byte("OggS明天开会")}), "The recording says: 明天开会")
		contains(t, p.talk(owner, "", chattest.File{Name: "song.amr", Type: "audio/amr", Content: []byte("x")}), "could not transcribe song.amr", "[voice]")
		contains(t, p.talk(owner, "", chattest.File{Name: "dump.sql", Size: 200 << 20}), "could not take dump.sql: it is too large")
		contains(t, p.talk(collaborator, "", chattest.File{Name: "a.txt", Content: []byte("x")}), "could not open a.txt")
		contains(t, p.talk(collaborator, "", chattest.File{Name: "a.sh", Type: "image/heic", Content: []byte("x")}), "could not look at a.sh")
		equal(t, p.workspaceFile("guest", "incoming/a.sh"), "")
		equal(t, len(p.requests()), 1)
		contains(t, p.talk(owner, "see", chattest.File{Name: "a.heic", Type: "image/heic", Content: []byte("x")}), "could not look at a.heic", "echo: see")
	})
}

func TestSendFileReturnsFilesAheadOfTheAnswer(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		direct, picture := p.Direct(owner), photo(t, 10)
		p.online().talk(owner, "", picture)
		p.talk(owner, "run: printf 你好 > 表.csv; truncate -s 101M big; ln -s "+filepath.Join(p.home, "config.toml")+" link; mkfifo pipe")
		for path, content := range map[string]string{"/workspace/表.csv": "你好", "incoming/photo.jpg": string(picture.Content)} {
			p.once(chattest.Limited)
			p.tell(owner, `call: send_file {"path":"`+path+`"}`)
			if files := p.hear(direct).Files; len(files) != 1 || files[0].Name != filepath.Base(path) || string(files[0].Content) != content {
				t.Errorf("for %s came %.200v", path, files)
			}
			contains(t, p.hear(direct).Text, "result: It goes to the chat")
		}
		contains(t, p.talk(owner, `call: send_file {"path":"big"}`), "I cannot send big here: it has 101.0 MiB")
		contains(t, p.hear(direct).Text, "compress or split")
		for path, want := range map[string]string{"link": "outside the workspace", "../../config.toml": "outside the workspace", "pipe": "no file"} {
			contains(t, p.talk(owner, `call: send_file {"path":"`+path+`"}`), want)
		}
		contains(t, p.ask(`call: send_file {"path":"表.csv"}`), "File: "+filepath.Join(p.home, "workspaces/ada/表.csv"), "result:")
		left, _ := os.ReadDir(filepath.Join(p.home, "outgoing"))
		equal(t, len(left), 0)
	})
}

func TestAFileInDoubtIsNotSentTwice(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		direct := p.Direct(owner)
		p.online().talk(owner, "run: echo 1 > a.txt")
		p.once(chattest.Hung)
		p.tell(owner, `call: send_file {"path":"a.txt"}`)
		equal(t, len(p.hear(direct).Files), 1)
		p.stop(syscall.SIGKILL)
		next := p.online().hear(direct)
		if p.Name() == "telegram" {
			equal(t, next.Text+string(next.Files[0].Content), "(possible repeat)\n1\n")
			next = p.hear(direct)
		}
		contains(t, next.Text, "result:")
	})
}

func TestALargePictureIsShrunk(t *testing.T) {
	t.Parallel()
	var content bytes.Buffer
	testkit.Must(t, png.Encode(&content, noise(3000, 1500)))
	p := newDaemon(t, obey).withSlack().online()
	p.talk(owner, "", chattest.File{Name: "scan.png", Type: "image/png", Content: content.Bytes()})
	size, err := jpeg.DecodeConfig(bytes.NewReader(p.lastRequest().Last().Pictures()[0]))
	if err != nil || size.Width > 1568 || size.Width/size.Height != 2 {
		t.Errorf("the model got %+v, %v", size, err)
	}
	contains(t, p.talk(owner, "", chattest.File{Name: "cut.png", Type: "image/png", Content: content.Bytes()[:1<<20]}), "could not look at cut.png")
}

func TestAModelThatRefusesPicturesStillAnswers(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if bytes.Contains(request.Body, []byte("image_url")) {
			return modeltest.Fail(http.StatusInternalServerError, "", "image input is not supported")
		}
		return obey(ctx, request)
	}).withTelegram().online()
	contains(t, p.talk(owner, "look", photo(t, 10)), "The model refused the pictures", "\nlook")
	equal(t, p.talk(owner, "next"), "echo: next")
	equal(t, len(p.requests()), 3)
}
