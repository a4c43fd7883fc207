package pipeline

import (
	"iter"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// maxEvents bounds the Events that are remembered. One that is forgotten has its earlier occurrences counted again.
const maxEvents = 1_000_000

// occurrences is all that is kept of an Event.
type occurrences struct{ count, second uint32 }

// eventMemory has what was last read of each Event, to tell a new occurrence from one that is listed again.
type eventMemory struct {
	namespaces   map[string]*namespaceEvents
	largest      schedule.Largest[*namespaceEvents]
	total, limit int
}

type namespaceEvents struct {
	schedule.Slot
	name  string
	byUID map[model.Hash]occurrences
}

func newEventMemory() *eventMemory {
	return &eventMemory{namespaces: map[string]*namespaceEvents{}, limit: maxEvents}
}

// get returns zero for an Event that is not remembered.
func (m *eventMemory) get(namespace string, uid model.Hash) occurrences {
	if events := m.namespaces[namespace]; events != nil {
		return events.byUID[uid]
	}
	return occurrences{}
}

// set remembers an Event. Past the limit, it forgets one of the namespace that has most, and names that.
func (m *eventMemory) set(namespace string, uid model.Hash, seen occurrences) (crowded string) {
	events := m.namespaces[namespace]
	if events == nil {
		events = &namespaceEvents{name: namespace, byUID: map[model.Hash]occurrences{}}
		m.namespaces[namespace] = events
	}
	before := len(events.byUID)
	events.byUID[uid] = seen
	m.resized(events, before)
	if m.total <= m.limit {
		return ""
	}
	largest := m.largest.First()
	for victim := range largest.byUID {
		m.delete(largest.name, victim)
		break
	}
	return largest.name
}

func (m *eventMemory) delete(namespace string, uid model.Hash) {
	if events := m.namespaces[namespace]; events != nil {
		before := len(events.byUID)
		delete(events.byUID, uid)
		m.resized(events, before)
	}
}

func (m *eventMemory) resized(events *namespaceEvents, before int) {
	m.total += len(events.byUID) - before
	m.largest.Set(events, len(events.byUID))
	if len(events.byUID) == 0 {
		delete(m.namespaces, events.name)
	}
}

// all yields each Event's namespace and UID. The caller may delete them.
func (m *eventMemory) all() iter.Seq2[string, model.Hash] {
	return func(yield func(string, model.Hash) bool) {
		for name, events := range m.namespaces {
			for uid := range events.byUID {
				if !yield(name, uid) {
					return
				}
			}
		}
	}
}
