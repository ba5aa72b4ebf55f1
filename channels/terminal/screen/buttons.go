package screen

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/message"
)

// Buttons are pressed by their number, which no later button takes over.
type Buttons struct {
	numbered int
	commands map[string]string
}

// Offer numbers some buttons, and returns the line that shows them.
func (b *Buttons) Offer(buttons []message.Button) (shown string) {
	if b.commands == nil {
		b.commands = map[string]string{}
	}
	for _, button := range buttons {
		b.numbered++
		b.commands[strconv.Itoa(b.numbered)] = button.Command
		shown += fmt.Sprintf("[%d] %s  ", b.numbered, button.Label)
	}
	return shown + "(type its number)"
}

// Press returns the command that typed stands for, or else typed.
func (b *Buttons) Press(typed string) string {
	number := width.Fold.String(strings.TrimSpace(typed))
	if command, offered := b.commands[number]; offered {
		delete(b.commands, number)
		return command
	}
	clear(b.commands) // a later number is the person's own word
	return typed
}
