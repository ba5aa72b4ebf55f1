package container

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/chela-assistant/chela/container/executor"
)

// Places in a sandbox that has a file system of its own.
const (
	WorkspacePath = "/workspace"
	OwnPath       = "/.chela" // for what the backend brings
)

const startTimeout = time.Minute

// ErrDown marks a failure to start that passes, and so is no reason to take a weaker backend.
var ErrDown = errors.New("it is not answering")

// ErrNotLinux is why there is no sandbox on macOS.
var ErrNotLinux = errors.New("tools need Linux: run Chela in a Linux VM or in its Docker image (docs/install.md)")

// Backend starts executors in confinement. Everything else about a sandbox is the same on all.
type Backend interface {
	Name() string
	// Prepare checks that the backend can work here, and removes what an earlier daemon left in it.
	// Its error names the remedy.
	Prepare(ctx context.Context, probe Spec, progress func(string)) error
	// Start returns the stream to a new executor, and a function that destroys the sandbox.
	Start(context.Context, Spec) (stream io.ReadWriteCloser, destroy func(), err error)
}

// Probe starts a sandbox and ends it.
func Probe(ctx context.Context, backend Backend, spec Spec) error {
	_, destroy, err := connect(ctx, backend, spec)
	if err == nil {
		destroy()
	}
	return err
}

func connect(ctx context.Context, backend Backend, spec Spec) (client *executor.Client, end func(), err error) {
	// Not cancelled by shutdown: a half-made container is harder to remove than a whole one.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	stream, destroy, err := backend.Start(ctx, spec)
	if err != nil {
		return nil, nil, err
	}
	if client, err = executor.Connect(ctx, stream); err != nil {
		destroy()
		return nil, nil, err
	}
	return client, func() {
		client.Close()
		destroy()
	}, nil
}

// Spec is one sandbox.
type Spec struct {
	ID        string // unique on this machine
	Home      string // Chela's, which the sandbox must not see
	Workspace string // the host folder that it may write
	ReadOnly  bool   // or may not
	Scratch   string // an empty host folder for the backend
	Binary    string // Chela's, which holds the executor
	Mounts    []Mount
	Env       []string
	Tags      executor.Tags
	Limits
}

// Limits bounds one sandbox, as far as its backend can.
type Limits struct {
	MemoryMB int
	Pids     int
	CPUs     float64
}
