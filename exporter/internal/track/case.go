package track

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// The sizes of the samples in a notification.
const (
	maxMessages = 5
	maxUsers    = 5
	maxObjects  = 10
)

// Case is one episode of a violation, and after its end, its tombstone. Only
// the Tracker changes it.
type Case struct {
	schedule.Slot
	violation.Identity
	violation.Facts
	// Cluster is the name at the episode's beginning, so that its fingerprint never changes.
	Cluster     string
	fingerprint [16]byte
	Episode     cluster.Hash
	// Reason is why it ended, or is about to: an ending holds for a while first.
	Reason violation.Reason
	// Opened is zero for a case that was over by the time it was first judged.
	// Changed is when the facts last changed, and Ended is zero until the end is final.
	Opened, Changed, Ended schedule.Instant
	FirstSeen, LastSeen    schedule.Instant
	// weakSince is when the evidence began to show an ending, or milder facts.
	weakSince schedule.Instant

	evidence []evidence
	// messages and users are shared with notifications, so they are replaced, never changed.
	messages, users []string
	// kind is the policy's, which may be learnt after Identity is fixed without it.
	kind string
	// counts are by source, since sources repeat each other. carried is from before a restart.
	counts           [decode.Sources]uint32
	carried, objects uint32
	// Generation orders the episodes of one violation.
	Generation uint32
	// reportedSeverity is what a report gave, as an index of severities.
	reportedSeverity uint8
	flags            caseFlags

	// sibling links the cases of a workload. before and after link those of a policy.
	sibling, before, after *Case
}

type caseFlags uint8

const (
	foreignWorkload caseFlags = 1 << iota
	namespaceSeen
	dirty
	// touched says that what routes or the state see of the case may have changed.
	touched
	restored
	forgotten
)

func (c *Case) has(flag caseFlags) bool { return c.flags&flag != 0 }

// Fingerprint returns the violation's.
func (c *Case) Fingerprint() string { return hex.EncodeToString(c.fingerprint[:]) }

// Key is the fingerprint in bytes.
func (c *Case) Key() [16]byte { return c.fingerprint }

// Open reports whether the episode has begun and not ended.
func (c *Case) Open() bool { return c.Opened != 0 && c.Ended == 0 }

// Count is the approximate number of sightings.
func (c *Case) Count() int { return int(c.carried) + int(slices.Max(c.counts[:])) }

// User is the latest requester, if any is known.
func (c *Case) User() string { return first(c.users) }

// Message is the latest message.
func (c *Case) Message() string { return first(c.messages) }

func first(sample []string) string {
	if len(sample) == 0 {
		return ""
	}
	return sample[0]
}

// Describe fills in all of n that is the same for every destination.
func (t *Tracker) Describe(c *Case, n *violation.Notification) {
	n.Version, n.Fingerprint, n.Episode = violation.RecordVersion, c.Fingerprint(), hashText(c.Episode)
	n.Cluster, n.Identity, n.Facts = c.Cluster, c.Identity, c.Facts
	n.Messages, n.Users, n.Objects = orEmpty(c.messages), orEmpty(c.users), c.sampleObjects()
	n.ObjectCount, n.Count = max(int(c.objects), len(n.Objects)), c.Count()
	n.FirstSeen, n.LastSeen = c.FirstSeen.Time(), c.LastSeen.Time()
	if policy := t.Policy(c); policy != nil {
		n.Runbook = policy.Runbook
	}
}

// Policy returns the cached policy of a case, or nil.
func (t *Tracker) Policy(c *Case) *cluster.Policy {
	return t.cache.Policy(c.Engine, c.kind, c.Policy, c.Namespace)
}

// Workload returns the cached workload of a case, or nil.
func (t *Tracker) Workload(c *Case) *cluster.Object {
	if c.has(foreignWorkload) {
		return nil
	}
	return t.cache.Get(c.Namespace, c.Workload)
}

// orEmpty makes the record say [] and never null.
func orEmpty(sample []string) []string {
	if sample == nil {
		return []string{}
	}
	return sample
}

// sampleObjects names a controller that reported a refusal only if no object is named.
func (c *Case) sampleObjects() []violation.Ref {
	named := slices.ContainsFunc(c.evidence, func(e evidence) bool { return !e.has(reporter) })
	objects := make([]violation.Ref, 0, min(len(c.evidence), maxObjects))
	for i := len(c.evidence) - 1; i >= 0 && len(objects) < maxObjects; i-- {
		if e := &c.evidence[i]; e.has(reporter) != named && !slices.Contains(objects, e.object) {
			objects = append(objects, e.object)
		}
	}
	return objects
}

const ellipsis = "…"

// shorten returns valid UTF-8 of at most limit bytes, which shows if it was cut.
func shorten(text string, limit int) (string, bool) {
	text = strings.TrimSpace(text)
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\ufffd")
	}
	if len(text) <= limit {
		return text, false
	}
	end := max(limit-len(ellipsis), 0)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis, true
}

// cutFrom reports whether short is long as an engine, or the state, cut it.
func cutFrom(short, long string) bool {
	stem, cut := strings.CutSuffix(short, ellipsis)
	if !cut {
		stem, cut = strings.CutSuffix(short, "...")
	}
	return cut && len(stem) > 0 && strings.HasPrefix(long, stem)
}

func (t *Tracker) noteMessage(c *Case, text string) {
	if text == "" || slices.Contains(c.messages, text) {
		return
	}
	text, cut := shorten(text, t.Limits.MessageBytes)
	if cut {
		t.metrics.LimitHits.WithLabelValues("message_bytes").Inc()
	}
	if text == "" || slices.ContainsFunc(c.messages, func(known string) bool { return known == text || cutFrom(text, known) }) {
		return
	}
	sample, room := []string{t.cache.Intern(text)}, t.Limits.MessageBytes-len(text)
	for _, known := range c.messages {
		if len(sample) < maxMessages && len(known) <= room && !cutFrom(known, text) {
			sample, room = append(sample, known), room-len(known)
		}
	}
	c.messages = sample
}

const maxUser = 256

// noteUser reports whether the latest requester changed. A late sighting does
// not make its user the latest.
func (t *Tracker) noteUser(c *Case, user string, latest bool) bool {
	if user == "" || user == c.User() {
		return false
	}
	user, _ = shorten(user, maxUser)
	user, before := t.cache.Intern(user), c.User()
	if latest {
		c.users = append([]string{user}, slices.DeleteFunc(slices.Clone(c.users), func(known string) bool { return known == user })...)
	} else if !slices.Contains(c.users, user) {
		c.users = append(slices.Clip(c.users), user)
	}
	c.users = c.users[:min(len(c.users), maxUsers)]
	return c.User() != before
}
