package openclaw

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/message"
)

const (
	maxSkills     = 1000
	maxSkillDepth = 3 // of the folders that group skills
	maxEntries    = 1000
)

func (h *Home) readWorkspace() {
	h.workspace = h.path(cmp.Or(h.agent.text("workspace"), "workspace"))
	entries, err := os.ReadDir(h.workspace)
	if err != nil {
		h.Leave("the workspace", err.Error()+"; put it there, and import again")
		return
	}
	text := func(name string) string { return h.text(h.workspace, name) }
	h.Files["SOUL.md"] = paragraphs(h.identity(text("IDENTITY.md")), text("SOUL.md"))
	h.Files["AGENTS.md"] = paragraphs(text("AGENTS.md"), text("TOOLS.md"))
	h.Files["HEARTBEAT.md"] = text("HEARTBEAT.md")
	h.readProfile(text("USER.md"))

	var rest []string
	for _, entry := range entries {
		switch name := entry.Name(); name {
		case "MEMORY.md", "memory.md", "memory":
			h.Notes = append(h.Notes, filepath.Join(h.workspace, name))
		case "SOUL.md", "IDENTITY.md", "AGENTS.md", "TOOLS.md", "HEARTBEAT.md", "USER.md", "BOOTSTRAP.md", "skills":
		default:
			if !strings.HasPrefix(name, ".") {
				rest = append(rest, name)
			}
		}
	}
	if rest != nil {
		h.Leave(message.Clip(strings.Join(rest, ", "), 200)+" in "+h.workspace, "copy what you need, or list the folder under [[mounts]]")
	}
}

func paragraphs(texts ...string) string { return strings.TrimSpace(strings.Join(texts, "\n\n")) }

// identity keeps the fields that are filled in. The rest of the form would have the model fill it in again.
func (h *Home) identity(form string) string {
	var fields []string
	for _, entry := range entries(form) {
		if !strings.HasPrefix(entry, "Avatar:") {
			fields = append(fields, "- "+entry)
		}
	}
	for _, label := range []string{"Name", "Theme", "Emoji"} {
		if value := h.agent.text("identity." + strings.ToLower(label)); value != "" && !strings.Contains(strings.Join(fields, ""), "- "+label+":") {
			fields = append(fields, "- "+label+": "+value)
		}
	}
	return strings.Join(fields, "\n")
}

// readProfile makes rules of the directives, because OpenClaw has them in every prompt too.
func (h *Home) readProfile(page string) {
	directive := regexp.MustCompile(`^(?i:always|never|prefers?|avoid|do not|don't)\b|^(总是|始终|永远|不要|请|优先|避免)`)
	for i, entry := range entries(page) {
		switch {
		case i == maxEntries:
			h.Leave("USER.md after its first 1000 entries", "`chela memory import FILE` takes it as a note")
			return
		case directive.MatchString(entry):
			h.Directives = append(h.Directives, entry)
		default:
			h.Facts = append(h.Facts, entry)
		}
	}
}

// entries returns a page's items and lines, without those that are superseded, blank or the form's own words.
func entries(page string) (all []string) {
	page = regexp.MustCompile("(?s)<!--[^>]*status: superseded[^>]*-->\\s*[^\n]*(\n[ \t]+[^\n]*)*|<!--.*?-->|```.*?```|\\A---\n.*?\n---").ReplaceAllString(page, "")
	page = regexp.MustCompile(`\n[ \t]+([-*+] )?`).ReplaceAllString(page, " ")
	marks := regexp.MustCompile(`^([-*+•]|\d+[.)])\s+|\*\*|[_*]\(.*\)[_*]`)
	form := regexp.MustCompile(`^(#|[-_*\s]*$|_.*_$|\[.*\]\(/.*\)$)|[:：]$|^(` + formWords + `)`)
	for line := range strings.Lines(page) {
		if line = strings.Join(strings.Fields(marks.ReplaceAllString(line, "")), " "); !form.MatchString(line) && !slices.Contains(all, line) {
			if all = append(all, line); len(all) > maxEntries {
				break
			}
		}
	}
	return all
}

// formWords are how the lines start by which OpenClaw's blank USER.md and IDENTITY.md explain themselves.
const formWords = `Store stable user|Begin each directive|Record the observation|When a preference changes|Keep stable communication|Save this file at|` +
	`Replace the example|Prefer \.\.\.|The more you know|This isn't just metadata|For avatars|Fields are parsed|The form above|.Theme., .Creature`

func (h *Home) readSkills(user string) {
	dirs := []string{filepath.Join(h.workspace, "skills"), filepath.Join(h.workspace, ".agents/skills")}
	if filepath.Dir(h.Dir) == filepath.Clean(user) { // a home elsewhere may be somebody else's
		dirs = append(dirs, filepath.Join(user, ".agents/skills"))
	}
	dirs = append(dirs, filepath.Join(h.Dir, "skills"), filepath.Join(h.agentDir(), "workshop-skills"))
	for _, dir := range h.config.list("skills.load.extraDirs") {
		dirs = append(dirs, h.path(asText(dir)))
	}
	for _, dir := range dirs {
		h.findSkills(dir, maxSkillDepth)
	}
	if len(h.Skills) > maxSkills {
		h.Skills = h.Skills[:maxSkills]
		h.Leave("the skills after the first 1000", "copy them by hand")
	}
}

func (h *Home) findSkills(dir string, depth int) {
	entries, _ := os.ReadDir(dir) // most do not exist
	for _, entry := range entries {
		switch name, folder := entry.Name(), filepath.Join(dir, entry.Name()); {
		case strings.HasPrefix(name, ".") || name == "node_modules" || len(h.Skills) > maxSkills:
		case existing(folder, "SKILL.md") == "":
			if depth > 1 {
				h.findSkills(folder, depth-1)
			}
		case asNode(h.config.at("skills.entries")[name]).off():
			h.Leave("the skill "+name, "it is turned off")
		case !slices.ContainsFunc(h.Skills, func(first string) bool { return filepath.Base(first) == name }):
			h.Skills = append(h.Skills, folder)
		}
	}
}

func (h *Home) agentDir() string {
	return h.path(cmp.Or(h.agent.text("agentDir"), filepath.Join("agents", h.agentID, "agent")))
}
