package pipeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// An audit reaches us twice, in either order: in each policy's status, and in
// the engine's log. This file joins the two into the policy's cluster.Audit.

// logWait is how long a status waits for the log of its audit, if the audit
// before had one. Only the log says what the audit skipped.
const logWait = 30 * time.Second

// audits is what a term keeps of the engines' logs.
type audits struct {
	logs map[string]*engineLog
	// deadline is the first AwaitLogUntil of any policy.
	deadline schedule.Instant
}

func newAudits() audits { return audits{logs: map[string]*engineLog{}, deadline: schedule.Never} }

// engineLog is one engine's.
type engineLog struct {
	// latest has lost the Results that a policy has taken. began is its start, but not in our future.
	latest *cluster.LoggedAudit
	began  schedule.Instant
	// alone says that no other Pod was auditing at the time.
	alone bool

	// pod logged the last audit to arrive, which ended at podEnded. othersEnded is the last end of any other Pod's.
	pod                   string
	podEnded, othersEnded schedule.Instant
}

// notePod reports whether a Pod has been the only one to audit since its
// previous audit began. During a rollout the new Pod may not have loaded all
// that its policies look up, and then finds less than there is.
func (l *engineLog) notePod(pod string, audit *cluster.LoggedAudit) bool {
	if pod != l.pod {
		l.pod, l.othersEnded = pod, max(l.othersEnded, l.podEnded)
	}
	l.podEnded = audit.Ended
	return l.othersEnded == 0 || l.othersEnded < audit.Previous
}

// PutAudit takes ownership of an audit from a Pod's log. Only a leader may call it.
func (p *Pipeline) PutAudit(pod string, audit *cluster.LoggedAudit) {
	now := p.lock()
	defer p.unlock(now)
	log := p.term.audits.logs[audit.Engine]
	if log == nil {
		log = &engineLog{}
		p.term.audits.logs[audit.Engine] = log
	}
	alone := log.notePod(pod, audit)
	if audit.Began < log.began {
		return
	}
	if log.latest == nil || log.latest.Began != audit.Began {
		log.began = min(audit.Began, now)
	}
	log.latest, log.alone = audit, alone

	for _, policy := range p.cache.Policies() {
		if policy.Engine != audit.Engine || policy.Audit == nil {
			continue
		}
		before := policy.Audit
		if logged := p.readLog(policy, before.Status, now); logged != nil {
			policy.Audit = cluster.Join(before.Status, logged)
			p.auditChanged(policy, before)
		}
	}
	// What is left is about policies that are deleted, yet to arrive, or of a kind that cannot be listed.
	for name, result := range audit.Results {
		if !p.cache.PoliciesListed(name.Kind) && p.cache.Policy(audit.Engine, name.Kind, name.Name, "") == nil {
			p.sightLogged(result, log.began, now)
		}
	}
}

// readLog sights a policy's findings in the latest log, and returns the log's
// account of the audit. That is nil if it would add nothing to the status's.
func (p *Pipeline) readLog(policy *cluster.Policy, own *cluster.Audit, now schedule.Instant) *cluster.Audit {
	log := p.term.audits.logs[policy.Engine]
	if log == nil {
		return nil
	}
	name := cluster.PolicyName{Kind: policy.Kind, Name: policy.Name}
	result, named := log.latest.Results[name]
	delete(log.latest.Results, name)
	logged := &cluster.Audit{ID: log.latest.Began, Began: log.began, Listed: map[model.Key]bool{}, Skipped: log.latest.Skipped}
	sameAudit, outdated := logged.ID == own.ID, logged.Precedes(own)
	switch {
	case sameAudit && !named:
		return logged
	case !named || outdated && own.Complete:
		return nil
	case !sameAudit && logged.Began < policy.Version.Earliest:
		// It is about an earlier version, or an earlier policy of this name.
		return nil
	}
	listed, read := p.sightLogged(result, logged.Began, now)
	if outdated {
		return nil
	}
	logged.Listed, logged.Total = listed, max(result.Total, read)
	logged.Omitted = logged.Total - read
	logged.Complete = result.Complete && logged.Omitted == 0 && log.alone
	return logged
}

// sightLogged hands a result's findings to attribution. It returns their objects, and how many could be read.
func (p *Pipeline) sightLogged(result cluster.LoggedResult, began, now schedule.Instant) (listed map[model.Key]bool, read int) {
	listed = map[model.Key]bool{}
	for s := range result.Findings {
		if err := s.Validate(); err != nil {
			p.lostAuditLine("policy", s.Policy, "error", err)
			continue
		}
		read++
		s.Object = model.Key{Namespace: p.cache.Intern(s.Object.Namespace), Ref: p.cache.InternRef(s.Object)}
		s.First, s.At = began, began
		listed[s.Object] = true
		p.metrics.Sightings.WithLabelValues(s.Engine, s.Source.String()).Inc()
		p.term.attributor.Add(s, now)
	}
	return listed, read
}

// UnreadableAuditLine takes a line that was lost to an audit. place says where it is.
func (p *Pipeline) UnreadableAuditLine(place string, err error) {
	now := p.lock()
	defer p.unlock(now)
	p.lostAuditLine("log", place, "error", err)
}

func (p *Pipeline) lostAuditLine(args ...any) {
	p.metrics.Unreadable.WithLabelValues("AuditLog").Inc()
	p.warn("unreadable line of an audit log ignored, so its audit ends nothing", args...)
}

// joinLog replaces the audit in a policy's status with what that and the log say
// together. before is the policy's last Audit, or nil. It returns the status's
// findings without those that are no news.
func (p *Pipeline) joinLog(policy *cluster.Policy, before *cluster.Audit, found []model.Sighting, now schedule.Instant) []model.Sighting {
	own := policy.Audit
	var logged *cluster.Audit
	if before != nil {
		logged = before.Log
	}
	if before != nil && before.Status.ID == own.ID {
		// The same audit again, as when only the policy's other status changes.
		own.Began = before.Status.Began
	}
	// A standby keeps only the findings that it was given last.
	if before != nil && before.Status.ID == own.ID && p.term.standby == nil {
		found = slices.DeleteFunc(found, func(s model.Sighting) bool { return before.Status.Listed[s.Object] })
	}
	if logged == nil || logged.ID != own.ID {
		logged = cmp.Or(p.readLog(policy, own, now), logged)
	}
	if logged != nil && logged.Precedes(own) {
		waiting := *before
		waiting.Status, waiting.AwaitLogUntil = own, cmp.Or(before.AwaitLogUntil, now.Add(logWait))
		policy.Audit = &waiting
		p.term.audits.deadline = min(p.term.audits.deadline, waiting.AwaitLogUntil)
		return found
	}
	policy.Audit = cluster.Join(own, logged)
	if logged != nil && own.Precedes(logged) {
		return nil
	}
	return found
}

// tickAudits goes by the status alone where its log has not come.
func (p *Pipeline) tickAudits(now schedule.Instant) {
	if now < p.term.audits.deadline {
		return
	}
	p.term.audits.deadline = schedule.Never
	for _, policy := range p.cache.Policies() {
		before := policy.Audit
		switch {
		case before == nil || before.AwaitLogUntil == 0:
		case now < before.AwaitLogUntil:
			p.term.audits.deadline = min(p.term.audits.deadline, before.AwaitLogUntil)
		default:
			policy.Audit = cluster.Join(before.Status, nil)
			p.auditChanged(policy, before)
		}
	}
}

// EndAudits says that no more of any log will come, so that no status waits for one.
func (p *Pipeline) EndAudits() {
	now := p.lock()
	defer p.unlock(now)
	p.tickAudits(now.Add(logWait))
}

// auditChanged tells the tracker what a policy's new Audit bears on.
func (p *Pipeline) auditChanged(policy *cluster.Policy, before *cluster.Audit) {
	after := policy.Audit
	sameLog := before.Log != nil && before.Log == after.Log
	switch {
	case sameLog && before.ID == after.ID && before.Complete == after.Complete && len(before.Listed) == len(after.Listed):
		// The status has added nothing to the log.
	case before.Complete || after.Complete:
		p.term.tracker.PolicyChanged(policy)
	default:
		// A cut-off list says nothing of the thousands that it never named.
		for _, audit := range [...]*cluster.Audit{before, after} {
			for key := range audit.Listed {
				p.term.tracker.ObjectAudited(key, policy.Name)
			}
		}
	}
}
