package track

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// Some sources leave out a part of a violation's identity that another source
// gives. Their sightings wait for the other's, and then join its episode.

// likelyRule returns the rule of the same policy that the workload is known to
// break, preferring one that has the same message. It is empty if there is none.
func (t *Tracker) likelyRule(s *model.Sighting, p model.Placement) string {
	var rule string
	for _, v := range t.ofWorkload(model.Key{Namespace: s.Object.Namespace, Ref: p.Workload}) {
		if v.Engine != s.Engine || v.Policy != s.Policy || v.Rule == "" {
			continue
		}
		if t.hasMessage(v, s.Message) {
			return v.Rule
		}
		// A refusal must not make an audit-only rule look blocked.
		if rule == "" && (s.Class != model.Refusal || v.refused()) {
			rule = v.Rule
		}
	}
	return rule
}

func (v *tracked) refused() bool {
	return slices.ContainsFunc(v.Evidence, func(e model.Evidence) bool { return e.Class == model.Refusal })
}
