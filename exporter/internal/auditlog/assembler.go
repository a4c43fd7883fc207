package auditlog

import (
	"errors"
	"time"
)

// These bound the memory that one audit takes. What is past them is not kept,
// so the lines no longer add up and the result is incomplete.
const (
	MaxFindings    = 250_000
	maxConstraints = 10_000
	maxTextBytes   = 64 << 20
)

// Assembler gathers the lines of one Pod's log into audits, one at a time. Two
// Pods need two Assemblers, so that their lines never add up to one count.
type Assembler struct {
	done func(*Audit)
	// open is the audit that is being read, or nil between audits.
	open *assembly
	// previous is when the last audit that was handed over began.
	previous time.Time
}

// assembly is an audit, and what is needed only while it is being read.
type assembly struct {
	*Audit
	id         string
	findings   int
	disordered bool
	// texts holds one copy of each string, since findings repeat most of theirs.
	texts     map[string]string
	textBytes int
}

// NewAssembler returns an Assembler that hands each audit to done, when it
// finishes or when it turns out to have been cut short.
func NewAssembler(done func(*Audit)) *Assembler { return &Assembler{done: done} }

// Line reads one line, without its line break, and keeps no reference to it. An
// error means that a line of an audit was lost; later lines are still read.
func (a *Assembler) Line(text []byte) error {
	l, err := parse(text)
	if l == nil {
		return err
	}
	switch l.EventType {
	case auditStarted, violationAudited, constraintAudited, auditFinished:
		return a.event(l)
	}
	// Some errors are logged without an ID.
	if a.open != nil && (l.AuditID == a.open.id || l.AuditID == "") {
		a.open.Skipped.note(l)
	}
	return nil
}

func (a *Assembler) event(l *line) error {
	if a.open == nil || a.open.id != l.AuditID || l.EventType == auditStarted {
		began, err := l.began()
		if err != nil {
			return err
		}
		a.Flush()
		a.open = &assembly{
			Audit: &Audit{Began: began, Previous: a.previous, Results: map[Constraint]*Result{}},
			id:    l.AuditID, texts: map[string]string{},
		}
	}
	a.open.advance(l.time())
	switch l.EventType {
	case violationAudited:
		return a.open.addFinding(l)
	case constraintAudited:
		return a.open.setTotal(l)
	case auditFinished:
		a.open.Finished = true
		a.Flush()
	}
	return nil
}

// Flush hands over the audit that is being read, if any. Call it when the log ends.
func (a *Assembler) Flush() {
	ended := a.open
	if ended == nil {
		return
	}
	a.open, a.previous = nil, ended.Began
	for _, result := range ended.Results {
		result.Disordered = ended.disordered
	}
	if ended.Ended.Before(ended.Began) {
		ended.Ended = ended.Began
	}
	a.done(ended.Audit)
}

// advance notes a line's time. One goroutine logs an audit, so an earlier time
// means that a stretch was repeated, which could make up for lines that were lost.
func (s *assembly) advance(at time.Time) {
	if at.Before(s.Ended) {
		s.disordered = true
		return
	}
	s.Ended = at
}

func (s *assembly) addFinding(l *line) error {
	if l.ResourceKind == "" || l.ResourceName == "" {
		return errors.New("a finding has no resource_kind or no resource_name")
	}
	result, err := s.result(l)
	if err != nil || s.findings == MaxFindings || s.textBytes > maxTextBytes {
		return err
	}
	s.findings++
	result.Findings = append(result.Findings, Finding{
		Object: Object{
			Group: s.share(l.ResourceGroup), Kind: s.share(l.ResourceKind),
			Namespace: s.share(l.ResourceNamespace), Name: s.share(l.ResourceName),
		},
		Message: s.share(l.Message), Actions: s.share(l.actions()),
	})
	return nil
}

func (s *assembly) setTotal(l *line) error {
	total, err := l.count()
	if err != nil {
		return err
	}
	result, err := s.result(l)
	if err != nil {
		return err
	}
	result.Total = total
	return nil
}

func (s *assembly) result(l *line) (*Result, error) {
	constraint, err := l.constraint()
	if err != nil {
		return nil, err
	}
	if s.Results[constraint] == nil {
		if len(s.Results) == maxConstraints {
			return nil, errors.New("an audit names more than 10,000 Constraints")
		}
		s.Results[constraint] = &Result{}
	}
	return s.Results[constraint], nil
}

func (s *assembly) share(text string) string {
	if shared, ok := s.texts[text]; ok {
		return shared
	}
	s.texts[text] = text
	s.textBytes += len(text)
	return text
}
