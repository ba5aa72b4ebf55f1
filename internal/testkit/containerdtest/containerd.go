// Package containerdtest gives tests the containerd at $CONTAINERD_ADDRESS, which .ci/containerd
// starts, or one of their own, and a registry to pull from. It never touches the machine's own containerd.
package containerdtest

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/containerd/containerd/v2/client"

	"github.com/chela-assistant/chela/container/containerd"
	"github.com/chela-assistant/chela/internal/testkit"
)

// Address returns the socket of the containerd for tests, or skips the test.
func Address(t testing.TB) string {
	t.Helper()
	address := os.Getenv("CONTAINERD_ADDRESS")
	if address == "" {
		testkit.Need(t, "containerd", errors.New("CONTAINERD_ADDRESS is not set; as root, run .ci/containerd go test ./... "))
	}
	return address
}

// Containers returns the ids of the containers that belong to a home.
func Containers(t testing.TB, home string) (ids []string) {
	t.Helper()
	daemon, err := client.New(Address(t), client.WithDefaultNamespace(containerd.Namespace))
	testkit.Must(t, err)
	defer daemon.Close()
	containers, err := daemon.Containers(t.Context(), fmt.Sprintf("labels.%q==%q", containerd.HomeLabel, home))
	testkit.Must(t, err)
	for _, c := range containers {
		ids = append(ids, c.ID())
	}
	return ids
}
