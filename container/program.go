package container

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/config"
)

// Program is a server with a sandbox to itself.
type Program struct {
	Name      string // of its sandbox, for its gateway
	Command   []string
	Env       []string
	Folder    string // the host's, which is its workspace
	Mounts    []config.Mount
	Workspace string // the mode in which it has the owner's under /mnt, if at all
	Gateway   *gateway.Gateway
}

// Start returns a program's standard input and output. Its sandbox ends with ctx, or with the pool.
func (p *Pool) Start(ctx context.Context, program Program) (io.ReadWriter, error) {
	l := p.launcher
	if err := CheckMounts(l.Home, program.Mounts); err != nil {
		return nil, err
	}
	p.mu.Lock()
	if err := p.ctx.Err(); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	p.wg.Add(1)
	p.mu.Unlock()
	client, destroy, err := l.start("", func(spec *Spec, backend Backend) error { return l.furnish(spec, backend, program) })
	if err != nil {
		p.wg.Done()
		return nil, err
	}
	go func() {
		defer p.wg.Done()
		defer destroy()
		select {
		case <-ctx.Done():
		case <-p.ctx.Done():
		}
	}()
	if client.Proxy != nil {
		go program.Gateway.Serve(ctx, program.Name, client.Proxy)
	}
	return client.Pipe(program.Command, program.Env)
}

// furnish leaves a program's own folder writable in any mode, since it installs itself there.
func (l *launcher) furnish(spec *Spec, backend Backend, program Program) error {
	spec.Workspace, spec.ReadOnly, spec.Mounts = program.Folder, false, l.mounts(backend, program.Mounts)
	spec.Env = append(spec.Env, executor.CertificateVariable+"="+program.Gateway.Certificate(program.Name))
	if program.Workspace != "" {
		m := Mount{Host: filepath.Join(l.Home.Workspaces(), l.Owner), Path: mountsPath + WorkspacePath, Writable: program.Workspace == config.ReadWrite && !l.ReadOnly}
		if hasRealPaths(backend) {
			m.Path = m.Host
		}
		spec.Mounts = append(spec.Mounts, m)
		if err := os.MkdirAll(m.Host, 0o700); err != nil {
			return err
		}
	}
	return os.MkdirAll(program.Folder, 0o700)
}
