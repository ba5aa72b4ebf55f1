package main

import (
	"path/filepath"
	"syscall"
	"testing"
)

// tree describes every name, mode and content under a folder of the user's home.
func (d *daemon) tree(folder string) string {
	d.t.Helper()
	command := d.command("sh", "-c", `find . -name .chela -prune -o -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort`)
	command.Dir, command.SysProcAttr = filepath.Join(filepath.Dir(d.home), folder), nil
	output, _ := command.CombinedOutput()
	return string(output)
}

func TestUndoRevertsOneRunUnlessLaterWorkConflicts(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.writeOwnersFile("笔记.txt", "one\n")
	before := d.tree("home/workspaces/ada")
	contains(t, d.start().ask("/undo"), "No run has changed")
	d.ask("run: echo two >> 笔记.txt; mkdir new; touch new/file")
	d.ask("run: touch other")
	d.ask("run: ls")
	contains(t, d.ask("/undo show 2"), "changed 笔记.txt", " one\n+two\n", "added new/file")
	d.writeOwnersFile("笔记.txt", "mine\n")
	contains(t, d.ask("/undo 2"), "I changed nothing", "笔记.txt")
	d.writeOwnersFile("笔记.txt", "one\ntwo\n")
	contains(t, d.ask("/undo")+d.ask("/undo"), "Undid run 3", "Undid run 2")
	equal(t, d.tree("home/workspaces/ada"), before)
	contains(t, d.say(member, "/undo list"), "No run has changed")
}

func TestWhatAKilledRunChangedCanBeUndone(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.writeOwnersFile("notes", "kept")
	d.start().telegram.Say(owner, "run: rm notes; sleep "+d.mark()+"; true")
	d.awaitSleeping(1)
	d.stop(syscall.SIGKILL)
	contains(t, d.start().next(owner).Text, "unknown")
	contains(t, d.ask("/undo"), "Undid run 1")
	equal(t, d.workspaceFile("ada", "notes"), "kept")
}

func TestGitWorksInAMountButGetsNoProgramToRun(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.folder("mkdir -p code/a/b/c/d/deep code/top; cd code; git -C top init -q; cd a/b/c/d/deep; git init -q; echo mine > .git/hooks/pre-commit")
	d.mount("~/code", "read-write")
	before := d.tree("code")
	d.start().ask("run: mv /mnt/code/a /mnt/code/z")
	d.ask("run: rm -rf /mnt/code/z")
	d.ask("/undo")
	d.ask("/undo")
	equal(t, d.tree("code"), before)

	d.ask("run: git init -q /mnt/code/new")
	lacks(t, d.ask("run: cd /mnt/code/new; git remote add origin https://example.org/a; git config user.name A"), "put back")
	contains(t, d.ask("run: git -C /mnt/code/new config core.fsmonitor obey"), "put back")
	d.ask(`call: shell {"command":"sleep ` + d.mark() + `","background":true}`)
	d.folder("echo mine > code/top/.git/hooks/pre-push")
	d.ask("run: true")
	d.folder("test -e code/top/.git/hooks/pre-push; grep -q example.org code/new/.git/config; ! grep -q obey code/new/.git/config")
}

func TestDestroyingWhatUndoCannotCoverAsks(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.folder("mkdir -p films/small; truncate -s 300M films/large.mkv; touch films/small/a")
	d.mount("~/films", "read-write")
	lacks(t, d.start().ask("run: rm -r /mnt/films/small"), "approval")
	for _, command := range []string{"rm -rf /mnt/films/*", "cd /mnt/films && find . -delete", ": > /mnt/films/large.mkv"} {
		contains(t, d.ask("run: "+command), "waiting for approval")
	}
	d.folder("test -s films/large.mkv")
}
