package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
	"github.com/chela-assistant/chela/internal/testkit/telegramtest"
	"github.com/chela-assistant/chela/memory/journal"
)

func (d *daemon) exits(code int, args ...string) string {
	d.t.Helper()
	output, got := d.shell("", args...)
	if got != code {
		d.t.Fatalf("%v ended with %d: %s", args, got, output)
	}
	return output
}

func TestARestoredHomeHasEverythingAndFiresNothing(t *testing.T) {
	t.Parallel()
	stalled, lost := make(chan bool, 2), make(chan struct{})
	stall := func(then modeltest.Script) modeltest.Script {
		return func(ctx context.Context, request modeltest.Request) modeltest.Reply {
			select {
			case <-lost:
			default:
				stalled <- true
				<-ctx.Done()
			}
			return then(ctx, request)
		}
	}
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if unstamped(request.Last()) == "think" {
			return stall(obey)(ctx, request)
		}
		return cast{worker: stall(always(modeltest.Say("Done!")))}.script(ctx, request)
	}).start()
	archive := filepath.Join(filepath.Dir(d.home), "chela.tar.gz")
	d.say(owner, "my cat is called Miso")
	d.say(owner, "run: echo one > kept; chmod 755 kept; ln -s /etc/passwd link; mkfifo pipe")
	d.say(owner, "run: echo two > kept")
	d.exits(0, "memory", "add", "the boiler was serviced in March")
	d.exits(0, "rule", "add", "be brief")
	d.exits(0, "cron", "add", "--every", "24h", "water the plants")
	d.exits(0, "goal", "Tidy up\nscope: all\ninvariants: none\nverify: look")
	d.telegram.Say(member, "think")
	_, _ = <-stalled, <-stalled
	d.telegram.SetFault(func(w http.ResponseWriter, _ *http.Request, call telegramtest.Call, _ func()) bool {
		down := call.Method == "sendDocument"
		if down {
			telegramtest.Refuse(w, http.StatusServiceUnavailable, "Service Unavailable", 0)
		}
		return down
	})
	d.telegram.Say(member+1, "run: echo report > r.txt")
	d.next(member + 1)
	d.telegram.Say(member+1, `call: send_file {"path":"r.txt"}`)
	d.telegram.AwaitCalls(d.ctx, "sendDocument", 1)
	testkit.Eventually(t, "a file and an answer wait", func() bool {
		return strings.Contains(d.exits(0, "trace", "list"), "(answered), from m1003")
	})
	d.exits(0, "cron", "add", "--every", "2s", "--remind", "stretch")
	contains(t, d.exits(0, "backup", archive), "Backed up")
	var reminder jobRecord
	d.decode("cron show 2", &reminder)
	contains(t, d.exits(1, "backup", archive), "exists")
	contains(t, d.exits(1, "backup", d.home+"/workspaces/ada/a.tar.gz"), "outside the home")
	contains(t, d.exits(1, "restore", archive, "--replace"), "stop it first")
	d.stop(syscall.SIGKILL)
	contains(t, d.exits(1, "restore", archive), "is not empty")
	close(lost)
	d.telegram.SetFault(nil)

	testkit.Must(t, os.RemoveAll(d.home))
	d.home += "-moved"
	testkit.Eventually(t, "the reminder is overdue", func() bool { return time.Now().After(reminder.Next) })
	held := "unanswered messages (1), active goals (1), overdue jobs (1)"
	contains(t, d.exits(0, "restore", archive), "unsent replies (", held)
	asked := len(d.requests())
	_, told := d.start().telegram.AwaitText(d.ctx, owner, held)
	equal(t, told, true)
	d.awaitGoal("paused")
	contains(t, d.exits(0, "cron", "list"), "water the plants", "active", "stretch", "paused")
	contains(t, d.exits(0, "memory", "search", "boiler")+d.exits(0, "rule", "list"), "serviced in March", "be brief")
	contains(t, d.exits(0, "aside"), "Goal 1", "Job 2", "/aside release")
	equal(t, len(d.requests()), asked)

	contains(t, d.ask("run: cat kept; stat -c %a kept; readlink link"), "two\n755\n/etc/passwd")
	contains(t, d.lastRequest().Messages[1].Text(), "my cat is called Miso")
	contains(t, d.ask("/undo"), "Undid")
	equal(t, d.workspaceFile("ada", "kept"), "one\n")

	contains(t, d.exits(0, "aside", "release", "all"), "Released")
	equal(t, d.next(member).Text, "echo: think")
	lacks(t, d.next(member+1).Text, "could not send")
	contains(t, d.next(member+1).Text, "(possible repeat)", "result:")
	d.awaitGoal("done")
	lacks(t, d.exits(0, "cron", "list"), "paused")

	d.stop(syscall.SIGTERM)
	contains(t, d.exits(0, "restore", archive, "--replace"), d.home+"/backups/replaced-")
}

func TestAKilledBackupLeavesNoArchiveAndHoldsUpNoTurn(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	folder := t.TempDir()
	archive := filepath.Join(folder, "chela.tar.gz")
	d.writeOwnersFile("endless", "")
	endless := filepath.Join(d.home, "workspaces/ada/endless")
	testkit.Must(t, os.Truncate(endless, 15<<30))
	process, wait := d.background("backup", archive)
	testkit.Eventually(t, "it is under way", func() bool {
		files, _ := os.ReadDir(folder)
		if len(files) == 0 {
			return false
		}
		info, err := files[0].Info()
		return err == nil && info.Size() > 0
	})
	equal(t, d.say(owner, "hello"), "echo: hello")
	testkit.Must(t, process.Kill())
	wait()
	d.stop(syscall.SIGKILL)
	if _, err := os.Stat(archive); err == nil {
		t.Fatal("a part of an archive has its name")
	}

	testkit.Must(t, os.Truncate(endless, 17<<30))
	contains(t, d.exits(0, "backup", archive), "endless` (over 16 GiB)")
	files, _ := os.ReadDir(folder)
	info, _ := os.Stat(archive)
	equal(t, fmt.Sprint(len(files), info.Mode()), "1 -rw-------")
	d.home += "-moved"
	d.exits(0, "restore", archive)
	contains(t, d.exits(0, "export", "sessions"), "echo: hello")
}

func TestNoBackupGoesWhereASandboxReads(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	shared := d.folder("mkdir shared") + "/shared"
	d.mount("~/shared", "read-only")
	contains(t, d.start().exits(1, "backup", shared+"/a.tar.gz"), "a sandbox can read")
	d.stop(syscall.SIGTERM)
	d.config["backup"] = "folder = '~/shared/daily'"
	d.launch()
	_, d.process = d.process.Wait(), nil
	contains(t, d.logged(), "can be read from a sandbox")
}

func TestRetentionDropsOldErrandsAndNoConversation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := testkit.DB(t)
		work := func(entries int, lanes ...message.Lane) {
			testkit.Must(t, db.Update(func(tx *store.Tx) (err error) {
				for _, lane := range lanes {
					err = errors.Join(err, journal.StartNew(tx, lane))
					session, _ := journal.Open(tx, lane)
					session.SetPrompt(journal.Prompt{Folder: "x"})
					for range entries {
						session.Hear(message.Message{ID: 1}, model.Message{Role: model.User, Content: rand.Text()})
					}
					charged := spending.Books{Location: time.UTC}.Charge(tx, message.Message{Lane: lane, Errand: lane}, "m", model.Usage{}, model.Usage{})
					err = errors.Join(err, charged, session.Changes()(tx), audit.Add(tx, audit.Entry{}))
				}
				return err
			}))
		}
		after := func(days time.Duration) string {
			_ = backoff.Sleep(t.Context(), days*24*time.Hour)
			testkit.Must(t, expire(t.Context(), db))
			counts, _ := store.Read(db, func(tx *store.Tx) (counts []int, _ error) {
				for _, name := range []string{"journal", "prompts", "sessions", "shelved", "usage", "audit"} {
					counts = append(counts, store.Table[int](name).Count(tx, nil))
				}
				return counts, nil
			})
			return fmt.Sprint(counts)
		}
		testkit.Must(t, db.Update(func(tx *store.Tx) error {
			running := inbox.New(db, nil, func(message.Message) {}).Enqueue(tx, message.Message{Errand: "job/2"})
			return errors.Join(running, store.Table[int]("open-goals").Put(tx, store.Key("ada", 2), 0))
		}))
		work(1, "person/ada", "person/ada", "group/g", "goal/2", "goal/2~1", "job/2") // which stay
		work(1, "job/1", "job/1", "person/ada~2")
		work(500, "goal/1")
		equal(t, after(29), "[509 10 8 2 17 10]")
		work(1, "job/1")
		equal(t, after(2), "[7 7 6 1 19 11]")
		equal(t, after(430), "[6 6 5 1 5 0]")
	})
}

func TestABackupOutlastsAReloadAndHoldsTheNewerParts(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	kept := []string{"mcp/a/files/state", "plugins/p/.claude-plugin/plugin.json", "hooks/check"}
	for _, name := range append(kept, "chela.log", "chela.pid") {
		path := filepath.Join(d.home, name)
		testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testkit.Must(t, os.WriteFile(path, []byte("{}"), 0o600))
	}
	archive := filepath.Join(filepath.Dir(d.home), "chela.tar.gz")
	testkit.Must(t, d.process.Process.Signal(syscall.SIGSTOP))
	_, wait := d.background("backup", archive)
	testkit.Eventually(t, "it asks for a copy", func() bool { found, _ := filepath.Glob(d.home + "/run/snapshot-*"); return found != nil })
	testkit.Must(t, os.RemoveAll(d.home+"/run")) // as a reload does
	testkit.Must(t, d.process.Process.Signal(syscall.SIGCONT))
	output, _ := wait()
	contains(t, output, "Backed up")

	d.home += "-moved"
	d.exits(0, "restore", archive)
	for _, name := range kept {
		equal(t, d.file(name), "{}")
	}
	equal(t, d.file("chela.log")+d.file("chela.pid"), "")
}
