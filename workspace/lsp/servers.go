// Package lsp asks language servers about code. It runs inside a sandbox, never in the daemon. A
// server starts at the first question about its project, and stops when it has had none for a while.
package lsp

import (
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/config"
)

const (
	maxServers = 3
	idleFor    = 5 * time.Minute
)

// Commands returns the servers that may know a file, best first: the configured ones, then the usual.
func Commands(configured map[string]config.LanguageServer, path string) (commands [][]string) {
	extension := strings.ToLower(filepath.Ext(path))
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		if s := configured[name]; len(s.Command) > 0 && slices.Contains(s.Extensions, extension) {
			commands = append(commands, s.Command)
		}
	}
	for _, usual := range []struct{ name, command, extensions string }{
		{"gopls", "gopls", ".go "},
		{"pyright", "pyright-langserver --stdio", ".py .pyi "},
		{"pylsp", "pylsp", ".py .pyi "},
		{"typescript", "typescript-language-server --stdio", ".ts .tsx .mts .cts .js .jsx .mjs .cjs "},
		{"rust-analyzer", "rust-analyzer", ".rs "},
		{"clangd", "clangd", ".c .h .cc .cpp .cxx .hpp "},
	} {
		if _, replaced := configured[usual.name]; !replaced && extension != "" && strings.Contains(usual.extensions, extension+" ") {
			commands = append(commands, strings.Fields(usual.command))
		}
	}
	return commands
}

func languageOf(path string) string {
	extension := strings.TrimPrefix(strings.ToLower(filepath.Ext(path)), ".")
	for language, extensions := range map[string]string{
		"python": "py pyi", "typescript": "ts mts cts", "typescriptreact": "tsx", "javascript": "js mjs cjs", "javascriptreact": "jsx",
		"rust": "rs", "cpp": "h cc cxx hpp", "ruby": "rb", "shellscript": "sh", "csharp": "cs", "kotlin": "kt", "haskell": "hs",
	} {
		if slices.Contains(strings.Fields(extensions), extension) {
			return language
		}
	}
	return extension
}

// searchPath adds the places where Go and Rust install their programs.
func searchPath() string {
	return os.ExpandEnv("$PATH:/usr/local/go/bin:$HOME/go/bin:$HOME/.cargo/bin")
}

// Installed returns the first of some commands whose program is there, with its path, or nil.
func Installed(commands [][]string) []string {
	for _, command := range commands {
		folders := filepath.SplitList(searchPath())
		if strings.Contains(command[0], "/") {
			folders = []string{""}
		}
		for _, folder := range folders {
			if path, err := exec.LookPath(filepath.Join(folder, command[0])); err == nil {
				return append([]string{path}, command[1:]...)
			}
		}
	}
	return nil
}

func isProjectFile(name string) bool {
	return slices.Contains([]string{"go.mod", "go.work", "Cargo.toml", "package.json", "tsconfig.json", "pyproject.toml", "setup.py", "compile_commands.json", ".git"}, name)
}

// rootOf returns the nearest folder above a file that starts a project, or else the file's own.
func rootOf(path string) string {
	for folder := filepath.Dir(path); folder != "/"; folder = filepath.Dir(folder) {
		entries, _ := os.ReadDir(folder)
		if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return isProjectFile(entry.Name()) }) {
			return folder
		}
	}
	return filepath.Dir(path)
}

// Servers are a sandbox's.
type Servers struct {
	// Launch starts a program, with some more variables.
	Launch func(command, env []string) (io.ReadWriteCloser, error)

	mu   sync.Mutex
	live []*client // the latest last
}

// client returns a project's server. One that has died is started again only if revive is set.
func (s *Servers) client(command []string, root string, revive bool) (*client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := strings.Join(append([]string{root}, command...), "\x00")
	var c *client
	if i := slices.IndexFunc(s.live, func(c *client) bool { return c.key == key }); i >= 0 {
		c = s.live[i]
		s.live = slices.Delete(s.live, i, i+1)
	}
	if c == nil || revive && c.life.Err() != nil {
		// The workspace is read-only here, so caches go elsewhere.
		process, err := s.Launch(command, []string{"PATH=" + searchPath(), "XDG_CACHE_HOME=" + os.TempDir() + "/cache", "CARGO_TARGET_DIR=" + os.TempDir() + "/target"})
		if err != nil {
			return nil, err
		}
		c = newClient(process, root)
		c.key, c.idle = key, time.AfterFunc(idleFor, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.drop(c)
		})
	}
	if s.live = append(s.live, c); len(s.live) > maxServers {
		s.drop(s.live[0])
	}
	if c.life.Err() == nil {
		c.idle.Reset(idleFor)
	}
	return c, nil
}

func (s *Servers) drop(c *client) {
	s.live = slices.DeleteFunc(s.live, func(other *client) bool { return other == c })
	_ = c.process.Close()
}
