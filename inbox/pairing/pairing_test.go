package pairing

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
)

type desk struct {
	Commands
	t  *testing.T
	tx *store.Tx
}

// atDesk runs a test in one transaction, on a virtual clock.
func atDesk(t *testing.T, test func(desk)) {
	synctest.Test(t, func(t *testing.T) {
		directory := people.NewDirectory([]people.Person{{Name: "ada", Role: people.Owner, IDs: []string{"test:ada"}}})
		testkit.Must(t, testkit.DB(t).Update(func(tx *store.Tx) error {
			test(desk{Commands{directory, func(string) []string { return []string{"a way"} }, func(string) {}}, t, tx})
			return nil
		}))
	})
}

func (d desk) run(handler command.Handler, args string) (answer message.Answer, code string) {
	answer, err := handler(d.tx, command.Call{Person: d.People.Owner(), Args: args})
	testkit.Must(d.t, err)
	var made struct{ Code string }
	_ = json.Unmarshal(answer.Data, &made)
	return answer, made.Code
}

// knock checks whom a message makes of its sender.
func (d desk) knock(id, text, want string) Outcome {
	d.t.Helper()
	outcome, err := Receive(d.tx, d.People, Knock{ID: "test:" + id, Name: id, Text: text, Sent: time.Now()})
	if got := strings.TrimSpace(outcome.Person.Name + " " + string(outcome.Person.Role)); err != nil || got != want {
		d.t.Errorf("%q made %q of %s, not %q (%v)", text, got, id, want, err)
	}
	return outcome
}

func TestACodeWorksOnceHoweverItIsTypedUntilItExpires(t *testing.T) {
	atDesk(t, func(d desk) {
		for i, typed := range []func(string) string{
			strings.ToLower, width.Widen.String, strings.NewReplacer("-", " ", "0", "O", "1", "l").Replace,
			func(code string) string { return "配对码：" + code + "，谢谢" },
			func(code string) string { return "/link@bot `" + code + "`。\r\n" },
		} {
			_, code := d.run(d.Link, "")
			d.knock(fmt.Sprint(i), typed(code), "ada owner")
			d.knock(fmt.Sprint("second", i), code, "")
		}
		_, code := d.run(d.Link, "")
		time.Sleep(linkFor + time.Second)
		d.knock("late", code, "")
	})
}

func TestGuessingIsLimitedAndLocksOutNobodyElse(t *testing.T) {
	atDesk(t, func(d desk) {
		_, first := d.run(d.Invite, "one")
		_, second := d.run(d.Invite, "two")
		for range maxGuesses {
			d.knock("guesser", "AAAA-AAAA-AAAA", "")
		}
		d.knock("guesser", first, "")
		d.knock("other", second, "two collaborator")
		time.Sleep(guessWindow + time.Second)
		d.knock("guesser", first, "one collaborator")
	})
}

func TestStrangersGetOneNoticeAndBoundedRoom(t *testing.T) {
	atDesk(t, func(d desk) {
		notices := 0
		for i := range 2 * (maxStrangers + 500) {
			if d.knock(fmt.Sprint(i/2), "AAAA-AAAA-AAAA"[i%2:], "").Notice != "" {
				notices++
			}
		}
		if kept := strangers.Count(d.tx, nil); notices != maxStrangers || kept != maxStrangers+1 {
			t.Errorf("%d notices, %d records", notices, kept)
		}
	})
}

func TestAnInvitationGivesNobodyElsesName(t *testing.T) {
	atDesk(t, func(d desk) {
		testkit.Must(t, people.Spoke(d.tx, "gone", message.Chat{Gateway: "test"}))
		for id, want := range map[string]string{"ADA": "ADA-2", "gone": "gone-2", "owner": "owner-2", "../x": "member", "小明": "小明"} {
			_, code := d.run(d.Invite, "Member")
			d.knock(id, code, want+" member")
		}
		_, code := d.run(d.Invite, "gone again")
		d.knock("back", code, "gone collaborator")
		for args, want := range map[string]string{"Ada": "here already", "a/b": "A name has", "x owner": "one owner"} {
			if answer, _ := d.run(d.Invite, args); !answer.Failed || !strings.Contains(answer.Text, want) {
				t.Errorf("%s: %+v", args, answer)
			}
		}
	})
}

func TestRemovingAnAccountEndsItsCodes(t *testing.T) {
	atDesk(t, func(d desk) {
		_, code := d.run(d.Link, "")
		d.knock("thief", code, "ada owner")
		_, spare := d.run(d.Link, "")
		for _, test := range [][2]string{{"test:thief", "Removed"}, {"ada", "cannot be removed"}, {"test:ada", "config.toml"}, {"test:thief", "Nobody"}} {
			if answer, _ := d.run(d.List, "remove "+test[0]); !strings.Contains(answer.Text, test[1]) {
				t.Errorf("%s: %s", test[0], answer.Text)
			}
		}
		d.knock("thief", spare, "")
	})
}

func FuzzRead(f *testing.F) {
	f.Add("/start ａbcd-efgh-jkOl")
	f.Fuzz(func(t *testing.T, text string) {
		if code := read(text); code != "" && (len(code) != codeLength || read(code) != code) {
			t.Errorf("read %q", code)
		}
	})
}

func TestTheNextHolderOfANameInheritsNoShares(t *testing.T) {
	atDesk(t, func(d desk) {
		share := func(name string) { testkit.Must(t, Shares.Write(d.tx, store.Key(name, 1), []byte("{}"))) }
		holds := func(name string, want bool) {
			t.Helper()
			if Shares.Has(d.tx, store.Key(name)) != want {
				t.Errorf("something is shared with %s: %v", name, !want)
			}
		}
		for _, name := range []string{"a", "kim", "lin"} {
			d.run(d.Invite, name)
			share(name)
		}
		d.run(d.Invite, "lin")
		holds("lin", true)
		time.Sleep(inviteFor + time.Second)
		d.run(d.Invite, "lin")
		holds("lin", false)
		_, code := d.run(d.Invite, "")
		d.knock("kim", code, "kim collaborator")
		holds("kim", false)
		holds("a", true)
	})
}
