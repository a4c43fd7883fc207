package track

import (
	"hash/maphash"
	"math"
	"slices"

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

// sample adds a sighting to the episode's counts, times and samples.
func (t *Tracker) sample(v *tracked, s *model.Sighting, object model.Ref) {
	count := &v.counts[s.Source]
	*count = uint32(min(int64(*count)+int64(s.Count), math.MaxInt32))
	v.Count = int(v.storedCount) + int(slices.Max(v.counts[:]))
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
	if s.Severity != "" && s.Severity != v.ReportedSeverity {
		v.ReportedSeverity, v.modified = s.Severity, true
	}
}

func (t *Tracker) noteMessage(v *tracked, text string) {
	if text == "" || slices.Contains(v.Messages, text) {
		return
	}
	text, cut := model.Shorten(text, t.Limits.MessageBytes)
	if cut {
		t.metrics.LimitHits.WithLabelValues("message_bytes").Inc()
	}
	if text == "" || t.hasMessage(v, text) {
		return
	}
	sample, room := []string{t.cache.Intern(text)}, t.Limits.MessageBytes-len(text)
	for _, known := range v.Messages {
		if len(sample) < maxMessages && len(known) <= room && !model.CutFrom(known, text) {
			sample, room = append(sample, known), room-len(known)
		}
	}
	v.Messages = sample
}

// hasMessage reports whether the sample says already what text does.
func (t *Tracker) hasMessage(v *tracked, text string) bool {
	return slices.ContainsFunc(v.Messages, func(known string) bool {
		return model.CutFrom(text, known) || t.Engines.Named(v.Engine).SameMessage(text, known)
	})
}

// noteUser does not make the user of a late sighting the latest.
func (t *Tracker) noteUser(v *tracked, user string, latest bool) {
	if user == "" || user == v.User() {
		return
	}
	user, _ = model.Shorten(user, maxName)
	user, before := t.cache.Intern(user), v.User()
	if latest {
		others := slices.DeleteFunc(slices.Clone(v.Users), func(known string) bool { return known == user })
		v.Users = append([]string{user}, others...)
	} else if !slices.Contains(v.Users, user) {
		v.Users = append(slices.Clip(v.Users), user)
	}
	v.Users = v.Users[:min(len(v.Users), maxUsers)]
	// Routes can match the latest requester.
	v.modified = v.modified || v.User() != before
}

// maxSeen bounds the objects that are remembered beside the sample. Past it, some count twice.
const maxSeen = 50_000

func (t *Tracker) noteObject(v *tracked, object model.Ref) {
	if slices.Contains(v.Objects, object) {
		return
	}
	if _, seen := v.seen[t.hashRef(object)]; seen {
		return
	}
	v.ObjectCount++
	if len(v.Objects) < maxObjects {
		v.Objects = append(make([]model.Ref, 0, len(v.Objects)+1), v.Objects...)
		v.Objects = v.Objects[:len(v.Objects)+1]
	} else if oldest := v.Objects[maxObjects-1]; t.cache.Get(v.Namespace, oldest) != nil {
		// An object that exists will be sighted again. A refused Pod has a new name each time.
		if v.seen == nil || len(v.seen) == maxSeen {
			v.seen = map[uint32]struct{}{}
		}
		v.seen[t.hashRef(oldest)] = struct{}{}
	}
	copy(v.Objects[1:], v.Objects)
	v.Objects[0] = t.cache.InternRef(model.Key{Namespace: v.Namespace, Ref: object})
}

func (t *Tracker) hashRef(ref model.Ref) uint32 { return uint32(maphash.Comparable(t.seed, ref)) }

// restoreSamples shares a stored episode's strings with the cache, and sets its
// counts aside: the lists that follow bring again whatever is still there.
func (t *Tracker) restoreSamples(v *tracked) {
	messages, users := v.Messages, v.Users
	v.Messages, v.Users = nil, nil
	for _, message := range messages {
		t.noteMessage(v, message)
	}
	for _, user := range users {
		t.noteUser(v, user, false)
	}
	v.storedCount, v.storedObjects = uint32(max(v.Count, 0)), uint32(max(v.ObjectCount, 0))
	v.ObjectCount = 0
	for i := range v.Evidence {
		e := &v.Evidence[i]
		e.Object = t.cache.InternRef(model.Key{Namespace: v.Namespace, Ref: e.Object})
		if !e.Stuck || e.Object.Kind == model.Pod {
			t.noteObject(v, e.Object)
		}
	}
}

// mergeStoredCounts is for when the lists are in. They have counted again what the stored counts had.
func (v *tracked) mergeStoredCounts() {
	recounted := slices.Max(v.counts[:])
	v.storedCount -= min(v.storedCount, recounted)
	v.Count = int(v.storedCount + recounted)
	v.ObjectCount = max(v.ObjectCount, int(v.storedObjects))
}
