// Package builtin makes sandboxes with no daemon and no root: Chela's binary starts itself and
// gives up its rights. docs/sandbox.md says what each tier does and does not stop.
package builtin

import (
	"context"
	"fmt"

	"github.com/chela-assistant/chela/container"
)

// Entry is the first argument with which Chela's binary must call Main.
const Entry = "sandbox-builtin"

// Tier is a backend.
type Tier string

// The tiers, strongest first.
const (
	Namespaces Tier = "namespaces" // its own files, processes and network, then Landlock and seccomp
	Landlock   Tier = "landlock"   // Landlock and seccomp alone, on real paths
)

var remedies = map[Tier]string{
	Namespaces: "it needs Linux 5.12 and unprivileged user namespaces (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0)",
	Landlock:   "it needs Linux 6.2 with Landlock enabled (the lsm= boot option)",
}

// Name names the tier.
func (t Tier) Name() string { return "builtin (" + string(t) + ")" }

// RealPaths reports whether the tier has no file system of its own.
func (t Tier) RealPaths() bool { return t == Landlock }

// Prepare starts a sandbox and ends it. Nothing less is proof: Ubuntu lets anyone create a user
// namespace, and then denies what one is for.
func (t Tier) Prepare(ctx context.Context, probe container.Spec, _ func(string)) error {
	if _, err := probe.HostPaths(); err != nil {
		return err
	}
	if err := container.Probe(ctx, t, probe); err != nil {
		return fmt.Errorf("%w: %s", err, remedies[t])
	}
	return nil
}
