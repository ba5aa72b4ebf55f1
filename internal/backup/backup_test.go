package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
)

func newHome(t *testing.T, script string) config.Home {
	shell := exec.CommandContext(t.Context(), "sh", "-ec", "echo x > config.toml; mkdir -p workspaces/ada; "+script)
	shell.Dir = t.TempDir()
	testkit.Must(t, shell.Run())
	return config.Home(shell.Dir)
}

func archiveOf(t *testing.T, home config.Home, lean bool) ([]byte, Report) {
	job := Job{Home: home, Path: filepath.Join(t.TempDir(), "a"), Lean: lean, Database: func() (*os.File, error) { return store.Lock(home.Database()) }}
	report, err := job.Write(t.Context())
	content, failure := os.ReadFile(job.Path)
	testkit.Must(t, errors.Join(err, failure))
	return content, report
}

func restore(t *testing.T, home config.Home, archive []byte) (string, error) {
	r := Restore{Home: home, Replace: true, Prepare: func(config.Home, Manifest) error { return nil }, RemoveAll: func(dir string) { _ = os.RemoveAll(dir) }}
	return r.From(t.Context(), bytes.NewReader(archive))
}

func describe(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	testkit.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if target, notLink := os.Readlink(path); notLink == nil {
			all[path[len(dir):]] = target
		} else if err == nil && path != dir {
			var content []byte
			if info.Mode().IsRegular() {
				content, err = os.ReadFile(path)
			}
			all[path[len(dir):]] = fmt.Sprint(info.Mode(), info.ModTime(), string(content))
		}
		return err
	}))
	return all
}

func TestAHomeComesBackAsItWas(t *testing.T) {
	home := newHome(t, `mkdir run backups unknown; touch run/x backups/x chela.db.copy unknown/token .env; chmod 600 .env; ln -s /nowhere skills
		cd workspaces/ada; mkfifo pipe; echo hi > 文件; touch "$(printf 'a\377\nb')" $(printf %0250d 1); ln -s ../../.env up; ln -s loop loop
		mkdir -p a/b empty run; echo run > a/b/c; chmod 751 a/b/c; chmod 555 empty; touch -d 2001-01-01 a/b`)
	archive, report := archiveOf(t, home, false)
	if report.Missed != 1 || !strings.Contains(report.Warning(), "`skills` (kept as a link") {
		t.Errorf("it reports %+v", report)
	}
	want, other := describe(t, string(home)), filepath.Join(t.TempDir(), "new/home")
	for _, name := range []string{"run", "run/x", "backups", "backups/x", "chela.db.copy", "workspaces/ada/pipe"} {
		delete(want, "/"+name)
	}
	if old, err := restore(t, config.Home(other), archive); err != nil || old != "" || !maps.Equal(describe(t, other), want) {
		t.Errorf("%q, %v:\n%q\nwant\n%q", old, err, describe(t, other), want)
	}
}

func TestALeanBackupLeavesTheWorkspacesInPlace(t *testing.T) {
	archive, _ := archiveOf(t, newHome(t, "touch new workspaces/ada/new"), true)
	home := newHome(t, "touch old workspaces/ada/old")
	old, err := restore(t, home, archive)
	testkit.Must(t, err)
	if now := describe(t, string(home)); now["/new"] == "" || now["/old"] != "" || now["/workspaces/ada/old"] == "" || describe(t, old)["/old"] == "" {
		t.Errorf("it has %q", now)
	}
}

func crafted(manifest string, entries ...tar.Header) []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	out := tar.NewWriter(zipped)
	_ = out.WriteHeader(&tar.Header{Name: manifestName, Size: int64(len(manifest))})
	_, _ = out.Write([]byte(manifest))
	for _, h := range entries {
		_ = out.WriteHeader(&h)
	}
	_, _ = out.Close(), zipped.Close()
	return archive.Bytes()
}

func TestABadArchiveChangesNothing(t *testing.T) {
	const current = `{"version":1}`
	outside := t.TempDir()
	good, _ := archiveOf(t, newHome(t, "head -c 100000 /dev/urandom > noise"), false)
	flipped := bytes.Clone(good)
	flipped[len(good)/2] ^= 1
	link := func(name string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: outside}
	}
	for want, archives := range map[string][][]byte{
		"not a backup":  {nil, []byte("words"), crafted("{}")},
		"upgrade Chela": {crafted(`{"version":2}`)},
		"damaged":       {good[:len(good)/2], good[:len(good)-1], flipped},
		"is not one that": {
			crafted(current, tar.Header{Name: "../x"}), crafted(current, tar.Header{Name: outside + "/x"}), crafted(current, tar.Header{Name: "backups/"}),
			crafted(current, link("a"), tar.Header{Name: "a/x"}), crafted(current, link("a"), tar.Header{Name: "a"}), crafted(current, link(databaseName)),
			crafted(current, tar.Header{Name: "a", Typeflag: tar.TypeLink, Linkname: "b"}), crafted(current, tar.Header{Name: "a", Typeflag: tar.TypeFifo}),
		},
	} {
		for i, archive := range archives {
			home := newHome(t, "")
			before := describe(t, string(home))
			_, err := restore(t, home, archive)
			_, _ = restore(t, config.Home(outside+"/home"), archive)
			if err == nil || !strings.Contains(err.Error(), want) || !maps.Equal(describe(t, string(home)), before) || len(describe(t, outside)) > 0 {
				t.Errorf("%s %d: %v", want, i, err)
			}
		}
	}
}

func TestDailyBackupsRotateShrinkAndFailAloud(t *testing.T) {
	home := newHome(t, "mkdir backups; touch backups/mine.tar.gz backups/.chela-backup-1.partial; touch -d 1999-01-01 chela.db.format-1")
	synctest.Test(t, func(t *testing.T) {
		db, err := store.Open(home.Database())
		testkit.Must(t, err)
		defer db.Close()
		told := make(chan string, 10)
		d := Daily{Home: home, DB: db, Settings: config.Backup{Keep: 3, MaxMB: 1, Workspaces: true}, Expire: func(context.Context) error { return nil }}
		d.Tell = func(_ *store.Tx, text string) error { told <- text; return nil }
		serve := func(lasts time.Duration, backups int, notice string) {
			t.Helper()
			ctx, stop := context.WithCancel(t.Context())
			go d.Keep(ctx)
			_ = backoff.Sleep(ctx, lasts)
			synctest.Wait()
			stop()
			synctest.Wait()
			got := ""
			if len(told) > 0 {
				got = <-told
			}
			if files, _ := os.ReadDir(home.Backups()); len(files) != backups+1 || len(told) > 0 || !strings.Contains(got, notice) || notice == "" && got != "" {
				t.Fatalf("it has %v, and told %q", files, got)
			}
		}
		grow := func(name string, size int) {
			noise := make([]byte, size)
			_, _ = rand.Read(noise)
			testkit.Must(t, os.WriteFile(filepath.Join(string(home), name), noise, 0o600))
		}
		serve(9*time.Minute, 1, "") // that is the partial file
		serve(time.Hour, 1, "")
		serve(time.Hour, 1, "")
		serve(5*24*time.Hour, 3, "")
		grow("workspaces/ada/large", 400<<10)
		serve(3*24*time.Hour, 2, "")
		grow("workspaces/ada/large", 2<<20)
		serve(2*24*time.Hour, 3, "everything but them")
		grow("large", 2<<20)
		serve(24*time.Hour, 3, "backup failed: it would be larger")
		d.Settings.Folder = string(home) + "-unplugged"
		serve(24*time.Hour, 3, "nothing can be written in")
		d.Settings.Keep = 0
		serve(48*time.Hour, 3, "")
	})
	if _, err := os.Stat(home.Database() + ".format-1"); err == nil {
		t.Error("the copy from an old migration stays")
	}
}
