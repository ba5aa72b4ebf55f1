// Bench measures Chela, and any peers, against the same local Telegram and scripted model.
//
//	go run ./internal/bench [FLAGS] [NAME=LAUNCH_SCRIPT]...
//
// A launch script starts its assistant in the foreground from HOME_DIR, TELEGRAM_URL,
// TELEGRAM_TOKEN and MODEL_URL. docs/performance.md defines the measures.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/testkit"
)

//go:embed chela.sh
var chelaScript string

var (
	parts     = flag.String("parts", "peers,loads,scale,capacity", "the tables to make")
	backends  = flag.String("backends", "containerd,builtin", "of Chela's; containerd needs $CONTAINERD_ADDRESS")
	sandboxes = flag.Int("sandboxes", 200, "to hold at once, up to 999")
)

type subject struct {
	name    string
	command []string
	binary  string // if it is Chela
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	flag.Parse()
	err := run(ctx, flag.Args())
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
	var own []subject
	for backend := range strings.SplitSeq(*backends, ",") {
		if backend == "builtin" || os.Getenv("CONTAINERD_ADDRESS") != "" {
			own = append(own, subject{"Chela, " + backend, []string{"bash", "-c", chelaScript, "chela.sh", binary, backend}, binary})
		}
	}
	for part := range strings.SplitSeq(*parts, ",") {
		subjects, figures := own, &table{cells: map[[2]string]string{}}
		switch part {
		case "peers":
			subjects = slices.Concat(own, peers)
		case "scale": // it starts no sandbox
			subjects = own[max(len(own)-1, 0):]
		}
		for _, s := range subjects {
			fmt.Fprintln(os.Stderr, "measuring", part, "of", s.name)
			if err := measure(ctx, s, part, figures); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		fmt.Print(figures, "\n\n")
	}
	return nil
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
		peers = append(peers, subject{name, []string{"bash", script}, ""})
	}
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && !network.IP.IsLoopback() && len(peers) > 0 {
			return nil, errors.New("a peer may call home, so run this with loopback alone: unshare -n sh -c 'ip link set lo up; go run ...'")
		}
	}
	return peers, err
}
