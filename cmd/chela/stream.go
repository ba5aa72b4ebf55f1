package main

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/internal/backup"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

// What the socket's stream can be asked for. It writes nothing to the database, so it works on a full disk too.
const (
	statusScope = "status"
	checkScope  = "check"
	snapshotOf  = "snapshot " // and a file's name, for a copy of the database
	ownSessions = "sessions"
	allSessions = "sessions --all"
	auditLog    = "audit"
)

// stream is the daemon's side of terminal.Fetch.
func stream(s *status, owner people.Person) terminal.Stream {
	return func(scope string, emit func(json.RawMessage) error) error {
		switch name, isSnapshot := strings.CutPrefix(scope, snapshotOf); {
		case isSnapshot:
			return backup.Fill(s.home, s.db, name)
		case scope == checkScope:
			return s.db.Check()
		case scope == statusScope:
			whole, err := store.Read(s.db, s.installation)
			encoded, _ := json.Marshal(whole) // plain data
			return errors.Join(err, emit(encoded))
		}
		return exportRecords(s.db, owner, scope, emit)
	}
}
