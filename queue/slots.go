package queue

import (
	"context"
	"slices"
	"sync"
)

// slots caps concurrent runs. A freed slot goes to the person who holds the fewest, and among
// equals to whoever has waited longest. Errands leave a quarter free for conversations.
type slots struct {
	limit int

	mu      sync.Mutex
	used    int
	errands int
	holders map[holder]int
	line    []*request
}

type holder struct {
	person string
	errand bool
}

type request struct {
	holder
	granted chan struct{}
}

func newSlots(limit int) *slots { return &slots{limit: limit, holders: map[holder]int{}} }

func (s *slots) acquire(ctx context.Context, h holder) error {
	r := &request{h, make(chan struct{})}
	s.mu.Lock()
	s.line = append(s.line, r)
	s.grant()
	s.mu.Unlock()

	select {
	case <-r.granted:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.leaveLine(r) {
		return nil // granted meanwhile
	}
	return context.Cause(ctx)
}

func (s *slots) release(h holder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count(h, -1)
	s.grant()
}

func (s *slots) held(person string) (theirs, all int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holders[holder{person: person}], s.used
}

func (s *slots) count(h holder, n int) {
	if s.used, s.holders[h] = s.used+n, s.holders[h]+n; h.errand {
		s.errands += n
	}
}

func (s *slots) grant() {
	var next *request
	for _, r := range s.line {
		if (!r.errand || s.errands < max(s.limit*3/4, 1)) && (next == nil || s.holders[r.holder] < s.holders[next.holder]) {
			next = r
		}
	}
	if next != nil && s.used < s.limit {
		s.leaveLine(next)
		s.count(next.holder, 1)
		close(next.granted)
	}
}

func (s *slots) leaveLine(r *request) (wasInLine bool) {
	i := slices.Index(s.line, r)
	if i >= 0 {
		s.line = slices.Delete(s.line, i, i+1)
	}
	return i >= 0
}
