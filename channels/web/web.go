// Package web is the gateway for the owner's browser, and its page. Until /web asks, it listens on
// nothing and keeps nothing. What the page says passes the inbox and comes back through the router;
// what it shows is a command's data, read in a transaction that cannot write.
package web

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

// Name is the gateway's name in chats.
const Name = "web"

const (
	maxConnections = 64
	maxHeaderBytes = 64 << 10 // other programs' cookies for this host come too
	ioTimeout      = 30 * time.Second
)

// Server is the daemon's side. All browsers share one chat, in which they speak as Owner.
type Server struct {
	Life     context.Context
	DB       *store.DB
	Inbox    *inbox.Inbox
	Owner    string
	Settings config.Web
	// View answers a command without changing anything.
	View func(line string) (message.Answer, error)
	// Recent tells of a lane's conversation, the newest first, until heard returns false.
	Recent func(tx *store.Tx, lane message.Lane, heard func(text string, theirs bool, at time.Time) bool) error

	site atomic.Pointer[site] // nil until asked
}

// site is all that lasts from /web to /web off.
type site struct {
	server atomic.Pointer[Server] // TakeOver replaces it
	saying sync.RWMutex           // and waits for the messages that are on their way into the earlier inbox

	origins         []string // the one on loopback first
	links, sessions tokens
	chat            chat
	close           func()
}

// Links are the data of /web. Both hold the same token.
type Links struct {
	URL     string    `json:"url"`
	Proxied string    `json:"proxied_url,omitempty"`
	Expires time.Time `json:"expires"`
}

// Command is /web.
func (s *Server) Command(tx *store.Tx, call command.Call) (message.Answer, error) {
	switch verb, _ := command.Cut(call.Args); {
	case !tx.Writable() || verb != "" && verb != "link" && verb != "off":
		return message.Failure("Send /web for a link, or /web off to close the page."), nil
	case verb == "off":
		tx.OnCommit(s.Close)
		return command.Answer("The page is closed, and every browser is signed out.", map[string]bool{"listening": false})
	}
	open, err := s.open(tx)
	if err != nil {
		return message.Failure(fmt.Sprintf("The page did not open (%v). If its port is taken, set another web.port in config.toml.", err)), nil
	}
	// A fragment reaches no proxy's log, and no program that previews the link.
	tail := "/#sign-in/" + open.links.issue(linkLasts)
	links := Links{URL: open.origins[0] + tail, Expires: time.Now().Add(linkLasts)}
	if s.Settings.URL != "" {
		links.Proxied = s.Settings.URL + tail
	}
	return command.Answer(fmt.Sprintf("This signs in one browser, within %.0f minutes:\n\n%s", linkLasts.Minutes(), strings.TrimSpace(links.Proxied+"\n"+links.URL)), links)
}

// Close stops listening, and so signs every browser out.
func (s *Server) Close() {
	if open := s.site.Swap(nil); open != nil {
		open.close()
	}
}

// TakeOver keeps the page of the server before a reload, unless its address or its owner has changed.
// It must come before the inbox is read for work that is left.
func (s *Server) TakeOver(earlier *Server) {
	if earlier == nil {
		return
	} else if earlier.Settings != s.Settings || earlier.Owner != s.Owner {
		earlier.Close()
	} else if open := earlier.site.Load(); open != nil {
		open.saying.Lock()
		defer open.saying.Unlock()
		open.chat.change(func() { clear(open.chat.progress) })
		s.site.Store(open)
		open.server.Store(s)
	}
}

// open cannot wait for the commit, since the answer names the port. A second call does nothing.
func (s *Server) open(tx *store.Tx) (*site, error) {
	if open := s.site.Load(); open != nil {
		return open, nil
	}
	open := &site{chat: chat{progress: map[string]string{}}}
	open.server.Store(s)
	if err := open.recall(tx); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(s.Life, "tcp", fmt.Sprint("127.0.0.1:", s.Settings.Port))
	if err != nil {
		return nil, err
	}
	local := "http://" + strings.TrimSuffix(listener.Addr().String(), ":80")
	open.origins = []string{local, strings.Replace(local, "127.0.0.1", "localhost", 1), cmp.Or(s.Settings.URL, local)}
	server := &http.Server{Handler: open, ReadHeaderTimeout: ioTimeout, WriteTimeout: ioTimeout, IdleTimeout: ioTimeout, MaxHeaderBytes: maxHeaderBytes}
	open.close = func() { _, _ = server.Close(), listener.Close() }
	go func() { _ = server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	s.site.Store(open)
	return open, nil
}
