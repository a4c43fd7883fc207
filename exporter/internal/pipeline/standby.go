package pipeline

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// A standby reads all that a leader reads, and judges none of it. It keeps the
// cache, and the sightings that a list would give. Lead restores the state and
// then hands those sightings over as a list, so a takeover is a restart without
// the wait for the API server, and comes to the same verdicts.

const (
	// maxDeferred bounds the bytes of a standby's sightings.
	maxDeferred = 96 << 20
	// catchUp is how long a watch that is back may take to deliver what it missed.
	catchUp = 5 * time.Second
)

// ErrMustRelist is Lead's answer if what a standby has read may differ from what
// a list would give. The caller stops the Feeds of policies, reports and Events,
// calls StepDown and Lead, and then makes new ones.
var ErrMustRelist = errors.New("policies, reports and Events must be listed again")

// standby is what a term has in place of violations, until it leads.
type standby struct {
	*deferred
	// behind says until when each Feed may be behind the cluster. Its old
	// findings would open again what the last leader has ended.
	behind map[*Feed]schedule.Instant
}

func newStandby(cache *cluster.Cache) *standby {
	return &standby{deferred: newDeferred(cache, maxDeferred), behind: map[*Feed]schedule.Instant{}}
}

// usable returns ErrMustRelist, with the cause, unless s is as good as a list.
func (s *standby) usable(now schedule.Instant) error {
	if !s.complete() {
		return fmt.Errorf("%w: their findings take more than the %d MiB that a standby keeps", ErrMustRelist, s.limit>>20)
	}
	for feed, until := range s.behind {
		if now < until {
			return fmt.Errorf("%w: the watch of %s was interrupted", ErrMustRelist, feed.kind.Resource)
		}
	}
	return nil
}

// deferSightings keeps the sightings of an Event, a report or a policy until the takeover.
func (p *Pipeline) deferSightings(origin model.Hash, found []model.Sighting, now schedule.Instant) {
	for i := range found {
		s := &found[i]
		p.warmKinds(s, now)
		// If it is deleted before the takeover, a refused edit must not look like a refused creation.
		s.Existed = s.Existed || s.Class != model.Finding && p.cache.Get(s.Object.Namespace, s.Object.Ref) != nil
		message, _ := model.Shorten(s.Message, p.config.Limits.MessageBytes)
		// None of these may hold on to the text that it was cut from.
		s.Message, s.User = p.cache.Intern(message), p.cache.Intern(s.User)
		s.Policy, s.PolicyKind = p.cache.Intern(s.Policy), p.cache.Intern(s.PolicyKind)
		s.Rule, s.Binding = p.cache.Intern(s.Rule), strings.Clone(s.Binding)
	}
	p.term.standby.set(origin, found)
}

// originGone says that a list would no longer give the sightings of an Event, a report or a policy.
func (p *Pipeline) originGone(origin model.Hash) {
	if p.term.standby != nil {
		p.term.standby.delete(origin)
	}
}

// interrupted notes, on a standby, that what the Feed has delivered is getting old.
// Objects and Others are not listed again for a takeover: no verdict rests on their watch while it is down.
func (f *Feed) interrupted() {
	if s := f.p.term.standby; s != nil && f.used && f.kind.Role != decode.Objects && f.kind.Role != decode.Others {
		s.behind[f] = schedule.Never
	}
}

// resumed ends an interruption.
func (f *Feed) resumed(now schedule.Instant) {
	if s := f.p.term.standby; s != nil && s.behind[f] == schedule.Never {
		s.behind[f] = now.Add(catchUp)
	}
}
