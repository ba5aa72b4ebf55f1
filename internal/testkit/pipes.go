package testkit

import (
	"context"
	"net"
)

// Pipes is a listener without a network, so that minutes can pass on a virtual clock.
type Pipes chan net.Conn

// Addr is no address.
func (p Pipes) Addr() net.Addr { return &net.TCPAddr{} }

// Close ends Accept.
func (p Pipes) Close() error { close(p); return nil }

// Accept returns the other end of the next Dial.
func (p Pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// Dial connects to the listener, whatever the address.
func (p Pipes) Dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p <- server
	return client, nil
}
