package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

const (
	// maxCalls ends one channel's turn, so that the others get theirs.
	maxCalls = 10
	// largeDigest is the size from which a digest does not wait for its
	// interval, or a first audit of a large cluster would take hours to tell.
	largeDigest = 1000
)

// sink has either a bot or a webhook.
type sink struct {
	env     sinks.Env
	client  *client
	bot     *bot
	webhook *webhook
	cards   cards
	pacer   pacer
}

func (s *sink) Send(ctx context.Context, target string, batch []sinks.Message) []sinks.Result {
	results := make([]sinks.Result, len(batch))
	items := make([]item, len(batch))
	for i := range batch {
		items[i] = item{&batch[i], &results[i]}
	}
	t := turn{sink: s, target: target, pace: s.pacer.channel(target, s.env.Now())}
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
			message := *it.Message
			message.Receipt = ""
			orphans = append(orphans, item{&message, it.result})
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
		if err := t.thread(ctx, s); err != nil {
			return receipt{}, err
		}
		return s.parent, nil
	}
	// A digest of one would take a card's place in the channel, and say less.
	render, shown := t.cards.announce, len(s.items)
	if s.kind == digestStep && shown > 1 {
		render, shown = t.cards.digest, 0
	}
	posted, err := t.post(ctx, render(s.items), place{channel: t.target})
	if err != nil {
		return receipt{}, err
	}
	if s.kind == digestStep {
		t.pace.digests.add(t.env.Now())
	}
	posted.shown = shown
	return posted, nil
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
	if s.kind == digestStep && s.items[0].urgency() != stuck && len(s.items) < largeDigest {
		wait = max(wait, t.pace.digests.wait(now))
	}
	return wait
}

// thread updates a message and then replies to it. The update can safely be
// done twice and the reply cannot, so the reply comes last.
func (t *turn) thread(ctx context.Context, s step) error {
	if !s.parent.isDigest() {
		err := t.call(t.cards.revise(withPeers(s.items), s.parent.shown), func(m message) error {
			defer func() { t.pacer.updates.add(t.env.Now()) }()
			return t.bot.update(ctx, s.parent, m)
		})
		if class, _ := sinks.Classify(err); fateOf(err) == frozen || class == sinks.BadMessage {
			t.env.Log.Warn("a Slack message cannot be updated; only its thread will tell of the change", "channel", t.target, "error", err)
		} else if err != nil {
			return fmt.Errorf("update a message in %q: %w", t.target, err)
		}
	}
	_, news := split(s.items, item.expired)
	if len(news) == 0 {
		return nil
	}
	// Few people follow a thread, so bad news and reminders show in the channel too.
	inBudget := t.pace.budget.left(t.env.Now()) > 0
	loud := slices.ContainsFunc(news, func(it item) bool {
		return (it.worsened() || it.Reason == violation.Repeat) && (inBudget || it.urgency() == stuck)
	})
	render := t.cards.reply
	if s.parent.isDigest() {
		render = digestReply
	} else if loud {
		render = t.cards.announce
	}
	_, err := t.post(ctx, render(news), place{channel: s.parent.channelID, thread: s.parent.ts, broadcast: loud})
	return err
}

// withPeers returns all that a card shows: items, and those that share it.
func withPeers(items []item) []item {
	all := slices.Clone(items)
	for _, it := range items {
		for _, peer := range it.Peers {
			if !slices.ContainsFunc(all, func(known item) bool { return known.Fingerprint == peer.Fingerprint }) {
				all = append(all, item{Message: &sinks.Message{Notification: peer}})
			}
		}
	}
	slices.SortFunc(all, compareItems)
	return all[:min(len(all), maxPerCard)]
}

func (t *turn) post(ctx context.Context, m message, at place) (posted receipt, err error) {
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
		return receipt{}, err
	}
	// Counting from the answer keeps the gap whole as Slack sees it.
	now := t.env.Now()
	t.pace.posts.add(now)
	if at.thread == "" || at.broadcast {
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
