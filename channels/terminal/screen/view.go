package screen

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/router/markdown"
)

const (
	maxEchoRows   = 20
	maxGoalRows   = 3
	maxChoiceRows = 6
	spinner       = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
)

// show takes in what the daemon has sent.
func (c *chat) show(event terminal.Event) {
	room, _ := size()
	switch {
	case event.Interim:
		c.live, c.streamedFor = event, 0
	case event.Step:
		mark := styled(green, "✓ ")
		if event.Failed {
			mark = styled(red, "✗ ")
		}
		c.printed, c.stepping = append(c.printed, append(mark, oneLine(dim, event.Text)...).clip(room)), true
	case event.Said:
		c.echo("[you, on "+event.Via+"] ", event.Text)
	case event.Text != "":
		var rows []line
		if event.Via != "" {
			rows = append(rows, styled(dim, "[Chela, on "+event.Via+"]"))
		}
		var base style
		if event.Failed {
			base = red
		}
		rows = append(rows, render(event.Text, base, room)...)
		if event.Buttons != nil {
			rows = append(rows, styled(bold|green, c.buttons.Offer(event.Buttons)).wrap(room, nil, nil)...)
		}
		c.paragraph(rows)
	}
}

func oneLine(look style, source string) line {
	return styled(look, strings.Join(strings.Fields(markdown.Parse(source).Content), " "))
}

func (c *chat) paragraph(rows []line) {
	if c.stepping {
		c.printed, c.stepping = append(c.printed, nil), false
	}
	c.printed = append(append(c.printed, rows...), nil)
}

func (c *chat) note(text line) {
	room, _ := size()
	c.paragraph(text.wrap(room, nil, nil))
}

// echo prints the start of what the person said.
func (c *chat) echo(label, text string) {
	room, _ := size()
	rows := append(styled(bold|cyan, label), styled(bold, strings.TrimRight(text, "\n"))...).wrap(room, nil, styled(0, "  "))
	if more := len(rows) - maxEchoRows; more > 1 {
		rows = append(rows[:maxEchoRows], styled(dim, fmt.Sprintf("  … and %d more lines", more)))
	}
	c.paragraph(rows)
}

// refresh draws the end of the answer so far, the state of the work, the input, and what it may become.
func (c *chat) refresh() {
	room, height := size()
	input, cursor := c.input.layout(styled(bold|cyan, "> "), room, height/2)
	input = append(input, c.hints(room)...)
	input = input[:min(len(input), height-1)]

	if c.streamedFor != room {
		c.streamed, c.streamedFor = nil, room
		if c.live.Text != "" {
			for _, row := range append(render(c.live.Text, 0, room), nil) {
				c.streamed = append(c.streamed, row.clip(room))
			}
		}
	}
	above := slices.Concat(c.streamed, c.state(room))
	if c.stepping {
		above = slices.Insert(above, 0, nil)
	}
	above = above[max(len(above)+len(input)+1-height, 0):]
	cursor.row += len(above)
	c.draw(c.printed, append(above, input...), cursor)
	c.printed = nil
}

func (c *chat) state(room int) (rows []line) {
	for i, goal := range c.live.Goals {
		if i == maxGoalRows {
			rows = append(rows, styled(dim, fmt.Sprintf("  and %d more: /goal list", len(c.live.Goals)-i)).clip(room))
			break
		}
		rows = append(rows, oneLine(dim, goal).wrap(room, styled(cyan, "◎ "), styled(0, "  "))...)
	}
	if !c.working() {
		c.since = time.Time{}
	} else if c.since.IsZero() {
		c.since = time.Now()
	}
	if c.live.Away {
		return styled(red, "The daemon has stopped; waiting for it. Ctrl-D and `chela` start it again.").wrap(room, nil, nil)
	} else if took := time.Since(c.since); !c.since.IsZero() {
		frames := []rune(spinner)
		words := fmt.Sprintf("%c Working, %v. Ctrl-C stops; Ctrl-D leaves it running.", frames[int(took/spinEvery)%len(frames)], took.Truncate(time.Second))
		rows = append(rows, styled(dim, words).clip(room))
	}
	return rows
}

func (c *chat) hints(room int) (rows []line) {
	if c.hint != "" {
		return styled(dim, c.hint).wrap(room, nil, nil)
	} else if c.input.cursor > shownAround {
		return nil
	}
	_, all := choices(string(c.input.text[:c.input.cursor]), c.skills)
	if len(all) > 0 && (len(all) > maxChoiceRows || all[0].summary == "") {
		var words line
		for _, choice := range all {
			words = append(words, styled(dim, choice.word+" ")...)
		}
		rows = words.wrap(room, styled(0, "  "), styled(0, "  "))
		return rows[:min(len(rows), maxChoiceRows)]
	}
	for _, choice := range all {
		rows = append(rows, append(styled(cyan, fmt.Sprintf("  %-12s ", choice.word)), styled(dim, choice.summary)...).clip(room))
	}
	return rows
}
