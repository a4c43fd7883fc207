package track

import (
	"cmp"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

const (
	maxSavedMessage = 512
	maxShown        = 50
)

// Saved is a case as the state stores it. docs/state.md describes the fields.
type Saved struct {
	Cluster string `json:"cluster,omitempty"`
	violation.Identity
	violation.Facts
	Episode    cluster.Hash     `json:"episode,string"`
	Generation uint32           `json:"generation,omitempty"`
	Kind       string           `json:"learnt_kind,omitempty"`
	Foreign    bool             `json:"foreign,omitempty"`
	Namespaced bool             `json:"namespace_seen,omitempty"`
	Reported   string           `json:"reported_severity,omitempty"`
	Opened     schedule.Instant `json:"opened,omitempty"`
	Changed    schedule.Instant `json:"changed,omitempty"`
	Cleared    schedule.Instant `json:"cleared,omitempty"`
	Ended      schedule.Instant `json:"ended,omitempty"`
	Reason     violation.Reason `json:"reason,omitempty"`
	FirstSeen  schedule.Instant `json:"first_seen"`
	User       string           `json:"user,omitempty"`
	Evidence   []SavedEvidence  `json:"evidence,omitempty"`

	// These change with every sighting, and are written only along with the rest.
	LastSeen schedule.Instant `json:"last_seen"`
	Count    int              `json:"count"`
	Objects  uint32           `json:"object_count"`
	Message  string           `json:"message,omitempty"`
	// EarlierUsers lets redaction find their names in the message.
	EarlierUsers []string `json:"earlier_users,omitempty"`
}

// SavedEvidence stands for all the evidence that differs from it only in its
// object's name and its time.
type SavedEvidence struct {
	Class     string           `json:"class"`
	Kind      string           `json:"kind"`
	Action    violation.Action `json:"action,omitempty"`
	Verdict   string           `json:"verdict"`
	Spec      cluster.Hash     `json:"spec,string,omitempty"`
	Policy    cluster.Hash     `json:"policy,string,omitempty"`
	Stuck     bool             `json:"stuck,omitempty"`
	Reporter  bool             `json:"reporter,omitempty"`
	Foreign   bool             `json:"foreign,omitempty"`
	Existed   bool             `json:"existed,omitempty"`
	WasListed bool             `json:"was_listed,omitempty"`

	Name string           `json:"name"`
	UID  cluster.Hash     `json:"uid,string,omitempty"`
	At   schedule.Instant `json:"at"`
}

// Steady clears what changes with every sighting, so that what is left says
// whether the case is worth writing again.
func (s *Saved) Steady() {
	s.LastSeen, s.Count, s.Objects, s.Message, s.EarlierUsers = 0, 0, 0, "", nil
	for i := range s.Evidence {
		s.Evidence[i].Name, s.Evidence[i].UID, s.Evidence[i].At = "", 0, 0
	}
}

// Save returns enough of c to go on. Lists bring the rest back.
func (c *Case) Save() Saved {
	s := Saved{
		Cluster: c.Cluster, Identity: c.Identity, Facts: c.Facts, Episode: c.Episode, Generation: c.Generation,
		Foreign: c.has(foreignWorkload), Namespaced: c.has(namespaceSeen), Reported: string(severities[c.reportedSeverity]),
		Opened: c.Opened, Changed: c.Changed, FirstSeen: c.FirstSeen, User: c.User(),
		LastSeen: c.LastSeen, Count: c.Count(), Objects: c.objects, EarlierUsers: c.users[min(len(c.users), 1):],
	}
	s.Message, _ = shorten(c.Message(), maxSavedMessage)
	if c.kind != c.PolicyKind {
		s.Kind = c.kind
	}
	if c.Ended != 0 {
		s.Cleared, s.Ended, s.Reason = c.weakSince, c.Ended, c.Reason
	}
	// One of each class and kind: the newest of those that are still open, if any is.
	var chosen []*evidence
	for i := range c.evidence {
		e := &c.evidence[i]
		same := slices.IndexFunc(chosen, func(o *evidence) bool { return o.class == e.class && o.object.Kind == e.object.Kind })
		if same < 0 {
			chosen = append(chosen, e)
		} else if o := chosen[same]; cmp.Or(cmp.Compare(min(o.verdict, expired), min(e.verdict, expired)), cmp.Compare(e.at, o.at)) >= 0 {
			chosen[same] = e
		}
	}
	slices.SortFunc(chosen, func(a, b *evidence) int {
		return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.object.Kind, b.object.Kind))
	})
	for _, e := range chosen {
		v := e.verdict
		if v == moot {
			// The caches will show it again, and a CronJob's runs are not worth a write.
			v = live
		}
		s.Evidence = append(s.Evidence, SavedEvidence{
			Class: e.class.String(), Kind: e.object.Kind, Name: e.object.Name, UID: e.uid, At: e.at,
			Action: actions[e.action], Verdict: verdicts[v], Spec: e.spec, Policy: e.policy,
			Stuck: e.has(stuck), Reporter: e.has(reporter), Foreign: e.has(foreignObject),
			Existed: e.has(existed), WasListed: e.has(wasListed),
		})
	}
	return s
}

// Restore adds a saved case. The episodes of one violation must come oldest first.
func (t *Tracker) Restore(s *Saved, now schedule.Instant) *Case {
	intern := t.cache.Intern
	c := &Case{
		Cluster: intern(s.Cluster), Episode: s.Episode, Generation: s.Generation,
		Identity: violation.Identity{
			Namespace: intern(s.Namespace), Workload: t.internRef(cluster.Key{Namespace: s.Namespace, Ref: s.Workload}),
			Engine: intern(s.Engine), Policy: intern(s.Policy), PolicyKind: intern(s.PolicyKind), Rule: intern(s.Rule),
		},
		Facts: InternFacts(s.Facts), Reason: s.Reason, reportedSeverity: code(severities, violation.Severity(s.Reported)),
		Opened: s.Opened, Changed: s.Changed, Ended: s.Ended, weakSince: s.Cleared, FirstSeen: s.FirstSeen, LastSeen: s.LastSeen,
		kind: intern(cmp.Or(s.Kind, s.PolicyKind)), carried: uint32(max(s.Count, 0)), objects: s.Objects,
		flags: restored | flagIf(s.Foreign, foreignWorkload) | flagIf(s.Namespaced, namespaceSeen),
	}
	c.name()
	t.noteMessage(c, s.Message)
	for _, user := range append([]string{s.User}, s.EarlierUsers...) {
		t.noteUser(c, user, false)
	}
	c.evidence = make([]evidence, len(s.Evidence))
	for i, e := range s.Evidence {
		c.evidence[i] = evidence{
			object: t.internRef(cluster.Key{Namespace: s.Namespace, Ref: violation.Ref{Kind: e.Kind, Name: e.Name}}),
			uid:    e.UID, at: e.At, heard: e.At, spec: e.Spec, policy: e.Policy,
			class:  decode.Class(code([]string{decode.Finding.String(), decode.Admission.String(), decode.Refusal.String()}, e.Class)),
			action: code(actions, e.Action), verdict: verdict(code(verdicts, e.Verdict)),
			flags: flagIf(e.Stuck, stuck) | flagIf(e.Reporter, reporter) | flagIf(e.Foreign, foreignObject) |
				flagIf(e.Existed, existed) | flagIf(e.WasListed, wasListed),
		}
	}

	previous := t.find(&decode.Sighting{Object: cluster.Key{Namespace: c.Namespace}, Engine: c.Engine, Policy: c.Policy, Rule: c.Rule, PolicyKind: c.kind}, c.Workload)
	if previous != nil && previous.kind == c.kind {
		// A crash between two shards' writes can leave an episode open beside its successor.
		if previous.Ended == 0 {
			previous.Reason = violation.Expired
			t.end(previous, now)
		}
		t.forget(previous)
	}
	if t.insert(c); c.Ended != 0 {
		t.tombstones.Set(c, c.Ended)
	} else if c.Opened != 0 {
		t.tally.add(c.Facts, 1)
	}
	return c
}

// InternFacts returns f with strings that take no memory of their own.
func InternFacts(f violation.Facts) violation.Facts {
	f.Action, f.Severity = actions[code(actions, f.Action)], severities[code(severities, f.Severity)]
	return f
}

func flagIf[F caseFlags | evidenceFlags](set bool, flag F) F {
	if set {
		return flag
	}
	return 0
}

// Evidence returns a sample for the page, newest first.
func (c *Case) Evidence() []status.Evidence {
	shown := make([]status.Evidence, len(c.evidence))
	for i, e := range c.evidence {
		shown[i] = status.Evidence{
			Kind: e.class.String(), Object: e.object, Action: actions[e.action],
			Listed: e.has(listed), Verdict: verdicts[e.verdict], LastSeen: e.at.Time(),
		}
	}
	slices.SortStableFunc(shown, func(a, b status.Evidence) int { return b.LastSeen.Compare(a.LastSeen) })
	return shown[:min(len(shown), maxShown)]
}
