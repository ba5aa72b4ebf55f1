package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
)

func TestTheDoctorFindsEachFaultAndNamesItsRemedy(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.withSlack()
	d.withDiscord()
	examine := func(status int, parts ...string) {
		t.Helper()
		output, code := d.shell("", "doctor")
		if contains(t, output, parts...); code != status || strings.Contains(output, "wrong-key") {
			t.Errorf("exit code %d:\n%s", code, output)
		}
	}
	examine(1, "FAIL  config", "does not exist")
	d.start().ask("run: sleep 1000 &")
	examine(0, "ok    model scripted", "ok    telegram", "ok    slack", "ok    discord", "ok    sandbox: builtin", "MiB free", "ok    database")
	contains(t, d.ask("run: ps ax"), "sleep 1000")
	d.stop(syscall.SIGTERM)
	examine(0, "not running", "telegram: its token works", "ok    database")

	d.config["model"] = strings.Replace(d.config["model"], "${MODEL_KEY}", "wrong-key", 1)
	d.config["telegram"] = strings.Replace(d.config["telegram"], `token = "7`, `token = "8`, 1)
	d.config["sandbox"] = `backend = "containerd"`
	d.configure()
	path := filepath.Join(d.home, "chela.db")
	whole, err := os.ReadFile(path)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(path, append(whole[:2*os.Getpagesize()], bytes.Repeat([]byte{0xAB}, len(whole))...), 0o600))
	examine(1, "check model.api_key", "FAIL  telegram", "set telegram", "start containerd", "database is damaged", "chela restore")
	d.model.TakeRefused()
	contains(t, d.exits(1, "serve"), "database is damaged", "chela restore --replace")
	for _, damaged := range [][]byte{whole[:3*os.Getpagesize()], bytes.Repeat([]byte{0xAB}, len(whole))} {
		testkit.Must(t, os.WriteFile(path, damaged, 0o600))
		contains(t, d.exits(1, "serve"), "database is damaged", "chela restore --replace")
	}
}
