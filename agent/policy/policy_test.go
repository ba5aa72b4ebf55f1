package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/config"
)

func rules(t testing.TB, settings config.Permissions) Rules {
	all, err := Compile(settings, []string{"shell", "read_file"})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestRulesSeeEveryCommand(t *testing.T) {
	all := rules(t, config.Permissions{
		Deny:  []string{"shell(git push *)", "shell(./deploy.sh *)"},
		Ask:   []string{"shell(npm publish:*)"},
		Allow: []string{"shell(git *)", "shell(npm *)", "shell(make test *)"},
	})
	for want, scripts := range map[Effect][]string{
		Deny: {
			"git push", "ls | git push origin", "npm publish && git push", "echo $(git push)", "echo `git push`", "cat <(git push)", "export A=$(git push)",
			`sh -c 'git push'`, `bash -euo pipefail -c "sh -c 'git push'"`, "eval git push", "sh <<E\ngit push\nE", "sh <<< 'git push'", "if true; then git push; fi",
			`/usr/bin/g"it" pu\sh`, "git -C a -c b=c push", "git --git-dir a push", "A=1 git push", `env A="b c" git push`, "sudo -u a nice -n 5 git push",
			"sudo --user a git push", "sudo -ubackup git push", "timeout -s KILL 5 git push", "command git push -v", "ls | xargs -n 1 git push",
			"watch 'ls; git push a/b'", "flock f -c 'git push'", `find . -exec ls {} \; -exec git push \;`, "./deploy.sh now",
		},
		Ask:   {"npm publish", "git status; npm publish --tag a", "git $verb", "$program", "cat a | sh", `sh -c "$a"`, "echo 'open"},
		Allow: {"git status", "git pushy", "cd a && make test | tail", "sh -c 'npm test' 2>&1", "git log >/dev/null"},
		"":    {"", "echo git push", "command -v git push", "make test; rm a", "make test > a", "make test:all", "make test && sh a.sh -c b", "echo $HOME"},
	} {
		for _, script := range scripts {
			if got := all.MatchScript(Parse(script)); got.Effect != want {
				t.Errorf("%q: got %q, want %q", script, got, want)
			}
		}
	}
}

func TestDenyWinsOverAskOverAllow(t *testing.T) {
	for _, test := range []struct {
		deny, ask, allow string
		want             Effect
	}{
		{"shell", "shell(ls)", "shell(ls)", Deny}, {"shell(ls)", "shell", "shell", Deny},
		{"read_file", "shell", "shell(ls)", Ask}, {"read_file", "shell(ls)", "shell", Ask}, {"shell(rm *)", "read_file", "shell", Allow},
	} {
		all := rules(t, config.Permissions{Deny: []string{test.deny}, Ask: []string{test.ask}, Allow: []string{test.allow}})
		if got := all.MatchScript(Parse("ls")); got.Effect != test.want {
			t.Errorf("%v: got %v", test, got)
		}
	}
}

func TestRulesAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{"shell（git push ＊）", " Shell ( git\u3000push  * ) ", "shell(git push：＊)", "shell(git push:*)", "shell(/usr/bin/git push *)"} {
		if got := rules(t, config.Permissions{Deny: []string{text}}).MatchScript(Parse("git push a")); got.Effect != Deny || got.Text != text {
			t.Errorf("%q: got %v", text, got)
		}
	}
	all := rules(t, config.Permissions{Deny: []string{"read_file（合同/（旧）＊.md）"}})
	if all.Match("read_file", "a", "合同/（旧）1.md").Effect != Deny || all.Match("read_file", "合同/（旧）1xmd").Effect != "" {
		t.Error("a name is not taken as it stands")
	}
	for _, text := range []string{"", "Bash(ls)", "shell(ls", "git push"} {
		if _, err := Compile(config.Permissions{Ask: []string{text}}, []string{"shell"}); err == nil || !strings.Contains(err.Error(), "permissions.ask") || !strings.Contains(err.Error(), "shell(git push *)") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestClasses(t *testing.T) {
	for want, scripts := range map[Class][]string{
		Reading: {"", "ls | grep a 2>&1", "git -C a log", "sed -n 1p a", "sh -c 'cat a' 2>/dev/null", "command -v rm", "find . -exec cat {} +"},
		Writing: {"make", "echo > a", "{ ls; } >> a", "sed -i s/a/b/ c", "git commit", "git checkout -b a", "$a", "sh a.sh -c b"},
		Destructive: {
			"ls; rm a", "command rm -v a", "find . -delete", "find . -exec rm {} +", "ls | xargs rm", "git reset --hard", "git clean -fd",
			"git checkout -- .", "rsync --delete a b", "chmod -R 0 a", "echo $(mv a b)",
		},
	} {
		for _, script := range scripts {
			if got := Parse(script).Class(); got != want {
				t.Errorf("%q is %v, want %v", script, got, want)
			}
		}
	}
	for script, want := range map[string]bool{"git -C a push": true, "curl -X post a": true, "curl -d a b": true, "wget --post-data=a b": true, "curl -G -d a b": false, "git pull": false} {
		if c := Parse(script).Commands[0]; (c.Pushes() || c.Posts()) != want {
			t.Errorf("%q: want %v", script, want)
		}
	}
}

func TestPathsAndTargets(t *testing.T) {
	for _, test := range []struct{ script, paths, targets string }{ // of the last command; ? is an unknown one
		{"cd a && rm -r b /c ~/d", "a/b /c ~/d", "a/b /c ~/d"},
		{"(cd a; ls); echo $(cd b); rm c", "c", "c"},
		{"rm /mnt/a/*.txt /mnt/year=2024", "/mnt/a /mnt/year=2024", "/mnt/a /mnt/year=2024"},
		{"rm a $b/../c", "a ?", "a"},
		{"cd $a; rm ../b", "?", ""},
		{"cd a; cd -; rm b", "?", ""},
		{"sort --output=a b https://example.org > c", "a b c", "c"},
		{"dd of=/mnt/a", "/mnt/a", "/mnt/a"},
		{"sed -i '/^#.*/d' a", "/ a", "a"},
		{"perl -pi -e s/a/b/ c", "s/a/b c", "c"},
		{"cp a b.txt", "a b.txt", "b.txt"},
		{"cp -v /tmp/AGENTS.md . > log", "/tmp/AGENTS.md . log", "AGENTS.md log"},
		{"cp a b /mnt/v1.2/", "a b /mnt/v1.2/", "/mnt/v1.2/a /mnt/v1.2/b"},
		{"git -C a add b", "a/add a/b", ""},
		{"git commit -C HEAD", "commit HEAD", ""},
	} {
		commands := Parse(test.script).Commands
		c := commands[len(commands)-1]
		paths, known := c.Paths()
		if !known {
			paths = append(paths, "?")
		}
		if !slices.Equal(paths, strings.Fields(test.paths)) || !slices.Equal(c.Targets(), strings.Fields(test.targets)) {
			t.Errorf("%q: paths %q, targets %q", test.script, paths, c.Targets())
		}
	}
	if got := Parse(`find /mnt/a -name b -exec rm {} \; -print`).Commands[0].Targets(); !slices.Equal(got, []string{"/mnt/a"}) {
		t.Errorf("find removes %q", got)
	}
	if got := Parse("cat a b/c $d/e; ls f").Visits(); !slices.Equal(got, []string{"b/c", "f", ""}) {
		t.Errorf("visits %q", got)
	}
}

func TestHugeScriptsAreBounded(t *testing.T) {
	for _, piece := range []string{"eval ", "env ", "find -exec ", "$(", "aaaaaaaa "} {
		if s := Parse(strings.Repeat(piece, 30_000)); !s.Opaque || len(s.Commands) > maxNesting+1 {
			t.Errorf("%q: opaque %v, %d commands", piece, s.Opaque, len(s.Commands))
		}
	}
	if s := Parse(strings.Repeat("cd a;", 2000)); s.Commands[1999].Folder != unknown {
		t.Error("the folder grows without limit")
	}
}

func TestAFolderThatEveryPathWouldRepeatIsUnknown(t *testing.T) {
	if c := Parse("git -C " + strings.Repeat("a/", maxFolderBytes) + " add b").Commands[0]; c.Folder != unknown {
		t.Errorf("kept %d bytes", len(c.Folder))
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"cd a && cp -r b c/ >&2 | sudo -u a sh -c 'rm $(ls)'", "sh <<E\ngit -C a push\nE", `find . -exec sed -i -e a {} \;`, "env A=1 flock f -c ''"} {
		f.Add(seed)
	}
	all := rules(f, config.Permissions{Deny: []string{"shell(rm *)"}, Allow: []string{"shell"}})
	f.Fuzz(func(t *testing.T, text string) {
		s := Parse(text)
		effect := all.MatchScript(s).Effect
		if s.Visits(); s.Opaque && effect == Allow {
			t.Error("allowed unread")
		}
		for _, c := range s.Commands {
			if _, _ = c.Targets(), c.Posts(); c.Words[0] == "rm" && (effect != Deny || s.Class() != Destructive) {
				t.Errorf("rm is %v and %q", s.Class(), effect)
			}
		}
	})
}

func TestRulesNameMCPToolsByServerOrWildcard(t *testing.T) {
	for rule, matches := range map[string]bool{
		"mcp": true, "mcp__My-mail": true, "mcp__My-mail__*": true, "mcp__*__send*": true, `mcp__My-mail__sendMail(*"to":"bob"*)`: true,
		"mcp__My": false, "mcp__My-mail__send": false, "mcp__*__read*": false, "mcp__My-mail(*eve*)": false,
	} {
		rules, err := Compile(config.Permissions{Deny: []string{rule}}, nil)
		if got := rules.Match("mcp__My-mail__sendMail", `{"to":"bob"}`); err != nil || (got.Effect == Deny) != matches {
			t.Errorf("%s gave %v (%v)", rule, got, err)
		}
	}
}
