package approvals

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

// A key is the workspace and the grant's words, which are compared as they are.
var grants = store.Table[Grant]("grants")

// Grant is something that a workspace's runs may always do.
type Grant struct {
	ID        uint64 `json:"id"`
	Workspace string `json:"workspace"`
	Person    string `json:"person"`
	Allows    string `json:"allows"`
}

func grantKey(workspace, allows string) []byte {
	return append(store.Key(workspace), store.Key(allows)...)
}

// Granted reports whether a workspace has a grant.
func Granted(tx *store.Tx, workspace, allows string) bool {
	g, _ := grants.Get(tx, grantKey(workspace, allows))
	return g.ID != 0 && g.Allows == allows
}

func grant(tx *store.Tx, workspace, person string, all []string) (err error) {
	for _, allows := range all {
		id, failure := grants.NextID(tx)
		err = errors.Join(err, failure, grants.Put(tx, grantKey(workspace, allows), Grant{id, workspace, person, allows}))
	}
	return err
}

// Grants is /grants and /grants revoke NUMBER. The owner also sees those of groups.
func Grants(tx *store.Tx, call command.Call) (message.Answer, error) {
	all, err := grants.List(tx, nil)
	if err != nil {
		return message.Answer{}, err
	}
	all = slices.DeleteFunc(all, func(g Grant) bool {
		return g.Person != call.Person.Name && (g.Workspace == g.Person || call.Person.Role != people.Owner)
	})
	slices.SortFunc(all, func(a, b Grant) int { return int(a.ID) - int(b.ID) })
	if verb, number := command.Cut(call.Args); verb != "" && verb != "list" {
		number, _ = command.Cut(number)
		id, _ := strconv.ParseUint(number, 10, 64)
		i := slices.IndexFunc(all, func(g Grant) bool { return g.ID == id })
		if i < 0 || verb != "revoke" && verb != "remove" {
			return message.Failure("Use /grants to list yours, and /grants revoke NUMBER to end one."), nil
		}
		g := all[i]
		answer, err := command.Answer("Revoked: "+message.Code(g.Allows), g)
		entry := audit.Entry{Who: call.Person.Name, Workspace: g.Workspace, Kind: audit.Approval, What: "grant " + number, Detail: g.Allows, Outcome: "revoked", Rule: "/grants"}
		return answer, errors.Join(err, grants.Delete(tx, grantKey(g.Workspace, g.Allows)), audit.Add(tx, entry))
	}
	if len(all) == 0 {
		return command.Answer(`You have allowed nothing "always".`, all)
	}
	var lines []string
	for _, g := range all {
		line := fmt.Sprintf("%d. %s", g.ID, message.Code(g.Allows))
		if g.Workspace != g.Person {
			line += " in " + g.Workspace
		}
		lines = append(lines, line)
	}
	return command.Answer(strings.Join(append(lines, "", "/grants revoke NUMBER ends one."), "\n"), all)
}
