package track

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Some sources leave out a part of a violation's identity that another source
// gives. Their sightings wait for the other's, and then join its episode.

// likelyRule returns the rule of the same policy that the workload is known to
// break, preferring one that has the same message. It is empty if there is none.
func (t *Tracker) likelyRule(s *model.Sighting, p model.Placement) string {
	var rule string
	for v := range t.ofWorkload(model.Key{Namespace: s.Object.Namespace, Ref: p.Workload}) {
		if v.Engine() != s.Engine || v.Policy() != s.Policy || v.Rule() == "" {
			continue
		}
		if t.hasMessage(v, s.Message) {
			return v.Rule()
		}
		// A refusal must not make an audit-only rule look blocked.
		if rule == "" && (s.Class != model.Refusal || v.refused()) {
			rule = v.Rule()
		}
	}
	return rule
}

// quoteDelay is how long a controller may take to pass a refusal on.
const quoteDelay = 30 * time.Second

// joinExact adds a quoted refusal that names no object to the episodes in which the
// engine itself has named one, and reports whether there were any. They have the
// same rule, namespace and message, and the same time or the same release.
func (t *Tracker) joinExact(s *model.Sighting, now schedule.Instant) bool {
	namespace := t.namespaces[cmp.Or(s.Release.Target, s.Object.Namespace)]
	if namespace == nil {
		return false
	}
	var joined bool
	for _, v := range slices.Collect(namespace.byWorkload.Values()) {
		if v.Engine() != s.Engine || v.Policy() != s.Policy || v.Rule() != s.Rule || !t.quotes(s, v) {
			continue
		}
		sameRelease := v.Release != nil && v.Release.Key == s.Release.Key
		i := slices.IndexFunc(v.Evidence, func(e model.Evidence) bool {
			return e.Class == model.Refusal && !e.Indirect() && !e.Stuck() && (sameRelease || s.At.Sub(e.At).Abs() <= quoteDelay)
		})
		if i < 0 {
			continue
		}
		exact := *s
		exact.Object, exact.UID, exact.Indirect = model.Key{Namespace: v.Namespace, Ref: v.Evidence[i].Object()}, v.Evidence[i].UID, false
		t.Add(&exact, model.Placement{Workload: v.Workload, GroupGuessed: v.GroupGuessed}, now)
		joined = true
	}
	return joined
}

// quotes reports whether a sighting has one of an episode's messages. Either may have been cut short.
func (t *Tracker) quotes(s *model.Sighting, v *tracked) bool {
	text := strings.TrimSpace(s.Message)
	return t.hasMessage(v, text) || v.Messages.ContainsFunc(func(known string) bool { return model.CutFrom(known, text) })
}

func (v *tracked) refused() bool {
	return slices.ContainsFunc(v.Evidence, func(e model.Evidence) bool { return e.Class == model.Refusal })
}
