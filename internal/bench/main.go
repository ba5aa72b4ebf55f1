// Bench measures Chela, and any peers, against the same local Telegram and scripted model.
//
//	go run ./internal/bench [NAME=LAUNCH_SCRIPT]...
//
// A launch script starts its assistant in the foreground from HOME_DIR, TELEGRAM_URL,
// TELEGRAM_TOKEN and MODEL_URL. docs/performance.md defines the measures.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/chela-assistant/chela/internal/testkit"
)

//go:embed chela.sh
var chelaScript string

type subject struct {
	name    string
	command []string
	own     bool // it is Chela, which is also measured on Slack and Discord
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	peers, err := parsePeers(args)
	if err != nil {
		return err
	}
	binary, remove, err := testkit.Build()
	if err != nil {
		return err
	}
	defer remove()
	var subjects []subject
	for _, backend := range []string{"containerd", "builtin"} {
		if backend == "builtin" || os.Getenv("CONTAINERD_ADDRESS") != "" {
			subjects = append(subjects, subject{"Chela, " + backend, []string{"bash", "-c", chelaScript, "chela.sh", binary, backend}, true})
		}
	}

	lines := append([]string{"| Measure |", "|---|"}, rows()...)
	for _, s := range append(subjects, peers...) {
		fmt.Fprintln(os.Stderr, "measuring", s.name)
		figures, err := measure(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		lines[0] += " " + s.name + " |"
		lines[1] += "--:|"
		for i, m := range measures {
			if figure, measured := figures[m.name]; measured {
				lines[i+2] += fmt.Sprintf(" "+m.format, figure)
			}
			lines[i+2] += " |"
		}
	}
	fmt.Println(strings.Join(lines, "\n"))
	return nil
}

func rows() (labels []string) {
	for _, m := range measures {
		labels = append(labels, "| "+m.name+" |")
	}
	return labels
}

func parsePeers(args []string) (peers []subject, err error) {
	for _, arg := range args {
		name, script, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not NAME=LAUNCH_SCRIPT", arg)
		}
		if script, err = filepath.Abs(script); err != nil {
			return nil, err
		}
		peers = append(peers, subject{name, []string{"bash", script}, false})
	}
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && !network.IP.IsLoopback() && len(peers) > 0 {
			return nil, errors.New("a peer may call home, so run this with loopback alone: unshare -n sh -c 'ip link set lo up; go run ...'")
		}
	}
	return peers, err
}
