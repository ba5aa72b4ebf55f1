package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chela-assistant/chela/agent/parcel"
	"github.com/chela-assistant/chela/agent/skills"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

// invoked returns the instructions of the skill that a person's message starts with, as /name.
func (r *run) invoked(m message.Message) string {
	word, arguments := command.Cut(strings.TrimSpace(m.Text))
	name, slashed := strings.CutPrefix(word, "/")
	if !slashed || strings.Contains(name, "/") || m.From != "" || r.guest() {
		return ""
	}
	name, _, _ = strings.Cut(name, "@")
	s, ok := r.Skills.Find(r.place, name)
	if !ok {
		return ""
	}
	r.riding = append(r.riding, func(tx *store.Tx) error { return skills.Used(tx, r.place, s.Name) })
	return "\n\n" + r.scrub(r.Skills.Body(s, arguments))
}

// extensionCommand is /skills and /plugins. It is a run because it copies and fetches.
func (r *run) extensionCommand(ctx, work context.Context) error {
	r.turn.Take(work, r.turn.First)
	answer, err := command.Explained(r.extend(work, r.turn.First))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		answer = message.Failure("Not done: " + err.Error() + ".")
	}
	return r.answer(ctx, answer)
}

func (r *run) extend(work context.Context, m message.Message) (message.Answer, error) {
	_, args := command.Parse(m.Text)
	verb, rest := command.Cut(args)
	flags, name, err := command.Flags(rest, map[string]command.Flag{"ref": command.Word, "path": command.Word, "yes": nil})
	owner := r.owners()
	kind, remove := r.Skills.Kind(), func(name string) error { return r.Skills.Remove(r.place, name, owner) }
	list := func(tx *store.Tx) (message.Answer, error) { return r.Skills.List(tx, r.place) }
	if m.Command == "plugins" {
		kind, remove, list = r.Plugins.Kind(), r.Plugins.Remove, func(*store.Tx) (message.Answer, error) { return r.Plugins.List() }
	}
	switch {
	case err != nil:
		return message.Answer{}, err
	case !owner && (m.Command == "plugins" || verb == "install" || verb == "confirm"):
		return message.Answer{}, message.Unfit("everyone has these, so that is for the owner, in a direct chat")
	case verb == "" || verb == "list":
		return store.Read(r.DB, list)
	case verb == "remove" && name != "":
		answer, _ := command.Answer("Removed.", map[string]string{"removed": name})
		return answer, remove(name)
	case verb == "install" && name != "":
		source := parcel.Source{Address: name, Ref: flags["ref"], Path: flags["path"]}
		if !parcel.IsGit(name) {
			if source.Address, err = hostFolder(m, name); err != nil {
				return message.Answer{}, err
			}
		}
		offer, err := kind.Stage(work, r.Home.Scratch(), source)
		if err != nil {
			return message.Answer{}, err
		}
		shown := "From " + message.Code(offer.Origin) + ":\n\n" + offer.Words + "\n\n"
		if flags["yes"] != "" {
			return r.install(kind, offer.Token, shown)
		}
		answer, err := command.Answer(shown+"Nothing is installed yet. Chela will follow what these say, so take only what you trust.", offer)
		answer.Buttons = []message.Button{{Label: "Install", Command: "/" + m.Command + " confirm " + offer.Token}}
		return answer, err
	case verb == "confirm":
		return r.install(kind, name, "")
	}
	return message.Answer{}, message.Unfit("/" + m.Command + " takes list, install FOLDER, install GIT-ADDRESS or remove NAME")
}

func (r *run) install(kind parcel.Kind, token, shown string) (message.Answer, error) {
	names, err := kind.Install(r.Home.Scratch(), token)
	answer, failure := command.Answer(fmt.Sprintf("%sInstalled: %s.", shown, strings.Join(names, ", ")), map[string]any{"installed": names})
	return answer, cmp.Or(err, failure)
}

// hostFolder returns the folder of this machine that the owner means.
func hostFolder(m message.Message, dir string) (string, error) {
	dir = strings.Trim(dir, `"'“”`)
	if rest, atHome := strings.CutPrefix(dir+"/", "~/"); atHome {
		home, _ := os.UserHomeDir()
		dir = filepath.Join(home, rest)
	} else if dir != "" && !filepath.IsAbs(dir) {
		dir = filepath.Join(m.Folder, dir)
	}
	if !filepath.IsAbs(dir) {
		return "", message.Unfit("give a folder, starting with / or ~/")
	}
	return filepath.Clean(dir), nil
}
