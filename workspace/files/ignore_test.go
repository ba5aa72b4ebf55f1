package files

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
)

func TestSearchesIgnoreWhatGitDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	git := func(args ...string) string {
		output, err := exec.CommandContext(t.Context(), "git", append([]string{"-c", "core.quotePath=false", "-c", "core.excludesFile=" + os.DevNull}, args...)...).Output()
		testkit.Must(t, err)
		return string(output)
	}
	git("init", "-q")
	for path, content := range map[string]string{
		".gitignore":        "\ufeff*.log\r\n!keep.log\r\n# a\r\n/top\r\nbuild/\r\ndoc/*.tmp\r\n**/gen/**\r\n!gen/ok\r\n{a,b}\r\n\\#x  \r\n缓存*\r\n",
		"sub/.gitignore":    "!*.log\n/only\n",
		".git/info/exclude": "local\n",
	} {
		testkit.Must(t, replace(path, content))
	}
	for path := range strings.FieldsSeq("a a.log keep.log top sub/top build/x sub/build doc/a.tmp doc/x/a.tmp gen/ok gen/no {a,b} #x 缓存1 sub/b.log sub/only sub/x/only sub/x/缓存 local") {
		testkit.Must(t, replace(path, "x"))
	}
	listed := func(root string) []string {
		var out strings.Builder
		testkit.Must(t, Glob{Pattern: "*", Path: root}.Run(t.Context(), &out))
		return slices.Sorted(strings.Lines(out.String()))
	}
	for _, root := range []string{".", "sub/x"} {
		if want := slices.Sorted(strings.Lines(git("ls-files", "--others", "--exclude-standard", root))); !slices.Equal(listed(root), want) {
			t.Errorf("in %s: got %q, want %q", root, listed(root), want)
		}
	}
	testkit.Must(t, replace("sub/.ignore", "*\n!top\n"))
	if got := append(listed("sub"), listed("build")...); !slices.Equal(got, []string{"sub/top\n", "build/x\n"}) {
		t.Errorf("with .ignore, and in an ignored folder: %q", got)
	}
}
