package agent

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

const maxGitConfigBytes = 1 << 20

// harmlessSetting is what git itself writes at init, clone, remote add and checkout, as section.key.
var harmlessSetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i)(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf|eol|worktree|sparsecheckout)|` +
		`remote\.(url|fetch|tagopt|promisor|partialclonefilter)|branch\.(remote|merge|rebase)|submodule\.(url|active)|user\.(name|email)|` +
		`pull\.(rebase|ff)|push\.default|extensions\.(objectformat|refstorage))\s*=[^\\]*$`)
})

// runsOnHost reports whether a change in a mount gives git a program to run, which none of the others only moved there.
func runsOnHost(h *checkpoints.History, c checkpoints.Change, mounts []container.Mount, moved map[[16]byte]bool) bool {
	_, inGit, found := strings.Cut(c.Path, "/.git/")
	if !found || !c.After.Exists || strings.HasPrefix(inGit, "refs/") || strings.HasPrefix(inGit, "logs/") || c.After.Mode.IsRegular() && moved[c.After.Sum] {
		return false
	}
	for _, m := range mounts { // no sandbox can write these, so the person did
		if slices.ContainsFunc(m.Frozen, func(name string) bool { _, in := container.Inside(filepath.Join(m.Host, name), c.Path); return in }) {
			return false
		}
	}
	switch name := path.Base(inGit); {
	case c.After.Mode.IsDir():
		return false
	case name == "config" || name == "config.worktree":
		before, _ := h.Content(c.Before, maxGitConfigBytes)
		after, kept := h.Content(c.After, maxGitConfigBytes)
		known := riskySettings(before)
		return !kept || !c.After.Mode.IsRegular() || slices.ContainsFunc(riskySettings(after), func(line string) bool { return !slices.Contains(known, line) })
	default:
		return isHook(c.Path) || name == "hooks" || inGit == "commondir"
	}
}

func isHook(file string) bool {
	return path.Base(path.Dir(file)) == "hooks" && strings.Contains(file, "/.git/") && !strings.HasSuffix(file, ".sample")
}

func riskySettings(config string) (risky []string) {
	section := ""
	for line := range strings.Lines(config) {
		switch line = strings.TrimSpace(line); {
		case line == "":
		case line[0] == '[' && strings.Index(line, "]") == len(line)-1:
			section, _, _ = strings.Cut(line[1:len(line)-1], " ")
		case !harmlessSetting().MatchString(section + "." + line):
			risky = append(risky, section+"."+line)
		}
	}
	return risky
}
