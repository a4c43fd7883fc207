package model

import "github.com/violation-exporter/violation-exporter/exporter/violation"

// Release is a GitOps release, as it was when a request of its was refused.
type Release struct {
	Key
	// Revision stands for what it was applying. It is zero if only an Event has told of the refusal.
	Revision Hash
	// Target is the namespace that it applies to, if that is known and it may speak for it.
	Target string
}

// Public returns the release as the record has it.
func (r *Release) Public() violation.Release {
	return violation.Release{Kind: r.Kind.Name(), Namespace: r.Namespace, Name: r.Name}
}
