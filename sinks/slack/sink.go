package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

const (
	// maxCalls ends one channel's turn, so that the others get theirs.
	maxCalls = 10
	// largeDigest is the size from which a digest does not wait for its
	// interval, or a first audit of a large cluster would take hours to tell.
	largeDigest = 1000
	// maxDeleted bounds the memory of deleted messages.
	maxDeleted = 1000
)

// sink has either a bot or a webhook.
type sink struct {
	env     sinks.Env
	client  *client
	bot     *bot
	webhook *webhook
	cards   cards
	pacer   pacer
	// summarizes says that each batch is a scheduled summary.
	summarizes bool
	// deleted holds the receipts of messages that are known to be gone.
	deleted map[string]bool
}

func (s *sink) Send(ctx context.Context, target string, batch []sinks.Message) []sinks.Result {
	results := make([]sinks.Result, len(batch))
	items := make([]item, len(batch))
	for i := range batch {
		items[i] = item{&batch[i], &results[i]}
		if s.deleted[batch[i].Receipt] {
			items[i] = items[i].withoutReceipt()
		}
	}
	t := turn{sink: s, target: target, pace: s.pacer.channel(target, s.env.Now())}
	if s.summarizes && len(items) > 0 {
		return sinks.All(len(batch), t.summarize(ctx, items))
	}
	for len(items) > 0 {
		var orphans []item
		for _, next := range plan(items, s.bot != nil, t.pace.budget.left(s.env.Now())) {
			orphans = append(orphans, t.take(ctx, next)...)
		}
		items = orphans
	}
	return results
}

func (s *sink) Close() error {
	s.client.http.Close()
	return nil
}

// turn is one Send.
type turn struct {
	*sink
	target string
	pace   *pace
	calls  int
	// failure, once set, is the outcome of every step that remains.
	failure error
}

// take does a step and records its outcome. It returns the items whose message
// is gone, without their receipts, to be planned again.
func (t *turn) take(ctx context.Context, s step) (orphans []item) {
	posted, err := t.try(ctx, s)
	if s.kind == threadStep && fateOf(err) == gone {
		for _, it := range s.items {
			orphans = append(orphans, it.withoutReceipt())
		}
		return orphans
	}
	if err != nil {
		switch class, wait := sinks.Classify(err); class {
		case sinks.Later:
		case sinks.BadMessage:
			if len(s.items) > 1 {
				// Delivery halves a failed batch, which finds the one at fault.
				err = &sinks.Error{Class: sinks.Retry, Err: err}
			}
		default:
			if t.failure == nil {
				t.failure = err
				t.pacer.heldUntil = t.env.Now().Add(wait)
			}
		}
	}
	for _, it := range s.items {
		*it.result = sinks.Result{Err: err, Receipt: posted.String()}
	}
	return nil
}

func (t *turn) try(ctx context.Context, s step) (receipt, error) {
	if t.failure != nil {
		return receipt{}, t.failure
	}
	if wait := t.wait(s); wait > 0 {
		return receipt{}, &sinks.Error{Class: sinks.Later, Wait: wait, Err: errPacing}
	}
	if s.kind == threadStep {
		return t.thread(ctx, s)
	}
	// A digest of one would take a card's place in the channel, and say less.
	m, shown := t.render(s.items, s.kind == digestStep && len(s.items) > 1)
	posted, err := t.post(ctx, m, place{channel: t.target})
	if err != nil {
		return receipt{}, err
	}
	if s.kind == digestStep {
		t.pace.digests.add(t.env.Now())
	}
	posted.shown = shown
	return posted.receipt, nil
}

// render writes a message for the channel, and returns its receipt's shown.
func (t *turn) render(items []item, asDigest bool) (m message, shown int) {
	if asDigest {
		return t.cards.digest(items), 0
	}
	return t.cards.announce(items), len(items)
}

var errPacing = errors.New("waiting to keep within Slack's rate limits and the channel's budget")

// wait returns the time until every call of s is allowed.
func (t *turn) wait(s step) time.Duration {
	now := t.env.Now()
	wait := t.pacer.heldUntil.Sub(now)
	if t.calls >= maxCalls {
		wait = max(wait, time.Millisecond)
	}
	if slices.ContainsFunc(s.items, func(it item) bool { return !it.expired() }) {
		wait = max(wait, t.pace.posts.wait(now))
	}
	if s.kind == threadStep && !s.parent.isDigest() {
		wait = max(wait, t.pacer.updates.wait(now))
	}
	if s.items[0].urgency() == wording.Stuck || len(s.items) >= largeDigest {
		return wait
	}
	if s.kind == digestStep {
		wait = max(wait, t.pace.digests.wait(now))
	}
	if s.kind == threadStep && s.parent.isDigest() && t.pace.budget.left(now) <= 0 {
		wait = max(wait, t.pace.digestReplies.wait(now))
	}
	return wait
}

func (t *turn) post(ctx context.Context, m message, at place) (posted answer, err error) {
	err = t.call(m, func(m message) (err error) {
		if t.bot == nil {
			return t.webhook.post(ctx, m)
		}
		posted, err = t.bot.post(ctx, at, m)
		return err
	})
	if err != nil {
		if t.target != "" {
			err = fmt.Errorf("post to %q: %w", t.target, err)
		}
		return answer{}, err
	}
	// Counting from the answer keeps the gap whole as Slack sees it.
	now := t.env.Now()
	t.pace.posts.add(now)
	if at.thread == "" || posted.inChannel || at.broadcast || at.underDigest {
		t.pace.budget.add(now)
	}
	return posted, nil
}

// call sends m, and then its text alone if Slack refuses the blocks: not all of
// Slack's limits are documented, and a plain message is better than none.
func (t *turn) call(m message, send func(message) error) error {
	t.calls++
	err := send(m)
	if class, _ := sinks.Classify(err); class != sinks.BadMessage {
		return err
	}
	t.env.Log.Warn("Slack refused a message; sending it as plain text", "channel", t.target, "error", err)
	t.calls++
	return send(message{text: m.text})
}
