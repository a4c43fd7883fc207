package pipeline

import (
	"cmp"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// evidence returns an episode's evidence for the page, newest first.
func evidence(episode *model.Episode) []status.Evidence {
	shown := make([]status.Evidence, len(episode.Evidence))
	for i, e := range episode.Evidence {
		verdict := cmp.Or(string(e.Ending()), "live")
		if e.Basis == lifecycle.AwaitingSuccessor {
			verdict = "superseded"
		}
		shown[i] = status.Evidence{
			Kind: e.Class.String(), Object: e.Object().Public(), Action: e.Action.Public(),
			Listed: e.Listed(), Verdict: verdict, LastSeen: e.At.Time(),
		}
	}
	slices.SortStableFunc(shown, func(a, b status.Evidence) int { return b.LastSeen.Compare(a.LastSeen) })
	return shown
}
