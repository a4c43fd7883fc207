package slack

import (
	"cmp"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

// bearable is the most of each urgency that one batch tells in full. More is a
// backlog, and folds into a digest.
var bearable = [...]struct{ cards, violations int }{
	wording.Stuck:   {50, 50 * maxPerCard},
	wording.Blocked: {10, 40},
	wording.Finding: {10, 24},
	wording.Ended:   {10, 40},
}

// item is a message of a batch, and the place for its outcome.
type item struct {
	*sinks.Message
	result *sinks.Result
}

func (it item) urgency() wording.Urgency { return wording.UrgencyOf(&it.Notification) }

// withoutReceipt returns it as if no message had told of it.
func (it item) withoutReceipt() item {
	message := *it.Message
	message.Receipt = ""
	return item{&message, it.result}
}

// expired items are never worth a post: nothing was learnt.
func (it item) expired() bool { return it.Reason == violation.Expired }

// worsened reports whether it has just become blocked or stuck, or is a finding
// whose policy has just become enforced.
func (it item) worsened() bool {
	if it.Heard == nil {
		return false
	}
	was := wording.UrgencyOf(&violation.Notification{Facts: it.Heard.Facts})
	nowEnforced := was == wording.Finding && it.urgency() == wording.Finding && it.Enforced && !it.Heard.Enforced
	return it.urgency() < was || nowEnforced
}

func compareItems(a, b item) int { return wording.Compare(&a.Notification, &b.Notification) }

func notifications(items []item) []*violation.Notification {
	all := make([]*violation.Notification, len(items))
	for i, it := range items {
		all[i] = &it.Notification
	}
	return all
}

type stepKind int

const (
	cardStep stepKind = iota
	digestStep
	threadStep
)

// step is one post, or one update and reply. Its items, most urgent first,
// succeed or fail together.
type step struct {
	kind  stepKind
	items []item
	// parent is the message that a thread step goes on from.
	parent receipt
}

// plan turns items into steps, most urgent first. Budget is how many more
// messages the channel takes this hour. Only with threads are receipts used.
func plan(items []item, threads bool, budget int) []step {
	slices.SortFunc(items, compareItems)
	var (
		fresh   []item
		replies []step
		places  = map[receipt]int{}
	)
	for _, it := range items {
		parent, ok := parseReceipt(it.Receipt)
		// A line in a digest is too little for a workload that is now refused.
		if !ok || !threads || parent.isDigest() && it.worsened() {
			if !it.expired() {
				fresh = append(fresh, it)
			}
			continue
		}
		place, ok := places[parent]
		if !ok {
			place, places[parent] = len(replies), len(replies)
			replies = append(replies, step{kind: threadStep, parent: parent})
		}
		replies[place].items = append(replies[place].items, it)
	}
	steps := append(planPosts(fresh, budget), replies...)
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.items[0].urgency(), b.items[0].urgency()) })
	return steps
}

// planPosts gives sorted items cards as far as is bearable, and folds the rest.
func planPosts(items []item, budget int) []step {
	var kept, folded []item
	for level, most := range bearable {
		same, _ := split(items, func(it item) bool { return it.urgency() == wording.Urgency(level) })
		if len(same) > most.violations || len(byNamespace(same)) > most.cards {
			folded = append(folded, same...)
		} else {
			kept = append(kept, same...)
		}
	}
	var steps []step
	for _, group := range byNamespace(kept) {
		if len(steps) >= budget {
			var rest []item
			group, rest = split(group, func(it item) bool { return it.urgency() == wording.Stuck })
			folded = append(folded, rest...)
		}
		if len(group) > 0 {
			steps = append(steps, step{kind: cardStep, items: group})
		}
	}
	if len(folded) > 0 {
		slices.SortFunc(folded, compareItems)
		steps = append(steps, step{kind: digestStep, items: folded})
	}
	return steps
}

// byNamespace groups items into cards, in the order of each card's first.
func byNamespace(items []item) [][]item {
	var groups [][]item
	open := map[string]int{}
	for _, it := range items {
		place, ok := open[it.Namespace]
		if !ok || len(groups[place]) == maxPerCard {
			place, open[it.Namespace] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], it)
	}
	return groups
}

func split(items []item, test func(item) bool) (pass, fail []item) {
	for _, it := range items {
		if test(it) {
			pass = append(pass, it)
		} else {
			fail = append(fail, it)
		}
	}
	return pass, fail
}
