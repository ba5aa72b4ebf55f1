package terminal

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/socket"
)

// Stream emits records that are too many for an answer. They change nothing, so they pass no inbox.
type Stream func(argument string, emit func(json.RawMessage) error) error

const fetching Mode = "fetch"

// stream ends with an event that has no data, by which the client knows that it has all.
func (s *Server) stream(conn net.Conn, argument string) {
	out := bufio.NewWriter(conn)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	var last message.Answer
	if err := s.Export(argument, func(record json.RawMessage) error { return encoder.Encode(message.Answer{Data: record}) }); err != nil {
		last = message.Failure(err.Error())
	}
	_, _ = encoder.Encode(last), out.Flush() // a client that left needs no word
}

// Fetch is the client's side of the daemon's Stream.
func Fetch(ctx context.Context, path, argument string, emit func(json.RawMessage) error) error {
	conn, err := socket.Dial(ctx, path)
	if err != nil {
		return ErrNoDaemon
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	err = write(conn, request{Mode: fetching, Text: argument})
	for records := json.NewDecoder(conn); err == nil; {
		var record message.Answer
		switch err = records.Decode(&record); {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return fmt.Errorf("the daemon stopped before the end (%w): try again", err)
		case record.Failed:
			return errors.New(record.Text)
		case record.Data == nil:
			return nil
		}
		err = emit(record.Data)
	}
	return err
}
