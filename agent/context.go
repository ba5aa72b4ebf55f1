package agent

import (
	"fmt"
	"strings"

	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
)

var reasons = map[string]string{
	role:         "who Chela is, and to whom",
	persona:      "SOUL.md in the workspace",
	environment:  "the sandbox, and what it may read and write",
	instructions: "AGENTS.md or CLAUDE.md in the workspace",
	skillList:    "their descriptions; a body is loaded when it is needed",
	shared:       "by the owner",
	habits:       "boundaries and preferences from PROFILE.md",
	pinned:       "RULES.md, never summarised",
}

type contextPart struct {
	Name   string `json:"name"`
	Bytes  int    `json:"bytes"`
	Tokens int    `json:"tokens"` // estimated
	Reason string `json:"reason"`
}

// ContextCommand is /context.
func (a *Agent) ContextCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	c, err := a.conversationOf(tx, call.Person, call.Message)
	if err != nil {
		return message.Answer{}, err
	}
	sections, err := c.sections(tx)
	if err != nil {
		return message.Failure("The prompt cannot be written: " + err.Error() + "."), nil
	}
	c.session.SetPrompt(journal.Prompt{Written: sections, Folder: c.session.Prompt().Folder}) // for its size; it is not saved

	parts, total := []contextPart{}, 0
	tokens := func(bytes int) int { return int(float64(bytes) * max(c.session.Notes.Density, 1) / bytesPerToken) }
	add := func(name string, bytes int, reason string) {
		if bytes > 0 {
			parts, total = append(parts, contextPart{name, bytes, tokens(bytes), reason}), total+tokens(bytes)
		}
	}
	for _, section := range sections {
		add(section.Name, len(section.Text), reasons[section.Name])
	}
	add("tools", len(c.tools.Definitions), "the everyday ones; the rest are looked up")
	summary, sizes := c.session.Sizes()
	briefed := min(c.session.Notes.Briefed, sizes[model.Tool]) // most of it came with tool output
	add("folders", len(c.session.Prompt().Folder)+briefed, "instructions and git state, from entering "+strings.Join(c.session.Notes.Entered, ", "))
	add("summary", summary, "stands for what was compacted")
	add("messages", sizes[model.User], "what was said to Chela since, with any pictures")
	add("answers", sizes[model.Assistant], "Chela's answers and tool calls")
	add("tool output", sizes[model.Tool]-briefed, "cut first when room is short")

	room := tokens(max(c.budget()-c.session.Size(), 0))
	lines := []string{fmt.Sprintf("About %s of %s's %s tokens are in use. Compaction comes after %s more.",
		spending.Number(total), c.modelName, spending.Number(c.window), spending.Number(room)), ""}
	for _, part := range parts {
		lines = append(lines, fmt.Sprintf("- %s: %s (%s)", part.Name, spending.Number(part.Tokens), part.Reason))
	}
	if routed := c.session.Notes.Routed; routed != nil {
		lines = append(lines, "", "For your last message: "+strings.Join(routed, "\n- "))
	}
	if folder := c.session.Notes.Folder; folder != "" {
		lines = append(lines, "", "Tools start in "+folder+".")
	}
	return command.Answer(strings.Join(lines, "\n"), map[string]any{"model": c.modelName, "window": c.window, "tokens": total, "until_compaction": room, "parts": parts, "routed": c.session.Notes.Routed})
}
