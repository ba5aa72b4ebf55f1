package agent

import (
	"cmp"
	"context"
	"log/slog"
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

// move follows a terminal into the folder that it was started in, if the sandbox has that. Work
// stays there, also from other gateways, until a terminal speaks from elsewhere.
func (r *run) move(work context.Context, m message.Message) (note string) {
	if m.Folder == "" {
		return ""
	}
	folder, longest := "", -1
	for _, mount := range append(r.mounts(), container.Mount{Host: r.workspace.Real(), Path: container.WorkspacePath}) {
		if relative, in := container.Inside(mount.Host, m.Folder); in && mount.Path != "" && len(mount.Host) > longest {
			folder, longest = path.Join(mount.Path, relative), len(mount.Host)
		}
	}
	if folder == container.WorkspacePath {
		folder = ""
	}
	if folder == r.session.Notes.Folder {
		return ""
	} else if r.session.Notes.Folder = folder; folder == "" {
		return "\n[Tools start in the workspace again]"
	}
	return "\n[The person is in " + folder + ". Tools now start there, and relative paths too]" + r.enter(work, ".")
}

// restate follows a compaction, which may have dropped what rode on messages: the prompt is written
// anew, and each folder is told of again when work next touches it.
func (r *run) restate() {
	if err := r.rewrite(); err != nil {
		slog.Warn("the system prompt stays as it was", "error", err)
	}
	r.session.Notes.Entered, r.barren = nil, map[string]bool{}
}

// enter returns what the model has yet to hear of the folders that lead to some paths.
func (r *run) enter(work context.Context, paths ...string) (briefs string) {
	notes, looked := &r.session.Notes, 0
	for _, named := range append([]string{"."}, paths...) {
		for _, folder := range r.foldersTo(executor.Resolve(cmp.Or(notes.Folder, container.WorkspacePath), named)) {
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
