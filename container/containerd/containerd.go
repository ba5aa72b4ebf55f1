// Package containerd runs sandboxes as containers: no capabilities, a read-only root, seccomp,
// cgroup limits and no network.
package containerd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"time"

	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/errdefs"
	"github.com/containerd/log"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/socket"
)

const (
	// Namespace holds Chela's containers and images: ctr -n chela containers ls.
	Namespace = "chela"
	// HomeLabel tells the containers of one home from those of another.
	HomeLabel = "chela.home"

	checkTimeout   = 15 * time.Second
	removeTimeout  = 10 * time.Second
	removeAttempts = 5
)

// Backend is a containerd daemon.
type Backend struct {
	Address string
	Image   string // empty for the host's /usr

	client *client.Client
	image  *image
}

// Name names the backend and its root file system.
func (b *Backend) Name() string {
	if b.Image == "" {
		return "containerd"
	}
	return "containerd (" + b.Image + ")"
}

// Prepare connects, removes this home's old containers, and pulls the image if it is missing.
func (b *Backend) Prepare(ctx context.Context, probe container.Spec, progress func(string)) error {
	leftovers, err := b.connect(ctx, probe.Home)
	if err != nil {
		return fmt.Errorf("cannot use %s (%w): start containerd and give this user access to its socket, or correct sandbox.address", b.Address, err)
	}
	for _, leftover := range leftovers {
		go b.remove(leftover) // their processes are dead already, so new work need not wait
	}
	if b.Image == "" {
		_, err = probe.HostPaths()
	} else {
		b.image, err = fetchImage(ctx, b.client, b.Image, progress)
	}
	return err
}

func (b *Backend) connect(ctx context.Context, home string) ([]client.Container, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	// The client would wait for a socket that is not there.
	conn, err := new(net.Dialer).DialContext(ctx, "unix", b.Address)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	_ = conn.Close()
	if b.client == nil {
		log.L.Logger.SetOutput(io.Discard) // its errors are returned too; its own log would bypass redaction
		if b.client, err = client.New(b.Address, client.WithDefaultNamespace(Namespace)); err != nil {
			return nil, err
		}
	}
	return b.client.Containers(ctx, fmt.Sprintf("labels.%q==%q", HomeLabel, home))
}

// Close ends the connection, which would else stay after each change of the settings.
func (b *Backend) Close() error {
	if b.client == nil {
		return nil
	}
	return b.client.Close()
}

// Start runs a container whose executor calls back on a socket. The task's standard streams would
// be slower, and the shim holds them open, so the executor would not notice the daemon's death.
func (b *Backend) Start(ctx context.Context, spec container.Spec) (io.ReadWriteCloser, func(), error) {
	ready, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if _, err := b.client.IsServing(ready); err != nil { // this waits for a containerd that is restarting
		return nil, nil, fmt.Errorf("%w at %s: start containerd again", container.ErrDown, b.Address)
	}
	path := filepath.Join(spec.Scratch, "socket")
	listener, err := socket.Listen(path)
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	options, err := b.options(spec, path)
	if err != nil {
		return nil, nil, err
	}
	created, err := b.client.NewContainer(ctx, spec.ID, options...)
	if err != nil {
		return nil, nil, fmt.Errorf("create a container: %w", err)
	}
	stream, err := run(ctx, created, listener)
	if err != nil {
		b.remove(created)
		return nil, nil, err
	}
	return stream, func() { b.remove(created) }, nil
}

func run(ctx context.Context, created client.Container, listener net.Listener) (net.Conn, error) {
	task, err := created.NewTask(ctx, cio.NullIO)
	if err != nil {
		return nil, fmt.Errorf("create a task (containerd needs runc, and must see Chela's home and binary at the same paths): %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	exited, err := task.Wait(ctx)
	if err != nil {
		return nil, err
	}
	if err := task.Start(ctx); err != nil {
		return nil, err
	}
	go func() {
		<-exited
		_ = listener.Close()
	}()
	stream, err := listener.Accept()
	if err != nil {
		return nil, errors.New("the executor did not start: with an image, Chela must be built with CGO_ENABLED=0")
	}
	return stream, nil
}

// remove tries several times, since containerd may still be creating what a killed daemon asked for.
func (b *Backend) remove(c client.Container) {
	ctx, cancel := context.WithTimeout(context.Background(), removeTimeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		task, err := c.Task(ctx, nil)
		if err == nil {
			_, err = task.Delete(ctx, client.WithProcessKill)
		} else if errdefs.IsNotFound(err) { // a crash can leave a shim with no task, which only this ends
			_, _ = b.client.TaskService().Delete(ctx, &tasks.DeleteTaskRequest{ContainerID: c.ID()})
		}
		if err == nil || errdefs.IsNotFound(err) {
			err = c.Delete(ctx, client.WithSnapshotCleanup)
		}
		if err == nil || errdefs.IsNotFound(err) {
			return
		}
		if attempt == removeAttempts || backoff.Sleep(ctx, backoff.Delay(attempt)) != nil {
			slog.Warn("a container stays until the next start", "id", c.ID(), "error", err)
			return
		}
	}
}
