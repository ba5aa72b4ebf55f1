package builtin

import (
	"context"
	"io"

	"github.com/chela-assistant/chela/container"
)

// Start refuses.
func (Tier) Start(context.Context, container.Spec) (io.ReadWriteCloser, func(), error) {
	return nil, nil, container.ErrNotLinux
}

// Main refuses.
func Main([]string) error { return container.ErrNotLinux }
