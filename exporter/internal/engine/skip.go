package engine

// SkipError is for what looks like a violation, was understood, and is left out
// on purpose. It is counted, and shown on the Health page and by replay.
type SkipError struct {
	// Reason is the label of the metric, so it must come from a fixed set.
	Reason string
	// Text says in a sentence what is left out, and Cure what a person can do about it.
	Text, Cure string
	// BySetting says that another config would read it.
	BySetting bool
}

func (e *SkipError) Error() string { return e.Text }

// BrokenPolicy is the SkipError for a policy that could not be evaluated. That is
// the fault of whoever runs the policy, and not of the workload.
func BrokenPolicy(policy, cause string) *SkipError {
	return &SkipError{
		Reason: "broken_policy",
		Text:   "Policy " + policy + " " + cause + ", which is no fault of a workload.",
		Cure:   "Mend the policy. Until then it may refuse requests, or miss violations.",
	}
}
