package openclaw

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	stateFile = "state/openclaw.sqlite"

	maxDatabaseBytes = 4 << 30
	maxRowsBytes     = 64 << 20
	queryTimeout     = 2 * time.Minute
)

// Each query has the table that it needs, since any may be absent.
const queries = `{
	"cron_jobs": "SELECT job_json AS json FROM cron_jobs",
	"cron_job_scratch": "SELECT job_id, content FROM cron_job_scratch",
	"channel_pairing_allow_entries": "SELECT channel_key, account_id, entry FROM channel_pairing_allow_entries ORDER BY sort_order",
	"auth_profile_store": "SELECT store_json AS json FROM auth_profile_store",
	"config_machine_state": "SELECT value_json AS json FROM config_machine_state WHERE state_key = 'authProfiles.store'"
}`

// An SQLite engine would weigh on every start of the binary, so another program lends one.
const (
	nodeScript = `const db = new (require("node:sqlite").DatabaseSync)("db"), queries = JSON.parse(process.argv[1]), rows = {};
for (const {name} of db.prepare("SELECT name FROM sqlite_master").all()) if (queries[name]) rows[name] = db.prepare(queries[name]).all();
console.log(JSON.stringify(rows))`
	pythonScript = `import json, sqlite3, sys
db, queries = sqlite3.connect("db"), json.loads(sys.argv[1])
db.row_factory = sqlite3.Row
print(json.dumps({name: [dict(row) for row in db.execute(queries[name])] for name, in db.execute("SELECT name FROM sqlite_master") if name in queries}))`
)

type rows map[string][]node // by table

func (h *Home) query(ctx context.Context, file string) rows {
	found, err := query(ctx, file)
	if err != nil {
		h.Leave("the jobs, keys and approved senders in "+file, err)
	}
	return found
}

// query reads a private copy, because even a reader writes SQLite's -shm file.
func query(ctx context.Context, file string) (found rows, err error) {
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "chela-import")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := cmp.Or(duplicate(file, filepath.Join(dir, "db")), duplicate(file+"-wal", filepath.Join(dir, "db-wal"))); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	for _, program := range [][]string{{"node", "-e", nodeScript, queries}, {"python3", "-I", "-c", pythonScript, queries}} {
		var output capped
		run := exec.CommandContext(ctx, program[0], program[1:]...)
		if run.Dir, run.Stdout = dir, &output; run.Run() == nil {
			return found, json.Unmarshal(output.kept.Bytes(), &found)
		}
	}
	return nil, fmt.Errorf("neither node (22.13 or later) nor python3 could read it, or its rows are over %d MiB. Stop OpenClaw, put its node on PATH, and import again", maxRowsBytes>>20)
}

func duplicate(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && (!info.Mode().IsRegular() || info.Size() > maxDatabaseBytes) {
		return fmt.Errorf("it is no file of up to %d GiB: add them by hand", maxDatabaseBytes>>30)
	}
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

type capped struct{ kept bytes.Buffer }

func (c *capped) Write(p []byte) (int, error) {
	if c.kept.Len()+len(p) > maxRowsBytes {
		return 0, io.ErrShortWrite
	}
	return c.kept.Write(p)
}
