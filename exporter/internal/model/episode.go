package model

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Episode is one life of a violation, from its beginning to its end. It is plain
// data: tracking writes it, and delivery, the state and the page read it.
type Episode struct {
	violation.Identity
	violation.Facts
	// Cluster is the name at the episode's beginning, so that its fingerprint never changes.
	Cluster string
	// Key is the fingerprint in bytes.
	Key [16]byte
	ID  Hash

	// Reason is why it ended, or is about to: an ending must hold for a while first.
	Reason violation.Reason
	// Basis is the rule that gave that reason, or that keeps it open. It is nil
	// for an ending that a release without rules stored.
	Basis *Basis
	// Exception is what exempted the workload, where the engine names it.
	Exception string

	// Opened is zero for one that was over by the time it was first judged.
	// Changed is when the facts last changed, and Ended is zero until the end is final.
	Opened, Changed, Ended schedule.Instant
	// Improved is when the evidence began to show an ending, or milder facts.
	Improved            schedule.Instant
	FirstSeen, LastSeen schedule.Instant

	Evidence []Evidence
	// Messages and Users are shared with notifications, so they are replaced, never
	// changed. All three samples are newest first.
	Messages, Users []string
	Objects         []Ref

	// PolicyInfo is as the policy last had it, and nil if that was never seen.
	PolicyInfo *PolicyInfo
	// TemplateInfo is the same of the policy's template.
	TemplateInfo *PolicyInfo
	// Release is the one that was last refused, or nil.
	Release *Release
	// LearntKind is the policy's kind, which may be learnt after Identity is fixed without it.
	LearntKind string
	// ReportedSeverity is what a report gave.
	ReportedSeverity violation.Severity

	// Count and ObjectCount are about how many sightings and objects there have been.
	Count, ObjectCount int
	// Generation orders the episodes of one violation.
	Generation uint32
	// GroupGuessed says that nothing has given the workload's API group.
	GroupGuessed bool
	// GroupInFingerprint says that an object of another API group had the plain fingerprint first.
	GroupInFingerprint bool
	// NamespaceSeen says that the Namespace existed, so that its absence means that it was deleted.
	NamespaceSeen bool
}

// Metadata is the labels and annotations that routes can match.
type Metadata struct {
	Labels, Annotations map[string]string
}

// PolicyInfo is what routes and messages take from a policy.
type PolicyInfo struct {
	Metadata
	Runbook, Title, Description string
}

// SetKey computes the fingerprint from the identity.
func (e *Episode) SetKey() {
	id := e.Identity
	if e.GroupInFingerprint {
		id.Workload.Kind += "." + id.Workload.Group
	}
	// The text is hex, so it always decodes.
	_, _ = hex.Decode(e.Key[:], []byte(id.Fingerprint(e.Cluster)))
}

// Fingerprint returns the violation's.
func (e *Episode) Fingerprint() string { return hex.EncodeToString(e.Key[:]) }

// Open reports whether the episode has begun and not ended.
func (e *Episode) Open() bool { return e.Opened != 0 && e.Ended == 0 }

// User is the latest requester, if any is known.
func (e *Episode) User() string { return first(e.Users) }

// Message is the latest message.
func (e *Episode) Message() string { return first(e.Messages) }

func first(sample []string) string {
	if len(sample) == 0 {
		return ""
	}
	return sample[0]
}

// Describe fills in all of n that is the same for every destination and every reason.
func (e *Episode) Describe(n *violation.Notification) {
	n.Version, n.Fingerprint = violation.RecordVersion, e.Fingerprint()
	n.Episode = hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(e.ID)))
	n.Cluster, n.Identity, n.Facts = e.Cluster, e.Identity, e.Facts
	n.Messages, n.Users, n.Objects = orEmpty(e.Messages), orEmpty(e.Users), e.objects()
	n.ObjectCount, n.Count = max(e.ObjectCount, len(n.Objects)), e.Count
	n.FirstSeen, n.LastSeen = e.FirstSeen.Time(), e.LastSeen.Time()
	if p := e.PolicyInfo; p != nil {
		n.Runbook, n.PolicyTitle, n.PolicyDescription = p.Runbook, p.Title, p.Description
	}
	if e.Release != nil {
		n.Release = e.Release.Public()
	}
	if t := e.TemplateInfo; t != nil {
		n.PolicyTitle, n.PolicyDescription = cmp.Or(n.PolicyTitle, t.Title), cmp.Or(n.PolicyDescription, t.Description)
	}
}

// DescribeEnding adds why the episode ended, if n tells of that ending.
func (e *Episode) DescribeEnding(n *violation.Notification) {
	if e.Ended != 0 && e.Basis != nil && n.Reason == e.Reason {
		n.Basis, n.BasisText, n.Exception = e.Basis.Name, e.Basis.Text, e.Exception
	}
}

// objects names a controller that reported a refusal only if no object is named.
func (e *Episode) objects() []violation.Ref {
	refs := make([]violation.Ref, 0, max(len(e.Objects), 1))
	for _, object := range e.Objects {
		refs = append(refs, object.Public())
	}
	if len(refs) == 0 && len(e.Evidence) > 0 {
		refs = append(refs, e.Evidence[len(e.Evidence)-1].Object.Public())
	}
	return refs
}

// orEmpty makes the record say [] and never null.
func orEmpty(sample []string) []string {
	if sample == nil {
		return []string{}
	}
	return sample
}
