package track

import (
	"math"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/intern"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// The sizes of the samples in a notification.
const (
	maxMessages = 5
	maxUsers    = 5
	maxObjects  = 10
	// maxName bounds the name of a user or an exception.
	maxName = 256
)

// pools lets episodes share their samples. Those of one workload have the same
// objects, and those of one rule often the same messages.
type pools struct {
	texts   intern.Lists[string]
	objects intern.Lists[model.Ref]
	refs    intern.Pool[model.Ref]
}

// sample adds a sighting to the episode's counts, times and samples.
func (t *Tracker) sample(v *tracked, s *model.Sighting, object model.Ref) {
	v.counts[s.Source] = addCounts(v.counts[s.Source], s.Count)
	v.Count = addCounts(v.storedCount, int(slices.Max(v.counts[:])))
	if v.Opened == 0 {
		v.FirstSeen = min(v.FirstSeen, s.First)
	}
	t.noteUser(v, s.User, s.At >= v.LastSeen)
	v.LastSeen = max(v.LastSeen, s.At)
	t.noteMessage(v, s.Message)
	// A controller's Event names the controller, and not what was refused.
	if s.Source != model.FailedCreate {
		t.noteObject(v, object)
	}
	if s.Severity != "" && s.Severity != v.Common().ReportedSeverity {
		v.Edit(func(c *model.Common) { c.ReportedSeverity = s.Severity })
		v.modified = true
	}
}

// addCounts stops at the largest count.
func addCounts(count int32, more int) int32 { return int32(min(int(count)+more, math.MaxInt32)) }

func (t *Tracker) noteMessage(v *tracked, text string) {
	if text == "" || v.Messages.Contains(text) {
		return
	}
	text, cut := model.Shorten(text, t.Limits.MessageBytes)
	if cut {
		t.metrics.LimitHits.WithLabelValues("message_bytes").Inc()
	}
	if text == "" || t.hasMessage(v, text) {
		return
	}
	sample := append(make([]string, 0, maxMessages), t.cache.Intern(text))
	room := t.Limits.MessageBytes - len(text)
	for known := range v.Messages.All() {
		if len(sample) < maxMessages && len(known) <= room && !model.CutFrom(known, text) {
			sample, room = append(sample, known), room-len(known)
		}
	}
	v.Messages = t.texts.Of(sample...)
}

// hasMessage reports whether the sample says already what text does.
func (t *Tracker) hasMessage(v *tracked, text string) bool {
	return v.Messages.ContainsFunc(func(known string) bool {
		return model.CutFrom(text, known) || t.Engines.Named(v.Engine()).SameMessage(text, known)
	})
}

// noteUser does not make the user of a late sighting the latest.
func (t *Tracker) noteUser(v *tracked, user string, latest bool) {
	if user == "" || user == v.User() {
		return
	}
	user, _ = model.Shorten(user, maxName)
	user, before := t.cache.Intern(user), v.User()
	users := slices.AppendSeq(make([]string, 0, maxUsers+1), v.Users.All())
	if latest {
		users = slices.DeleteFunc(users, func(known string) bool { return known == user })
		users = slices.Insert(users, 0, user)
	} else if !slices.Contains(users, user) {
		users = append(users, user)
	}
	v.Users = t.texts.Of(users[:min(len(users), maxUsers)]...)
	// Routes can match the latest requester.
	v.modified = v.modified || v.User() != before
}

// maxSeen bounds the objects that are remembered beside the sample. Past it, some count twice.
const maxSeen = 50_000

func (t *Tracker) noteObject(v *tracked, object model.Ref) {
	if v.Objects.Contains(object) || v.saw(object) {
		return
	}
	v.ObjectCount = addCounts(v.ObjectCount, 1)
	sample := append(make([]model.Ref, 0, maxObjects+1), t.cache.InternRef(model.Key{Namespace: v.Namespace, Ref: object}))
	sample = slices.AppendSeq(sample, v.Objects.All())
	// An object that exists will be sighted again. A refused Pod has a new name each time.
	if len(sample) > maxObjects && t.cache.Get(v.Namespace, sample[maxObjects]) != nil {
		v.remember(sample[maxObjects])
	}
	v.Objects = t.objects.Of(sample[:min(len(sample), maxObjects)]...)
}

// remember notes an object that leaves the sample.
func (v *tracked) remember(object model.Ref) {
	if v.seen == nil || len(v.seen) == maxSeen {
		v.seen = map[uint32]struct{}{}
	}
	v.seen[shortHash(object)] = struct{}{}
}

// saw reports whether an object has been in the sample.
func (v *tracked) saw(object model.Ref) bool {
	if v.seen == nil {
		return false
	}
	_, seen := v.seen[shortHash(object)]
	return seen
}

func shortHash(ref model.Ref) uint32 { return uint32(ref.Hash() >> 32) }

// shareRef returns a copy of one of an episode's objects, for its evidence to keep.
// That of the workload follows the episode's, when it learns its API group.
func (t *Tracker) shareRef(v *tracked, object model.Ref) *model.Ref {
	if object == v.Workload {
		return &v.Workload
	}
	return t.refs.Of(t.cache.InternRef(model.Key{Namespace: v.Namespace, Ref: object}))
}
