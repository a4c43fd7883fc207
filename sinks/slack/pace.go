package slack

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// updatesPerMinute is Slack's limit on chat.update, for the whole token.
	updatesPerMinute = 50
	// digestsPerInterval is two because what was held for a digest does not
	// come back in one batch. The second takes the stragglers.
	digestsPerInterval = 2
)

// window allows limit events in any span of time.
type window struct {
	limit int
	span  time.Duration
	// times are those of the latest events, oldest first.
	times []time.Time
}

// left returns how many more events are allowed now.
func (w *window) left(now time.Time) int {
	w.times = slices.DeleteFunc(w.times, func(t time.Time) bool { return now.Sub(t) >= w.span })
	return w.limit - len(w.times)
}

// wait returns the time until an event is allowed. The limit must be positive.
func (w *window) wait(now time.Time) time.Duration {
	if w.left(now) > 0 {
		return 0
	}
	return w.times[0].Add(w.span).Sub(now)
}

// add records an event, even one that is past the limit.
func (w *window) add(now time.Time) {
	w.times = append(w.times, now)
	w.times = w.times[max(len(w.times)-w.limit, 0):]
}

// pace is what one channel has been sent lately.
type pace struct {
	// posts counts replies too; budget only what shows in the channel, and
	// replies to digests, whose threads have no other bound.
	posts, budget, digests, digestReplies window
}

func (p *pace) idle(now time.Time) bool {
	return !slices.ContainsFunc([]*window{&p.posts, &p.budget, &p.digests, &p.digestReplies}, func(w *window) bool { return w.left(now) < w.limit })
}

// pacer holds the limits of the token and of its channels.
type pacer struct {
	blank    pace
	channels map[string]*pace
	swept    time.Time
	updates  window
	// heldUntil is when Slack's last Retry-After runs out.
	heldUntil time.Time
}

func newPacer(blank pace) pacer {
	return pacer{blank: blank, channels: map[string]*pace{}, updates: window{limit: updatesPerMinute, span: time.Minute}}
}

// channel returns the pace of target. Tenants choose targets, so idle ones are
// forgotten.
func (p *pacer) channel(target string, now time.Time) *pace {
	if now.Sub(p.swept) >= time.Minute {
		maps.DeleteFunc(p.channels, func(_ string, channel *pace) bool { return channel.idle(now) })
		p.swept = now
	}
	name := strings.ToLower(strings.TrimPrefix(target, "#"))
	if p.channels[name] == nil {
		p.channels[name] = new(p.blank)
	}
	return p.channels[name]
}
