package violation

import "time"

// RecordVersion is the value of a Notification's Version.
const RecordVersion = 1

// Status says whether a violation is still there for a receiver.
type Status string

// The statuses.
const (
	Firing   Status = "firing"
	Resolved Status = "resolved"
)

// Reason says why a notification was sent.
type Reason string

// Reasons of a firing notification.
const (
	New     Reason = "new"
	Changed Reason = "changed"
	Repeat  Reason = "repeat"
)

// Reasons of a resolved notification.
const (
	Fixed    Reason = "fixed"
	Exempted Reason = "exempted"
	Deleted  Reason = "deleted"
	Expired  Reason = "expired"
	Rerouted Reason = "rerouted"
)

// Notification is a change of a violation, told to one receiver. Its JSON form
// is the record: a Kafka value, a line of stdout, an element of a webhook's array.
type Notification struct {
	Version int `json:"version"`
	// ID names the notification, and is the same on each retry.
	ID          string `json:"id"`
	Fingerprint string `json:"fingerprint"`
	// Episode names one life of the violation, from its beginning to its end.
	Episode string `json:"episode"`
	// Sequence orders an episode's notifications to one destination, from 1.
	Sequence int `json:"sequence"`
	// Time is when the change happened, not when it was sent.
	Time     time.Time `json:"time"`
	Receiver string    `json:"receiver"`
	Status   Status    `json:"status"`
	Reason   Reason    `json:"reason"`
	Cluster  string    `json:"cluster"`
	Identity
	Facts
	// Labels are the extra labels that the route adds.
	Labels map[string]string `json:"labels"`
	// Messages, Objects and Users are bounded samples, newest first.
	Messages    []string `json:"messages"`
	Objects     []Ref    `json:"objects"`
	ObjectCount int      `json:"object_count"`
	Users       []string `json:"users"`
	// Count is the approximate number of sightings.
	Count      int       `json:"count"`
	FirstSeen  time.Time `json:"first_seen"`
	LastSeen   time.Time `json:"last_seen"`
	ResolvedAt time.Time `json:"resolved_at,omitzero"`
	// Runbook is an http or https URL from the policy's annotation.
	Runbook string `json:"runbook,omitempty"`
	// PolicyTitle and PolicyDescription are from the policy's own annotations.
	PolicyTitle       string `json:"policy_title,omitempty"`
	PolicyDescription string `json:"policy_description,omitempty"`
	// Release is the GitOps release whose sync was refused, if one was.
	Release Release `json:"release,omitzero"`
	// Basis names the rule that decided an ending, and BasisText says it in a sentence.
	Basis     string `json:"basis,omitempty"`
	BasisText string `json:"basis_text,omitempty"`
	// Exception is what exempted the workload, where the engine names it.
	Exception string `json:"exception,omitempty"`
	// URL is the violation's page, if the config has an external_url.
	URL string `json:"url,omitempty"`
}

// Release names a Flux Kustomization or HelmRelease, or an Argo CD Application.
type Release struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}
