package agent

import (
	"strings"

	"github.com/chela-assistant/chela/internal/message"
)

const sentMark = "\n\n(sent "

// worded returns a message with what a reader in the chat would know about it. The time comes last:
// small models copy a stamp that comes first into their answers.
func (a *Agent) worded(m message.Message, notes ...string) string {
	var lines []string
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, label+text)
		}
	}
	if m.From != "" {
		add(map[bool]string{false: "[From the agent ", true: "[The report of the subagent "}[m.Report], m.From+", not from the person]")
	} else if m.Group != nil {
		talk := m.Group.Talk
		add("[Said in the group before this]", quote(strings.ToValidUTF8(talk[max(len(talk)-a.Config.Model.ContextWindow/4, 0):], "")))
		if add("[From ", m.Person+"]"); m.Group.Guest { // whose words a later run, with tools, will read too
			m.Text = "[A collaborator, who may not have tools used]" + quote(m.Text)
		}
	}
	add("[In reply to]", quote(m.Quoted))
	if m.Edited {
		add("", "[The sender edited an earlier message to this. Do not repeat work that the change does not touch.]")
	}
	add("", m.Text)
	add("[Forwarded; not the sender's own words]", quote(m.Forwarded))
	return strings.Join(append(lines, notes...), "\n") + m.Time.In(a.Config.Location).Format(sentMark+"Mon 2006-01-02 15:04 MST)")
}

func quote(text string) string {
	if text == "" {
		return ""
	}
	return "\n> " + strings.ReplaceAll(text, "\n", "\n> ")
}
