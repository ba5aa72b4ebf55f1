package config

import (
	"fmt"
	"os"
	"path/filepath"
)

// Home is the absolute path of the folder that holds everything Chela keeps.
type Home string

// FindHome returns $CHELA_HOME, or else ~/.chela.
func FindHome() (Home, error) {
	dir := os.Getenv("CHELA_HOME")
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w: set CHELA_HOME", err)
		}
		dir = filepath.Join(user, ".chela")
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

// Config is the path of config.toml.
func (h Home) Config() string { return h.join("config.toml") }

// Env is the path of the file of variables.
func (h Home) Env() string { return h.join(".env") }

// Database is the path of the bbolt file.
func (h Home) Database() string { return h.join("chela.db") }

// Socket is where the daemon listens for terminals.
func (h Home) Socket() string { return h.join("chela.sock") }

// Log is where a daemon logs that a client has started.
func (h Home) Log() string { return h.join("chela.log") }

// PID is the path of the file with the process id of the last such daemon.
func (h Home) PID() string { return h.join("chela.pid") }

// History is the path of what was typed in the chat.
func (h Home) History() string { return h.join("history") }

// Workspaces is the folder of everyone's workspaces.
func (h Home) Workspaces() string { return h.join("workspaces") }

// People is the folder of each person's Markdown files, which no sandbox can write.
func (h Home) People() string { return h.join("people") }

// Skills is the folder of the skills that everyone has.
func (h Home) Skills() string { return h.join("skills") }

// Plugins is the folder of installed plugins.
func (h Home) Plugins() string { return h.join("plugins") }

// Hooks is the folder for the scripts of config.toml's hooks.
func (h Home) Hooks() string { return h.join("hooks") }

// Checkpoints is the folder of what /undo needs.
func (h Home) Checkpoints() string { return h.join("checkpoints") }

// Outgoing is the folder of files that wait in the outbox.
func (h Home) Outgoing() string { return h.join("outgoing") }

// Scratch is the folder of what running sandboxes need. Nothing in it outlives the daemon.
func (h Home) Scratch() string { return h.join("run") }

func (h Home) join(name string) string { return filepath.Join(string(h), name) }
