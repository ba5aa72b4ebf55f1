package people

import (
	"slices"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

var places = store.Table[[]message.Chat]("places")

// Places returns the direct chat in which a person last spoke on each gateway, the latest first.
func Places(tx *store.Tx, name string) ([]message.Chat, error) {
	return places.Get(tx, store.Key(name))
}

// HasSpoken reports whether anyone ever spoke under a name, so that there is a conversation to inherit.
func HasSpoken(tx *store.Tx, name string) bool { return places.Count(tx, store.Key(name)) > 0 }

// Spoke notes where a person is.
func Spoke(tx *store.Tx, name string, chat message.Chat) error {
	known, err := Places(tx, name)
	if err != nil || len(known) > 0 && known[0] == chat {
		return err
	}
	return places.Put(tx, store.Key(name), slices.Insert(without(known, chat.Gateway), 0, chat))
}

// Left forgets where a person was on a gateway, or with none named on all of them.
func Left(tx *store.Tx, name, gateway string) error {
	known, err := Places(tx, name)
	if err != nil || len(known) == 0 {
		return err
	}
	return places.Put(tx, store.Key(name), without(known, gateway))
}

func without(chats []message.Chat, gateway string) []message.Chat {
	return slices.DeleteFunc(chats, func(chat message.Chat) bool { return gateway == "" || chat.Gateway == gateway })
}
