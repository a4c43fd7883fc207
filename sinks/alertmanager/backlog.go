package alertmanager

import (
	"container/list"
	"time"
)

// maxBacklog is the bytes of firing alerts, and again of endings, that are kept
// for one replica. They are counted apart, so that a refresh of everything
// never pushes out an ending, which nothing else would send again.
const maxBacklog = 16 << 20

// backlog holds the latest state of each label set that another replica has
// acknowledged and this one has not.
type backlog struct {
	limit           int
	byKey           map[string]*list.Element
	firing, endings queue
}

type queue struct {
	list.List
	bytes int
}

func (b *backlog) queueOf(a *alert) *queue {
	if a.ended {
		return &b.endings
	}
	return &b.firing
}

// add puts a in place of its label set's earlier state, and returns how many
// of the oldest alerts had to go to make room.
func (b *backlog) add(a *alert) (dropped int) {
	b.remove(a)
	if b.byKey == nil {
		b.byKey = map[string]*list.Element{}
	}
	q := b.queueOf(a)
	b.byKey[a.key] = q.PushBack(a)
	for q.bytes += len(a.json); q.bytes > b.limit; dropped++ {
		b.remove(q.Front().Value.(*alert))
	}
	return dropped
}

// remove forgets a's label set, unless what it holds is newer than a.
func (b *backlog) remove(a *alert) {
	element, ok := b.byKey[a.key]
	if !ok {
		return
	}
	if held := element.Value.(*alert); held.order <= a.order {
		q := b.queueOf(held)
		q.Remove(element)
		q.bytes -= len(held.json)
		delete(b.byKey, a.key)
	}
}

// oldest returns up to n alerts, endings first, and forgets those that have lapsed.
func (b *backlog) oldest(n int, now time.Time) []*alert {
	var alerts []*alert
	for _, q := range []*queue{&b.endings, &b.firing} {
		for element := q.Front(); element != nil && len(alerts) < n; {
			a := element.Value.(*alert)
			element = element.Next()
			if now.Before(a.lapses) {
				alerts = append(alerts, a)
			} else {
				b.remove(a)
			}
		}
	}
	return alerts
}
