package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxHits      = 10_000
	maxLineShown = 400
	noMatches    = "No matches. Set ignored to also search what .gitignore or .ignore names."
)

// Glob lists the files whose paths match a pattern.
type Glob struct {
	Pattern string
	Path    string
	Ignored bool
}

// Run writes one path a line.
func (g Glob) Run(ctx context.Context, out io.Writer) error {
	if g.Pattern = Local(g.Pattern); filepath.IsAbs(g.Pattern) {
		g.Path, _ = doublestar.SplitPattern(g.Pattern)
	}
	found := &hits{out: out}
	return found.close(walk(ctx, g.Path, g.Pattern, g.Ignored, nil, func(path string) error { return found.add("%s\n", path) }))
}

// Grep lists the lines that match a regular expression.
type Grep struct {
	Pattern    string
	Path       string
	Glob       string
	IgnoreCase bool
	Ignored    bool // also search what .gitignore or .ignore names
}

// Run writes path:line:text for each match.
func (g Grep) Run(ctx context.Context, out io.Writer) error {
	if g.IgnoreCase {
		g.Pattern = "(?i)" + g.Pattern
	}
	pattern, err := regexp.Compile(g.Pattern)
	if err != nil {
		return fmt.Errorf("pattern is not valid RE2 (%w): escape literal signs with a backslash; there is no lookaround", err)
	}
	mayMatch := prefilter(g.Pattern)
	found := &hits{out: out}
	var content bytes.Buffer
	return found.close(walk(ctx, g.Path, g.Glob, g.Ignored, nil, func(path string) error {
		err := load(path, &content)
		text := content.Bytes()
		if err == nil && len(text) > 0 && text[0] >= 0xef { // only then can there be a byte order mark
			text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
		}
		switch {
		case errors.Is(err, errSpecial) && path != filepath.Clean(Local(g.Path)):
		case err != nil:
			fmt.Fprintf(out, "[not searched: %v]\n", err)
		case !isBinary(text) && mayMatch(text):
			return grep(ctx, pattern, path, text, found)
		}
		return nil
	}))
}

// prefilter rules out most files by the longest word that every match holds, many times faster
// than the regexp engine could.
func prefilter(pattern string) func(content []byte) bool {
	parsed, _ := syntax.Parse(pattern, syntax.Perl) // it has compiled
	parts := []*syntax.Regexp{parsed}
	if parsed.Op == syntax.OpConcat {
		parts = parsed.Sub
	}
	longest := &syntax.Regexp{}
	for _, part := range parts {
		if part.Op == syntax.OpLiteral && len(part.Rune) > len(longest.Rune) {
			longest = part
		}
	}
	word := []byte(string(longest.Rune))
	if longest.Flags&syntax.FoldCase == 0 {
		return func(content []byte) bool { return bytes.Contains(content, word) }
	}
	word = bytes.ToUpper(word)
	return func(content []byte) bool { return bytes.Contains(bytes.ToUpper(content), word) }
}

func grep(ctx context.Context, pattern *regexp.Regexp, path string, content []byte, found *hits) error {
	if bytes.IndexByte(content, '\r') >= 0 {
		content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(content) {
		number++
		line = bytes.TrimSuffix(line, []byte("\n"))
		match := pattern.FindIndex(line)
		if ctx.Err() != nil {
			break
		} else if match == nil {
			continue
		}
		if len(line) > maxLineShown {
			from := max(match[0]-maxLineShown/4, 0)
			line = fmt.Appendf(nil, "…%s…", bytes.ToValidUTF8(line[from:min(from+maxLineShown, len(line))], nil))
		}
		if err := found.add("%s:%d:%s\n", path, number, line); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// walk visits the files under root that match glob, and that no rule below root ignores. A glob with no slash matches names at any depth.
// It stays out of the folders that skip, if set, names.
func walk(ctx context.Context, root, glob string, all bool, skip func(folder string) bool, visit func(path string) error) error {
	root = filepath.Clean(Local(root))
	if glob != "" && !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	if !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("the glob %q is not valid: close each [ and {, as in src/**/*.{go,md}", glob)
	}
	cleaned := filepath.Clean(Local(glob))
	if _, err := filepath.EvalSymlinks(root + "/"); err == nil {
		root += "/" // follows a root that is a symlink to a folder
	}
	absolute, _ := filepath.Abs(root)
	rules := map[string]ignores{filepath.Dir(absolute): inherited(absolute)} // by folder
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		place := filepath.Join(absolute, strings.TrimPrefix(path, root))
		held := rules[filepath.Dir(place)]
		ignored := !all && err == nil && path != root && held.cover(place, entry.IsDir())
		switch {
		case err != nil && path == root:
			return explain(root, err)
		case err != nil || ctx.Err() != nil:
			return ctx.Err() // an unreadable folder is passed over
		case entry.IsDir() && path != root && (ignored || entry.Name() == ".git" || entry.Name() == StateDir || skip != nil && skip(path)):
			return fs.SkipDir
		case entry.IsDir():
			rules[place] = held.with(place)
		case ignored:
		case glob == "" || doublestar.MatchUnvalidated(cleaned, strings.TrimPrefix(path, root)) || doublestar.MatchUnvalidated(cleaned, path):
			return visit(path)
		}
		return nil
	})
}

type hits struct {
	out   io.Writer
	count int
}

func (h *hits) add(format string, args ...any) error {
	if h.count++; h.count > maxHits {
		fmt.Fprintf(h.out, "[stopped after %d matches: narrow the search]", maxHits)
		return fs.SkipAll
	}
	fmt.Fprintf(h.out, format, args...)
	return nil
}

func (h *hits) close(err error) error {
	if err == nil && h.count == 0 {
		fmt.Fprint(h.out, noMatches)
	}
	return err
}
