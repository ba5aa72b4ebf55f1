package agent

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/workspace/files"
)

const (
	maxNewFolders = 32 // looked at after one call
	briefTimeout  = 15 * time.Second
)

// places are the folders of the host that the sandbox has.
func (c *conversation) places() []container.Mount {
	return append(c.mounts(), container.Mount{Host: c.workspace.Real(), Path: container.WorkspacePath})
}

// folderOf returns where a message wants work to be: for a terminal, the folder that it was started
// in, if the sandbox has that; for any other, where work was, if that is still there.
func (c *conversation) folderOf(m message.Message) (folder string) {
	if m.Folder == "" && c.session.Notes.Folder == "" {
		return ""
	}
	longest := -1
	for _, place := range c.places() {
		host := m.Folder
		if relative, in := container.Inside(place.Path, c.session.Notes.Folder); host == "" && in {
			host = path.Join(place.Host, relative)
		}
		_, missing := os.Stat(host)
		if relative, in := container.Inside(place.Host, host); in && missing == nil && place.Path != "" && len(place.Host) > longest {
			folder, longest = path.Join(place.Path, relative), len(place.Host)
		}
	}
	if folder == container.WorkspacePath {
		return ""
	}
	return folder
}

func (r *run) movesAway(m message.Message) bool { return r.folderOf(m) != r.session.Notes.Folder }

// move takes work to a message's folder, and returns what the model must hear of that.
func (r *run) move(work context.Context, m message.Message) (note string) {
	if !r.movesAway(m) {
		return ""
	}
	switch r.session.Notes.Folder = r.folderOf(m); {
	case r.known() == nil: // the first prompt will say it
		return ""
	case r.session.Notes.Folder == "":
		return "\n[Tools start in the workspace again]"
	}
	return "\n[The person is in " + r.session.Notes.Folder + ". Tools now start there, and relative paths too]" + r.enter(work)
}

// restate follows a compaction, which may have dropped what was told of folders. The one that work
// is in goes into the prompt; the others are told of again when work next touches them.
func (r *run) restate(work context.Context, compacted bool) {
	prompt, notes := r.session.Prompt(), &r.session.Notes
	if notes.Entered, notes.Briefed, r.barren, prompt.Folder = nil, 0, map[string]bool{}, ""; notes.Folder != "" {
		prompt.Folder = "\n\nUntil you are told otherwise, tools and relative paths start in " + notes.Folder + "." + r.enter(work)
		notes.Briefed = 0
	}
	prompt.Folder += r.onStart(work, compacted)
	r.session.SetPrompt(prompt)
}

// enter returns what the model has yet to hear of the folders that lead to some paths.
func (r *run) enter(work context.Context, paths ...string) (briefs string) {
	notes, looked := &r.session.Notes, 0
	for _, named := range append([]string{"."}, paths...) {
		for _, folder := range r.foldersTo(r.resolve(named)) {
			if r.barren[folder] || slices.Contains(notes.Entered, folder) || looked == maxNewFolders || len(briefs) > r.budget()/4 {
				continue
			}
			brief := &files.Brief{Path: folder, Limit: min(Share(r.window, instructionsShare), files.PageBytes*3/4)}
			if folder == container.WorkspacePath {
				brief.Limit = 0 // they are in the system prompt
			}
			looked++
			r.barren[folder] = true
			if folder == container.WorkspacePath && !r.workspace.Has(".git") {
				continue
			}
			if result, err := r.Sandbox(work, executor.Request{Brief: brief, Timeout: briefTimeout}); err == nil && result.Text != "" {
				notes.Entered, briefs = append(slices.Clip(notes.Entered), folder), briefs+"\n\n"+strings.TrimSpace(result.Text)
			}
		}
	}
	notes.Briefed, notes.Tainted = notes.Briefed+len(briefs), notes.Tainted || briefs != ""
	return briefs
}

// foldersTo returns a path's root, which is the workspace or a mount, and each step from there.
func (r *run) foldersTo(target string) (folders []string) {
	for _, root := range append(r.mounts(), container.Mount{Path: container.WorkspacePath}) {
		if _, in := container.Inside(root.Path, target); in && root.Path != "" {
			for ; target != root.Path; target = path.Dir(target) {
				folders = append(folders, target)
			}
			folders = append(folders, root.Path)
			slices.Reverse(folders)
			break
		}
	}
	return folders
}
