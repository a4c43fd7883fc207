package model

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"unique"

	"github.com/violation-exporter/violation-exporter/exporter/internal/intern"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Episode is one life of a violation, from its beginning to its end. It is plain
// data: tracking writes it, and delivery, the state and the page read it.
type Episode struct {
	// Namespace is that of the workload. A Namespace is in itself.
	Namespace string
	Workload  Ref
	common    unique.Handle[Common]
	// Key is the fingerprint in bytes.
	Key [16]byte
	ID  Hash

	// Basis is the rule that gave the Reason, or that keeps it open. It is nil
	// for an ending that a release without rules stored.
	Basis *Basis

	// Opened is zero for one that was over by the time it was first judged.
	// Changed is when the facts last changed, and Ended is zero until the end is final.
	Opened, Changed, Ended schedule.Instant
	// Improved is when the evidence began to show an ending, or milder facts.
	Improved            schedule.Instant
	FirstSeen, LastSeen schedule.Instant

	Evidence []Evidence
	// These three are samples, newest first.
	Messages, Users *intern.List[string]
	Objects         *intern.List[Ref]
	// Release is the one that was last refused, or nil.
	Release *Release

	// Count and ObjectCount are about how many sightings and objects there have been.
	Count, ObjectCount int32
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

// Identity returns the violation's.
func (e *Episode) Identity() violation.Identity {
	return violation.Identity{
		Namespace: e.Namespace, Workload: e.Workload.Public(),
		Engine: e.Engine(), Policy: e.Policy(), PolicyKind: e.PolicyKind(), Rule: e.Rule(),
	}
}

// SetKey computes the fingerprint from the identity.
func (e *Episode) SetKey() {
	id := e.Identity()
	if e.GroupInFingerprint {
		id.Workload.Kind += "." + id.Workload.Group
	}
	// The text is hex, so it always decodes.
	_, _ = hex.Decode(e.Key[:], []byte(id.Fingerprint(e.Common().Cluster)))
}

// Fingerprint returns the violation's.
func (e *Episode) Fingerprint() string { return hex.EncodeToString(e.Key[:]) }

// Open reports whether the episode has begun and not ended.
func (e *Episode) Open() bool { return e.Opened != 0 && e.Ended == 0 }

// User is the latest requester, if any is known.
func (e *Episode) User() string { return e.Users.First() }

// Message is the latest message.
func (e *Episode) Message() string { return e.Messages.First() }

// Describe fills in all of n that is the same for every destination and every reason.
func (e *Episode) Describe(n *violation.Notification) {
	common := e.Common()
	n.Version, n.Fingerprint = violation.RecordVersion, e.Fingerprint()
	n.Episode = hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(e.ID)))
	n.Cluster, n.Identity, n.Facts = common.Cluster, e.Identity(), common.Facts
	n.Messages, n.Users, n.Objects = e.Messages.Slice(), e.Users.Slice(), e.objects()
	n.ObjectCount, n.Count = max(int(e.ObjectCount), len(n.Objects)), int(e.Count)
	n.FirstSeen, n.LastSeen = e.FirstSeen.Time(), e.LastSeen.Time()
	if p := common.PolicyInfo; p != nil {
		n.Runbook, n.PolicyTitle, n.PolicyDescription = p.Runbook, p.Title, p.Description
	}
	if e.Release != nil {
		n.Release = e.Release.Public()
	}
	if t := common.TemplateInfo; t != nil {
		n.PolicyTitle, n.PolicyDescription = cmp.Or(n.PolicyTitle, t.Title), cmp.Or(n.PolicyDescription, t.Description)
	}
}

// DescribeEnding adds why the episode ended, if n tells of that ending.
func (e *Episode) DescribeEnding(n *violation.Notification) {
	if e.Ended != 0 && e.Basis != nil && n.Reason == e.Reason() {
		n.Basis, n.BasisText, n.Exception = e.Basis.Name, e.Basis.Text, e.Common().Exception
	}
}

// objects names a controller that reported a refusal only if no object is named.
func (e *Episode) objects() []violation.Ref {
	refs := make([]violation.Ref, 0, max(e.Objects.Len(), 1))
	for object := range e.Objects.All() {
		refs = append(refs, object.Public())
	}
	if len(refs) == 0 && len(e.Evidence) > 0 {
		refs = append(refs, e.Evidence[len(e.Evidence)-1].Object().Public())
	}
	return refs
}
