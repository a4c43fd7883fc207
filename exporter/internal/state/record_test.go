package state

import (
	"testing"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// A library upgrade can change the hash of every spec. That must not look like an edit.
func TestSpecHashesOfAnotherSchemeAreUnknown(t *testing.T) {
	const stored model.Hash = 77
	for scheme, want := range map[string]model.Hash{decode.HashScheme(): stored, "another": 0, "": 0} {
		r := record(0)
		r.Scheme = scheme
		r.Evidence = []EvidenceRecord{{Class: "finding", Kind: "Deployment", Name: "app-00000", Verdict: live, Revision: stored, Policy: 9}}
		if scheme == "" {
			r.Evidence[0].Revision, r.Evidence[0].Spec = 0, stored
		}
		if got := r.ToEpisode().Evidence[0]; got.Spec != want || got.Policy != 9 {
			t.Errorf("scheme %q gives spec %d and policy %d, want %d and 9", scheme, got.Spec, got.Policy, want)
		}
	}
}
