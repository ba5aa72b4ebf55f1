package router

import (
	"cmp"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/internal/message"
)

// pacer keeps sends under each platform's rates. Within a burst it adds no delay.
type pacer struct {
	limiters sync.Map // by room; a chat with no ID stands for its whole gateway
}

// reserve counts a send and returns how long it must wait.
func (p *pacer) reserve(l letter, limits Limits) (wait time.Duration) {
	for _, limiter := range p.limitersOf(l, limits) {
		wait = max(wait, limiter.Reserve().Delay())
	}
	return wait
}

// spare counts a request that may as well be left out, if half of each burst stays for answers.
func (p *pacer) spare(l letter, limits Limits) bool {
	for _, limiter := range p.limitersOf(l, limits) {
		if limiter.Tokens() < float64(limiter.Burst())/2 {
			return false
		}
	}
	p.reserve(l, limits)
	return true
}

func (p *pacer) limitersOf(l letter, limits Limits) (all []*rate.Limiter) {
	if l.InGroup {
		limits.PerChat = cmp.Or(limits.PerGroup, limits.PerChat)
	}
	for chat, pace := range map[message.Chat]Pace{l.Chat.Room(): limits.PerChat, {Gateway: l.Chat.Gateway}: limits.Overall} {
		if pace.Burst > 0 {
			limiter, _ := p.limiters.LoadOrStore(chat, rate.NewLimiter(pace.PerSecond, pace.Burst))
			all = append(all, limiter.(*rate.Limiter))
		}
	}
	return all
}
