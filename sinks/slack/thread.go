package slack

import (
	"context"
	"fmt"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

// thread updates a message and then replies to it. The update can safely be
// done twice and the reply cannot, so the reply comes last.
func (t *turn) thread(ctx context.Context, s step) (receipt, error) {
	if !s.parent.isDigest() {
		err := t.update(ctx, s.parent, t.cards.revise(withPeers(s.items), s.parent.shown))
		if class, _ := sinks.Classify(err); fateOf(err) == frozen || class == sinks.BadMessage {
			t.env.Log.Warn("a Slack message cannot be updated; only its thread will tell of the change", "channel", t.target, "error", err)
		} else if err != nil {
			return receipt{}, fmt.Errorf("update a message in %q: %w", t.target, err)
		}
	}
	_, news := split(s.items, item.expired)
	if len(news) == 0 {
		return s.parent, nil
	}
	// Few people follow a thread, so bad news and reminders show in the channel too.
	inBudget := t.pace.budget.left(t.env.Now()) > 0
	loud := slices.ContainsFunc(news, func(it item) bool {
		return (it.worsened() || it.Reason == violation.Repeat) && (inBudget || it.urgency() == wording.Stuck)
	})
	render := t.cards.reply
	if s.parent.isDigest() {
		render = digestReply
	} else if loud {
		render = t.cards.announce
	}
	at := place{channel: s.parent.channelID, thread: s.parent.ts, broadcast: loud, underDigest: s.parent.isDigest()}
	posted, err := t.post(ctx, render(news), at)
	if err != nil {
		return receipt{}, err
	}
	if posted.inChannel {
		return t.replace(ctx, s.parent, posted.receipt, news), nil
	}
	if s.parent.isDigest() && !inBudget {
		t.pace.digestReplies.add(t.env.Now())
	}
	return s.parent, nil
}

// replace makes a reply that landed in the channel stand for its deleted
// parent, and returns its receipt.
func (t *turn) replace(ctx context.Context, parent, reply receipt, items []item) receipt {
	if len(t.deleted) >= maxDeleted {
		clear(t.deleted)
	}
	t.deleted[parent.String()] = true
	m, shown := t.render(items, len(items) > maxPerCard || len(byNamespace(items)) > 1)
	if err := t.update(ctx, reply, m); err != nil {
		// The news is in the channel, so a retry would only repeat it.
		t.env.Log.Warn("a reply to a deleted Slack message stays in its short form", "channel", t.target, "error", err)
	}
	reply.shown = shown
	return reply
}

func (t *turn) update(ctx context.Context, old receipt, m message) error {
	return t.call(m, func(m message) error {
		defer func() { t.pacer.updates.add(t.env.Now()) }()
		return t.bot.update(ctx, old, m)
	})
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
