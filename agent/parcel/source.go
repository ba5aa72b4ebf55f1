package parcel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/internal/message"
)

const fetchTimeout = 5 * time.Minute

// Source is an absolute folder, or a git address with a commit, branch or tag; and a path in either.
type Source struct{ Address, Ref, Path string }

// IsGit reports whether an address is a repository's.
func IsGit(address string) bool {
	return strings.Contains(address, "://") || strings.HasPrefix(address, "git@")
}

func (s Source) name() string {
	return strings.TrimSuffix(path.Base(path.Join(s.Address, s.Path)), ".git")
}

// open returns the source's folder, and words that name exactly this state of it.
func (s Source) open(ctx context.Context, checkout string) (root *os.Root, origin string, err error) {
	dir, origin := s.Address, s.Address
	if IsGit(s.Address) {
		if repository, page, found := strings.Cut(s.Address, "/tree/"); found && s.Ref == "" { // as a browser shows it
			s.Ref, page, _ = strings.Cut(page, "/")
			s.Address, s.Path = strings.TrimSuffix(repository, "/-"), cmp.Or(s.Path, page)
		}
		commit, err := s.fetch(ctx, checkout)
		if err != nil {
			return nil, "", err
		}
		dir, origin = checkout, s.public()+" at "+commit
	}
	whole, err := os.OpenRoot(dir)
	if err == nil {
		defer whole.Close()
		root, err = whole.OpenRoot(filepath.Clean(s.Path))
	}
	if err != nil {
		return nil, "", message.Unfit(message.Code(path.Join(s.public(), s.Path)) + " is no folder that I can read; give a folder or a git address")
	}
	return root, origin, nil
}

// public leaves out a token in the address.
func (s Source) public() string {
	if parsed, err := url.Parse(s.Address); err == nil && parsed.User != nil {
		parsed.User = nil
		return parsed.String()
	}
	return s.Address
}

// fetch uses the host's git, with the owner's own access. It runs nothing of the repository's.
func (s Source) fetch(ctx context.Context, checkout string) (commit string, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	git := func(args ...string) (string, error) {
		c := exec.CommandContext(ctx, "git", append([]string{"-C", checkout, "-c", "core.hooksPath=/dev/null", "-c", "protocol.ext.allow=never"}, args...)...)
		c.Env, c.WaitDelay, c.SysProcAttr = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=1"), time.Second, &syscall.SysProcAttr{Setsid: true}
		output, err := c.CombinedOutput()
		if errors.Is(err, exec.ErrNotFound) {
			return "", message.Unfit("git is not installed here; install it, or give a folder")
		} else if err != nil {
			said := strings.ReplaceAll(cmp.Or(string(output), err.Error()), s.Address, s.public())
			return "", message.Unfit(fmt.Sprintf("git could not fetch it (%s); check the address, and give a commit in full", message.Code(said)))
		}
		return strings.TrimSpace(string(output)), nil
	}
	err = os.MkdirAll(checkout, 0o700)
	for _, step := range [][]string{{"init", "-q"}, {"fetch", "-q", "--depth=1", "--", s.Address, cmp.Or(s.Ref, "HEAD")}, {"checkout", "-q", "FETCH_HEAD"}, {"rev-parse", "HEAD"}} {
		if err == nil {
			commit, err = git(step...)
		}
	}
	return commit, err
}
