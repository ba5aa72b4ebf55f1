package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	// Also the least time since the start. Timers stand still in a suspend, and the wall clock does not.
	wakeEvery     = 10 * time.Minute
	day           = 24*time.Hour - wakeEvery/2
	formatKeptFor = 30 * 24 * time.Hour
	dailyName     = "chela-daily-" + stamp + ".tar.gz"
)

var states = store.Table[state]("upkeep")

type state struct {
	Done   time.Time `json:"done,omitzero"`
	Warned string    `json:"warned,omitempty"` // what the last backup lacked, which is told once
	Notice string    `json:"notice,omitempty"` // for the owner, at the next start
}

// Notify has the next daemon tell its owner something.
func Notify(tx *store.Tx, notice string) error {
	return states.Put(tx, store.Key(""), state{Notice: notice})
}

// Daily is a daemon's upkeep.
type Daily struct {
	Home     config.Home
	Settings config.Backup
	DB       *store.DB
	Expire   func(context.Context) error
	Tell     func(tx *store.Tx, text string) error // the owner
}

// Keep expires, compacts and backs up once a day, until ctx ends.
func (d Daily) Keep(ctx context.Context) {
	s, _ := store.Read(d.DB, func(tx *store.Tx) (state, error) { return states.Get(tx, store.Key("")) }) // else it starts afresh
	if notice := s.Notice; notice != "" {
		s.Notice = ""
		d.save(ctx, s, notice)
	}
	for backoff.Sleep(ctx, wakeEvery) == nil {
		now := time.Now().Round(0)
		if now.Sub(s.Done).Abs() < day {
			continue
		}
		if err := d.tidy(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("the database is not tidied until tomorrow", "error", err)
		}
		warning, err := d.backUp(ctx)
		notice := ""
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			slog.Error("the daily backup failed", "error", err)
			notice = fmt.Sprintf("Today's backup failed: %v. Earlier ones are kept, and I will try again tomorrow. [backup] in config.toml has its settings.", err)
		case warning != "" && warning != s.Warned:
			notice = "Today's backup is not complete. " + warning
		}
		s.Done, s.Warned = now, warning
		d.save(ctx, s, notice)
	}
}

func (d Daily) save(ctx context.Context, s state, notice string) {
	err := d.DB.Persist(ctx, func(tx *store.Tx) (err error) {
		if notice != "" {
			err = d.Tell(tx, notice)
		}
		return errors.Join(err, states.Put(tx, store.Key(""), s))
	})
	if err != nil && ctx.Err() == nil {
		slog.Error("the day's upkeep is not recorded", "error", err)
	}
}

func (d Daily) tidy(ctx context.Context) error {
	formats, _ := fs.Glob(os.DirFS(string(d.Home)), databaseName+store.FormatSuffix+"*")
	for _, name := range formats {
		path := filepath.Join(string(d.Home), name)
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > formatKeptFor {
			_ = os.Remove(path)
		}
	}
	err := d.Expire(ctx)
	all, free := d.DB.Size()
	if full := room(string(d.Home), all-free); full != nil {
		return errors.Join(err, full)
	}
	return errors.Join(err, d.DB.Compact(ctx))
}

// backUp does without the workspaces rather than without a backup.
func (d Daily) backUp(ctx context.Context) (warning string, err error) {
	if d.Settings.Keep == 0 {
		return "", nil
	} else if d.Settings.Folder == "" {
		_ = os.Mkdir(d.Home.Backups(), 0o700) // else Write says why not
	}
	folder := cmp.Or(d.Settings.Folder, d.Home.Backups())
	job := Job{Home: d.Home, Path: filepath.Join(folder, time.Now().UTC().Format(dailyName)), Lean: !d.Settings.Workspaces, MaxBytes: int64(d.Settings.MaxMB) << 20}
	job.Database = func() (*os.File, error) {
		return Snapshot(d.Home, func(name string) error { return Fill(d.Home, d.DB, name) })
	}
	report, err := job.Write(ctx)
	if !job.Lean && (errors.Is(err, errLarge) || errors.Is(err, errFull)) {
		warning = fmt.Sprintf("With the workspaces %v. Until that changes, daily backups have everything but them; [backup] in config.toml has the settings. ", err)
		job.Lean = true
		report, err = job.Write(ctx)
	}
	if err != nil {
		return "", err
	}
	slog.Info("backed up", "file", job.Path, "files", report.Files, "bytes", report.Bytes)
	return warning + report.Warning(), d.rotate(job.Path, job.MaxBytes-report.Bytes)
}

// rotate keeps, beside the newest, the latest backups that fit. It touches no file of another name.
func (d Daily) rotate(newest string, room int64) error {
	entries, err := os.ReadDir(filepath.Dir(newest))
	kept := 1
	for _, e := range slices.Backward(entries) {
		path := filepath.Join(filepath.Dir(newest), e.Name())
		info, gone := e.Info()
		if _, other := time.Parse(dailyName, e.Name()); other != nil || gone != nil || path == newest {
			continue
		} else if kept, room = kept+1, room-info.Size(); kept > d.Settings.Keep || room < 0 {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
