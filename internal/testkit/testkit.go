// Package testkit and its subpackages are what tests and the benchmark run Chela against.
// The binary imports none of them.
package testkit

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/store"
)

// Patience is how long a test waits for what should come at once. It only turns a hang into a failure.
const Patience = 2 * time.Minute

// Eventually waits for a condition that nothing signals, such as one in another process.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	for !holds() {
		if backoff.Sleep(ctx, 5*time.Millisecond) != nil {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// DB returns an empty database that lasts for the test.
func DB(t testing.TB) *store.DB {
	t.Helper()
	db, err := store.Open(filepath.Join(t.TempDir(), "chela.db"))
	Must(t, err)
	t.Cleanup(func() { Must(t, db.Close()) })
	return db
}

// Build compiles Chela as it is released, into a new folder that any user can enter.
// With CHELA_TEST_RACE set, it has the race detector.
func Build() (binary string, remove func(), err error) {
	dir, err := os.MkdirTemp("", "chela-build")
	if err != nil {
		return "", nil, err
	}
	binary, remove = filepath.Join(dir, "chela"), func() { _ = os.RemoveAll(dir) }
	build := exec.CommandContext(context.Background(), "go", "build", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", binary, "github.com/chela-assistant/chela/cmd/chela")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if os.Getenv("CHELA_TEST_RACE") != "" {
		build.Args, build.Env = slices.Insert(build.Args, 2, "-race"), append(build.Env, "CGO_ENABLED=1")
	}
	if output, err := build.CombinedOutput(); err != nil {
		remove()
		return "", nil, fmt.Errorf("build chela: %w\n%s", err, output)
	}
	return binary, remove, os.Chmod(dir, 0o755)
}

// MustBuild is Build for a TestMain.
func MustBuild(binary *string) (remove func()) {
	built, remove, err := Build()
	if err != nil {
		panic(err)
	}
	*binary = built
	return remove
}
