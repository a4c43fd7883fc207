package state

import (
	"cmp"
	"math"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/lifecycle"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/track"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

const maxStoredMessage = 512

// Record is an episode and its destinations, as a shard stores them.
// docs/state.md describes the fields.
type Record struct {
	Cluster string `json:"cluster,omitempty"`
	violation.Identity
	violation.Facts
	Episode    model.Hash `json:"episode,string"`
	Generation uint32     `json:"generation,omitempty"`
	// Scheme is decode.HashScheme. It is empty in what the first release stored.
	Scheme             string             `json:"hash_scheme,omitempty"`
	LearntKind         string             `json:"learnt_kind,omitempty"`
	Foreign            bool               `json:"foreign,omitempty"`
	GroupGuessed       bool               `json:"group_guessed,omitempty"`
	GroupInFingerprint bool               `json:"group_in_fingerprint,omitempty"`
	NamespaceSeen      bool               `json:"namespace_seen,omitempty"`
	ReportedSeverity   violation.Severity `json:"reported_severity,omitempty"`
	Opened             schedule.Instant   `json:"opened,omitempty"`
	Changed            schedule.Instant   `json:"changed,omitempty"`
	Cleared            schedule.Instant   `json:"cleared,omitempty"`
	Ended              schedule.Instant   `json:"ended,omitempty"`
	Reason             violation.Reason   `json:"reason,omitempty"`
	Basis              string             `json:"basis,omitempty"`
	Exception          string             `json:"exception,omitempty"`
	FirstSeen          schedule.Instant   `json:"first_seen"`
	User               string             `json:"user,omitempty"`
	Release            *ReleaseRecord     `json:"release,omitempty"`
	Evidence           []EvidenceRecord   `json:"evidence,omitempty"`

	// These change with every sighting, and are written only along with the rest.
	LastSeen schedule.Instant `json:"last_seen"`
	Count    int              `json:"count"`
	Objects  uint32           `json:"object_count"`
	Message  string           `json:"message,omitempty"`
	// EarlierUsers lets redaction find their names in the message.
	EarlierUsers []string `json:"earlier_users,omitempty"`

	deliver.Saved
}

// steady clears what changes with every sighting, so that what is left says
// whether the record is worth writing again.
func (r *Record) steady() {
	r.LastSeen, r.Count, r.Objects, r.Message, r.EarlierUsers = 0, 0, 0, "", nil
	for i := range r.Evidence {
		r.Evidence[i].Name, r.Evidence[i].UID, r.Evidence[i].At = "", 0, 0
	}
}

// reset empties a record, and keeps the room of its lists.
func (r *Record) reset() {
	*r = Record{Evidence: emptied(r.Evidence), Saved: deliver.Saved{Routes: emptied(r.Routes), Destinations: emptied(r.Destinations)}}
}

func emptied[T any](list []T) []T {
	clear(list[:cap(list)])
	return list[:0]
}

// appendEmpty adds an empty record to a list, in the memory of one that was there before.
func appendEmpty(records []Record) ([]Record, *Record) {
	records = slices.Grow(records, 1)[:len(records)+1]
	added := &records[len(records)-1]
	added.reset()
	return records, added
}

// clone returns a copy that a reset of r leaves as it is.
func (r Record) clone() *Record {
	r.Evidence, r.Routes, r.Destinations = slices.Clone(r.Evidence), slices.Clone(r.Routes), slices.Clone(r.Destinations)
	return &r
}

// fill gives an empty record enough of an entry to go on. Lists bring the rest back.
func (r *Record) fill(entry *deliver.Entry) {
	e, common := entry.Episode, entry.Episode.Common()
	*r = Record{
		Cluster: common.Cluster, Identity: e.Identity(), Facts: common.Facts, Episode: e.ID, Generation: e.Generation, Scheme: decode.HashScheme(),
		Foreign: foreign(e.Workload.Kind), GroupGuessed: e.GroupGuessed, GroupInFingerprint: e.GroupInFingerprint,
		NamespaceSeen: e.NamespaceSeen, ReportedSeverity: common.ReportedSeverity, Exception: common.Exception,
		Opened: e.Opened, Changed: e.Changed, FirstSeen: e.FirstSeen, User: e.User(),
		LastSeen: e.LastSeen, Count: int(e.Count), Objects: uint32(e.ObjectCount),
		Evidence: r.Evidence, Release: releaseRecord(e.Release), Saved: r.Saved,
	}
	for i := range e.Evidence {
		r.Evidence = append(r.Evidence, evidenceRecord(&e.Evidence[i]))
	}
	entry.Save(&r.Saved)
	r.Message, _ = model.Shorten(e.Message(), maxStoredMessage)
	if e.Users.Len() > 1 {
		r.EarlierUsers = e.Users.Slice()[1:]
	}
	if e.LearntKind() != e.PolicyKind() {
		r.LearntKind = e.LearntKind()
	}
	if e.Ended != 0 {
		r.Cleared, r.Ended, r.Reason = e.Improved, e.Ended, e.Reason()
		if e.Basis != nil {
			r.Basis = e.Basis.Name
		}
	}
}

// ToEpisode is the reverse of fill.
func (r *Record) ToEpisode() track.Stored {
	e := track.Stored{Message: r.Message, Episode: model.Episode{
		Namespace: r.Namespace, Workload: model.RefOf(r.Workload), ID: r.Episode, Generation: r.Generation,
		GroupGuessed: r.GroupGuessed, GroupInFingerprint: r.GroupInFingerprint, NamespaceSeen: r.NamespaceSeen,
		Basis: lifecycle.Named(r.Basis), Release: r.Release.toRelease(),
		Opened: r.Opened, Changed: r.Changed, Improved: r.Cleared, Ended: r.Ended, FirstSeen: r.FirstSeen, LastSeen: r.LastSeen,
		Count: int32(min(r.Count, math.MaxInt32)), ObjectCount: int32(min(r.Objects, math.MaxInt32)),
	}}
	e.SetCommon(model.Common{
		Cluster: r.Cluster, Engine: r.Engine, PolicyKind: r.PolicyKind, Policy: r.Policy, Rule: r.Rule, LearntKind: cmp.Or(r.LearntKind, r.PolicyKind),
		Facts: r.Facts, ReportedSeverity: r.ReportedSeverity, Reason: r.Reason, Exception: r.Exception,
	})
	if r.User != "" {
		e.Users = append([]string{r.User}, r.EarlierUsers...)
	}
	if r.Scheme == "" {
		r.upgrade(&e.Episode)
		return e
	}
	e.Evidence = make([]model.Evidence, 0, len(r.Evidence))
	for i := range r.Evidence {
		evidence := r.Evidence[i].toEvidence()
		if r.Scheme != decode.HashScheme() {
			// Its hash would differ from that of the same spec, and look like an edit.
			evidence.Spec = 0
		}
		e.Evidence = append(e.Evidence, evidence)
	}
	return e
}

// foreign reports whether a kind only shares its name with a workload of
// Kubernetes' own. The first release reads that in place of the group.
func foreign(kind model.Kind) bool {
	guess := model.GuessKind(kind.Name())
	return kind != guess && (guess.Group() != "" || guess == model.Pod)
}
