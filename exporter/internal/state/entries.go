package state

import "github.com/violation-exporter/violation-exporter/exporter/internal/deliver"

type entrySet map[*deliver.Entry]struct{}

// entryQueue is a set that keeps the order of arrival. Entries that come together
// are alike, so side by side they compress well. The zero value is empty.
type entryQueue struct {
	members entrySet
	// order also has entries that have been removed.
	order []*deliver.Entry
}

func (q *entryQueue) push(e *deliver.Entry) {
	if _, member := q.members[e]; member {
		return
	}
	if q.members == nil {
		q.members = entrySet{}
	}
	q.members[e] = struct{}{}
	q.order = append(q.order, e)
}

// remove reports whether e was in the queue.
func (q *entryQueue) remove(e *deliver.Entry) bool {
	_, member := q.members[e]
	delete(q.members, e)
	return member
}

// pop returns nil once the queue is empty.
func (q *entryQueue) pop() *deliver.Entry {
	for len(q.order) > 0 {
		first := q.order[0]
		q.order = q.order[1:]
		if q.remove(first) {
			return first
		}
	}
	// A map keeps the room that it once needed.
	*q = entryQueue{}
	return nil
}
