package skills

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/chela-assistant/chela/internal/message"
)

const maxDescriptionBytes = 3 * 1024 // the format allows 1,024 characters

var fieldStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\w-]+) *[:：](.*)$`) })

// split reads the fields at the top of a SKILL.md. People write them as prose, with colons that
// YAML forbids, and only plain values matter here, so this is no YAML parser.
func split(text string) (fields map[string]string, body string, err error) {
	fields, text = map[string]string{}, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) // YAML ends a line at either
	first, rest, _ := strings.Cut(strings.TrimLeft(text, " \n"), "\n")
	if strings.TrimSpace(first) != "---" {
		return fields, strings.TrimSpace(text), nil
	}
	var key string
	lines, read := map[string][]string{}, 0
	for line := range strings.Lines(rest) {
		read += len(line)
		if line = strings.TrimRight(line, " \t\n"); line == "---" {
			for key := range lines {
				fields[key] = scalar(lines[key])
			}
			return fields, strings.TrimSpace(rest[read:]), nil
		} else if match := fieldStart().FindStringSubmatch(line); match != nil {
			key = strings.ToLower(match[1])
			lines[key] = []string{strings.TrimSpace(match[2])}
		} else if !strings.HasPrefix(line, "#") {
			lines[key] = append(lines[key], line)
		}
	}
	return nil, "", errors.New("the fields at its top do not end: add a line with ---")
}

// scalar joins a value's lines into one.
func scalar(lines []string) string {
	block := lines[0] != "" && strings.Trim(lines[0], "|>+-0123456789") == "" && strings.ContainsAny(lines[0], "|>")
	if block {
		lines = lines[1:]
	}
	value := strings.Join(strings.Fields(strings.Join(lines, " ")), " ")
	if block || len(value) < 2 || value[0] != value[len(value)-1] {
		return value
	} else if value[0] == '\'' {
		return strings.ReplaceAll(value[1:len(value)-1], "''", "'")
	} else if unquoted, err := strconv.Unquote(value); err == nil && value[0] == '"' {
		return strings.Join(strings.Fields(unquoted), " ")
	}
	return value
}

// parse makes a skill of a file. Its folder's name and its first paragraph stand in for missing fields.
func parse(text, fallback string) (s Skill, body string, err error) {
	fields, body, err := split(text)
	opening, _, _ := strings.Cut(body, "\n\n")
	s = Skill{
		Name:        Normal(cmp.Or(fields["name"], fallback)),
		Description: message.Clip(cmp.Or(fields["description"], strings.Join(strings.Fields(strings.TrimLeft(opening, "#")), " ")), maxDescriptionBytes),
		OnRequest:   strings.EqualFold(fields["disable-model-invocation"], "true"),
	}
	switch {
	case err != nil:
	case s.Name == "" || len(s.Name) > maxNameBytes:
		err = errors.New("its name must have 1 to 64 letters, digits and hyphens")
	case s.Description == "":
		err = errors.New("it is empty: give it a description and instructions")
	}
	return s, body, err
}
