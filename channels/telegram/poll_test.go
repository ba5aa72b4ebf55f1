package telegram

import (
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/telegramtest"
)

func polling(t *testing.T, test func(*telegramtest.Server, *Gateway, <-chan message.Message)) {
	synctest.Test(t, func(t *testing.T) {
		api, listener, stored := telegramtest.New(), make(testkit.Pipes), make(chan message.Message, 10)
		server := &http.Server{Handler: api}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		g, err := New(config.Telegram{Token: telegramtest.Token, APIURL: "http://127.0.0.1:1"},
			inbox.New(testkit.DB(t), people.NewDirectory([]people.Person{{Name: "ada", IDs: []string{"telegram:1"}}}), func(m message.Message) { stored <- m }))
		testkit.Must(t, err)
		g.http.Transport = &http.Transport{DialContext: listener.Dial}
		go g.Receive(t.Context())
		test(api, g, stored)
		synctest.Wait()
		g.http.Transport.(*http.Transport).CloseIdleConnections()
	})
}

func TestAHungPollIsReplaced(t *testing.T) {
	polling(t, func(api *telegramtest.Server, g *Gateway, stored <-chan message.Message) {
		var hung atomic.Bool
		synctest.Wait()
		api.SetFault(func(_ http.ResponseWriter, r *http.Request, _ telegramtest.Call, _ func()) bool {
			if !hung.Swap(true) {
				<-r.Context().Done()
			}
			return false
		})
		time.Sleep(pollSeconds*time.Second + time.Second)
		api.Say(1, "hello")
		start := time.Now()
		if m := <-stored; m.Text != "hello" || !hung.Load() || time.Since(start) > pollSeconds*time.Second+pollSlack {
			t.Errorf("got %+v after %v", m, time.Since(start))
		}
		synctest.Wait()
		if state, _ := g.Health(); state != "connected" {
			t.Errorf("it is %s", state)
		}
	})
}

func TestAfterAQuietWeekAnyUpdateIDIsTaken(t *testing.T) {
	polling(t, func(api *telegramtest.Server, _ *Gateway, stored <-chan message.Message) {
		api.Say(1, "before")
		<-stored
		time.Sleep(time.Minute)
		if polls := api.AwaitCalls(t.Context(), "getUpdates", 0); polls[len(polls)-1].Params["offset"] != "" {
			t.Errorf("a quiet poll sends %v", polls[len(polls)-1].Params)
		}
		api.RestartIDs(999)
		api.Post(1, telegramtest.Message{"caption": "after", "photo": []any{}, "entities": "of a kind that does not decode"})
		if m := <-stored; !m.ForModel() || m.Text[:5] != "after" {
			t.Errorf("got %+v", m)
		}
	})
}
