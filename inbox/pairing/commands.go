package pairing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	linkFor   = 15 * time.Minute
	inviteFor = 24 * time.Hour
)

// Commands are those that make codes and manage people.
type Commands struct {
	People *people.Directory
	// Ways says, a line for each gateway, how to bring a code there.
	Ways func(code string) []string
	// Dismissed interrupts the work of a person who was removed, or lost an account.
	Dismissed func(name string)
}

// Link is /pair and /link.
func (c Commands) Link(tx *store.Tx, call command.Call) (message.Answer, error) {
	if call.Args != "" {
		return message.Failure("This account is yours already. Send /link alone to get a code, and send that from the account to join."), nil
	}
	name := call.Person.Name
	return c.offer(tx, grant{Name: name, By: name, Expires: time.Now().Add(linkFor)},
		fmt.Sprintf("Send this code to the bot in a direct chat, within 15 minutes. Whoever sends it first becomes %s (%s):", name, call.Person.Role))
}

// Invite is /invite [NAME] [member|collaborator] [again].
func (c Commands) Invite(tx *store.Tx, call command.Call) (message.Answer, error) {
	g := grant{By: call.Person.Name, Expires: time.Now().Add(inviteFor)}
	again := false
	for word := range strings.FieldsSeq(folded(call.Args)) {
		switch strings.ToLower(word) {
		case string(people.Member), "成员":
			g.Role = people.Member
		case string(people.Collaborator), "协作者":
			g.Role = people.Collaborator
		case string(people.Owner):
			return message.Failure("There is one owner. To add an account of your own, use /pair."), nil
		case "again":
			again = true
		case "as", "--role":
		default:
			g.Name = strings.TrimSpace(g.Name + " " + strings.TrimPrefix(word, "@"))
		}
	}
	hint := ""
	if g.Role == "" {
		g.Role, hint = people.Collaborator, " (the default; /invite NAME member gives an assistant with tools)"
	}
	all, err := c.People.All(tx)
	switch {
	case err != nil:
		return message.Answer{}, err
	case g.Name != "" && !people.ValidName(g.Name):
		return message.Failure("A name has " + people.NameRule + ". Write /invite NAME member, or /invite NAME collaborator."), nil
	case taken(all, g.Name):
		return message.Failure(g.Name + " is here already, and can add an account with /link. For somebody else, choose another name."), nil
	case people.HasSpoken(tx, g.Name) && !again:
		return message.Failure(fmt.Sprintf("The conversation and files of an earlier %s are still kept. For somebody else, choose another name. "+
			"To give them back: /invite %[1]s %s again", g.Name, g.Role)), nil
	}
	ended := ""
	expected, err := Invited(tx)
	if err == nil && g.Name != "" && !slices.ContainsFunc(expected, func(p people.Person) bool { return p.Name == g.Name }) {
		ended, err = unshare(tx, g.Name)
	}
	if err != nil {
		return message.Answer{}, err
	}
	return c.offer(tx, g, strings.TrimSpace(fmt.Sprintf("%s Pass this code to %s, to send to the bot in a direct chat within 24 hours. Whoever sends it first becomes a %s%s:",
		ended, cmp.Or(g.Name, "the person"), g.Role, hint)))
}

func (c Commands) offer(tx *store.Tx, g grant, explanation string) (message.Answer, error) {
	if len(c.Ways("")) == 0 {
		return message.Failure("There is no gateway to pair with. Add [telegram], [slack] or [discord] to config.toml."), nil
	}
	code, err := issue(tx, g)
	if errors.Is(err, errTooMany) {
		return message.Failure(err.Error() + "."), nil
	} else if err != nil {
		return message.Answer{}, err
	}
	ways := c.Ways(code)
	return command.Answer(fmt.Sprintf("%s\n\n    %s\n\n%s", explanation, code, strings.Join(ways, "\n")),
		map[string]any{"code": code, "expires": g.Expires.Truncate(time.Second), "ways": ways})
}

// WhoAmI names the sender.
func (c Commands) WhoAmI(tx *store.Tx, call command.Call) (message.Answer, error) {
	all, err := c.People.All(tx)
	if err != nil {
		return message.Answer{}, err
	}
	person := named(all, call.Person.Name)
	return command.Answer(fmt.Sprintf("You are %s (%s), writing from %s. Your ids: %s.", person.Name, person.Role, call.Message.Chat.Gateway, ids(person)), person)
}

// List is /people, and /people remove.
func (c Commands) List(tx *store.Tx, call command.Call) (message.Answer, error) {
	all, err := c.People.All(tx)
	if err != nil {
		return message.Answer{}, err
	}
	verb, whom := command.Cut(folded(call.Args))
	if verb == "remove" && whom != "" {
		return c.remove(tx, all, whom)
	} else if verb != "" && verb != "list" {
		return message.Failure("Use /people to list everyone, and /people remove with a name or one id."), nil
	}
	var lines []string
	for _, person := range all {
		lines = append(lines, fmt.Sprintf("- %s (%s): %s", person.Name, person.Role, ids(person)))
	}
	return command.Answer(strings.Join(lines, "\n"), all)
}

func (c Commands) remove(tx *store.Tx, all []people.Person, whom string) (message.Answer, error) {
	person, id := named(all, whom), ""
	for _, holder := range all {
		if i := slices.IndexFunc(holder.IDs, func(id string) bool { return strings.EqualFold(id, whom) }); i >= 0 {
			person, id = holder, holder.IDs[i]
		}
	}
	target := cmp.Or(id, person.Name)
	if id == "" && person.Role == people.Owner {
		return message.Failure("The owner cannot be removed. To remove one account, give its id."), nil
	} else if c.People.Configured(target) {
		return message.Failure(target + " is in config.toml: remove it there."), nil
	}
	// Codes go too: the account that is removed may have made one.
	revoked, name := 0, person.Name
	err := revoke(tx, func(g grant) bool {
		theirs := strings.EqualFold(g.Name, cmp.Or(person.Name, whom)) || g.By == person.Name
		if theirs {
			revoked, name = revoked+1, cmp.Or(name, g.Name)
		}
		return theirs
	})
	text := "Withdrew the invitation of " + whom + "."
	switch {
	case id != "":
		gateway, _, _ := strings.Cut(id, ":")
		err, text = errors.Join(err, people.Unpair(tx, id), people.Left(tx, person.Name, gateway)), "Removed "+id+" from "+person.Name+"."
	case person.Known():
		err, text = errors.Join(err, people.Dismiss(tx, person.Name), people.Left(tx, person.Name, "")), "Removed "+person.Name+". Their conversation and files are kept."
	case revoked == 0:
		return message.Failure(fmt.Sprintf("Nobody has the name or id %.80q. /people lists them.", whom)), err
	}
	if id == "" {
		ended, failure := unshare(tx, name)
		text, err = text+ended, errors.Join(err, failure)
	}
	if err != nil {
		return message.Answer{}, err
	}
	tx.OnCommit(func() { c.Dismissed(person.Name) })
	return command.Answer(text, map[string]string{"removed": cmp.Or(target, whom)})
}

func named(all []people.Person, name string) people.Person {
	if i := slices.IndexFunc(all, func(person people.Person) bool { return strings.EqualFold(folded(person.Name), name) }); i >= 0 {
		return all[i]
	}
	return people.Person{}
}

func ids(person people.Person) string { return cmp.Or(strings.Join(person.IDs, ", "), "none") }
