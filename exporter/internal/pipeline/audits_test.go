package pipeline_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/gatekeeper"
)

// logLine is a line of the audit that begins now.
func (w *world) logLine(message, fields string) string {
	return fmt.Sprintf(`{"ts":%d,"msg":%q,"process":"audit","audit_id":%q,%s}`, w.now.Unix(), message, w.now.Format(time.RFC3339), fields)
}

func (w *world) findingLine(kind, namespace, name string) string {
	return w.logLine("no limit", fmt.Sprintf(`"event_type":"violation_audited","constraint_kind":"Limits","constraint_name":"memory",`+
		`"constraint_action":"warn","resource_kind":%q,"resource_namespace":%q,"resource_name":%q`, kind, namespace, name))
}

// lastLines end an audit that has some findings.
func (w *world) lastLines(findings int) []string {
	count := w.logLine("", fmt.Sprintf(`"event_type":"constraint_audited","constraint_kind":"Limits","constraint_name":"memory","constraint_violations":"%d"`, findings))
	finish := w.logLine("", `"event_type":"audit_finished"`)
	if findings == 0 {
		return []string{finish}
	}
	return []string{count, finish}
}

// auditOf returns the two accounts of an audit: a status that lists one finding, and the log.
func (w *world) auditOf(found ...object) (status object, log []string) {
	log = []string{w.logLine("", `"event_type":"audit_started"`)}
	for _, o := range found {
		log = append(log, w.findingLine(o.kind.Name, decode.Meta(o.Object).Namespace, o.name()))
	}
	return w.audit("warn", len(found), found[:min(len(found), 1)]...), append(log, w.lastLines(len(found))...)
}

// auditPod is the log of one Pod.
type auditPod struct {
	w      *world
	reader engine.AuditLogReader
	// last is what a new leader would read.
	last []string
}

func (w *world) auditPod(name string) *auditPod {
	return &auditPod{w: w, reader: gatekeeper.Engine{}.AuditLog().NewReader(func(a *cluster.LoggedAudit) { w.PutAudit(name, a) })}
}

func (p *auditPod) write(lines ...string) {
	p.last = lines
	for _, line := range lines {
		if err := p.reader.Line([]byte(line)); err != nil {
			p.w.UnreadableAuditLine("test", err)
		}
	}
	p.reader.Flush()
}

// audit runs a whole audit, a minute after the last.
func (p *auditPod) audit(found ...object) {
	p.w.pass(time.Minute)
	status, log := p.w.auditOf(found...)
	p.write(log...)
	p.w.put(status)
}

// threePods returns Pods a, b and c, whose findings have been told from a Pod's log.
func threePods(w *world) (log *auditPod, a, b, c object) {
	a, b, c = w.pod("a"), w.pod("b"), w.pod("c")
	w.put(a, b, c, w.audit("warn", 0))
	log = w.auditPod("audit-1")
	log.audit(a, b, c)
	w.expect(0, "new Pod/a warn", "new Pod/b warn", "new Pod/c warn")
	return log, a, b, c
}

func (w *world) gaps() string {
	return fmt.Sprint(w.AuditGaps(func(engine string) string { return "Cure " + engine + "." }))
}

func TestLogStatusAndEventsOfAFindingAreOneViolation(t *testing.T) {
	for _, order := range []string{"lse", "les", "sle", "sel", "els", "esl"} {
		t.Run(order, func(t *testing.T) {
			w := newWorld(t, oneReceiver)
			_, _, pod := w.rollout("api")
			bare, log := w.pod("x"), w.auditPod("audit-1")
			w.put(bare, w.audit("warn", 0))
			audit := func(found ...object) {
				w.pass(time.Minute)
				status, lines := w.auditOf(found...)
				for _, step := range order {
					switch step {
					case 'l':
						log.write(lines...)
					case 's':
						w.put(status)
					default:
						w.put(w.finding(found[0]))
					}
					w.pass(time.Second)
				}
			}
			audit(bare, pod)
			audit(bare, pod)
			w.expect(settled, "new Deployment/api warn", "new Pod/x warn")
			for _, row := range w.Violations() {
				equal(t, row.Workload.Name+"'s count", row.Count, 2)
			}
			equal(t, "gaps", w.gaps(), "[]")
			w.redeploy(w.deployment("api", "v2", 1), 2)
			audit(bare, bare)
			w.expect(settled, "fixed Deployment/api")
		})
	}
}

func TestIncompleteLogAddsFindingsAndEndsNone(t *testing.T) {
	// The lines are the start, a, b, d, the count and the end.
	for name, damage := range map[string]func(lines []string) []string{
		"rotated":      func(lines []string) []string { return lines[2:] },
		"sampled":      func(lines []string) []string { return slices.Delete(lines, 2, 3) },
		"cut":          func(lines []string) []string { return lines[:4] },
		"a long line":  func(lines []string) []string { return slices.Replace(lines, 2, 3, lines[2][:150]) },
		"a line twice": func(lines []string) []string { return slices.Insert(lines, 2, lines[2]) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, oneReceiver)
			log, a, b, _ := threePods(w)
			d := w.pod("d")
			w.put(d)
			for range 5 {
				w.pass(time.Minute)
				status, lines := w.auditOf(a, b, d)
				log.write(damage(lines)...)
				w.put(status)
			}
			w.expect(settled, "new Pod/d warn")
			equal(t, "complete", w.metric("audit_complete"), 0)
			log.audit(a, b, d)
			log.audit(a, b, d)
			w.expect(settled, "exempted Pod/c")
			equal(t, "complete", w.metric("audit_complete"), 1)
		})
	}
}

func TestOneLoggedAuditIsNotTakenForTwo(t *testing.T) {
	for _, skew := range []time.Duration{0, 10 * time.Second} {
		w := newWorld(t, oneReceiver)
		log, a, b, _ := threePods(w)
		w.pass(time.Minute)
		// The engine's clock may be ahead of ours.
		w.now = w.now.Add(skew)
		status, lines := w.auditOf(a, b)
		w.now = w.now.Add(-skew)
		for range 2 {
			log.write(lines...)
			w.pass(2 * time.Second)
			w.put(status)
			w.pass(2 * time.Second)
		}
		w.expect(settled)
		log.audit(a, b)
		w.expect(settled, "exempted Pod/c")
	}
}

func TestAuditsOfTwoPodsAtOnceEndNothing(t *testing.T) {
	w := newWorld(t, oneReceiver)
	old, a, b, _ := threePods(w)
	next := w.auditPod("audit-2")
	for range 3 {
		next.audit(a, b)
		old.audit(a, b)
	}
	next.audit(a, b)
	w.expect(settled)
	equal(t, "told in Health", strings.Contains(w.gaps(), "Two Pods of gatekeeper were auditing"), true)
	next.audit(a, b)
	next.audit(a, b)
	w.expect(settled, "exempted Pod/c")
	equal(t, "gaps", w.gaps(), "[]")
}

func TestWhatTheLogSaysWasSkippedIsNotClean(t *testing.T) {
	for _, logFirst := range []bool{true, false} {
		w := newWorld(t, oneReceiver)
		log, _, _, _ := threePods(w)
		for range 3 {
			w.pass(time.Minute)
			status, lines := w.auditOf()
			lines = slices.Insert(lines, 1, w.logLine("Unable to list objects for gvk", `"group":"","kind":"Pod"`))
			if !logFirst {
				w.put(status)
				w.pass(5 * time.Second)
			}
			log.write(lines...)
			w.put(status)
		}
		w.expect(settled)
		equal(t, "told in Health", strings.Contains(w.gaps(), `"Unable to list objects for gvk Pod"`), true)
		log.audit()
		log.audit()
		w.expect(settled, "exempted Pod/a", "exempted Pod/b", "exempted Pod/c")
	}
}

func TestStatusDecidesAloneWhenTheLogStops(t *testing.T) {
	w := newWorld(t, oneReceiver)
	_, a, b, c := threePods(w)
	w.pass(time.Minute)
	w.put(w.audit("warn", 48, a))
	w.expect(time.Minute)
	equal(t, "gaps", w.gaps(), "[{Limits memory has 48 findings, 3 known. Cure gatekeeper.}]")
	equal(t, "unnamed", w.metric("unnamed_violations"), 45)
	for range 2 {
		w.put(w.audit("warn", 2, a, c))
		w.pass(time.Minute)
	}
	w.expect(settled, "exempted Pod/"+b.name())
	equal(t, "gaps", w.gaps(), "[]")
}

func TestLogOfAnEarlierAuditOrPolicyOpensNothing(t *testing.T) {
	w := newWorld(t, oneReceiver)
	a, b := w.pod("a"), w.pod("b")
	w.put(a, b, w.audit("warn", 0))
	w.pass(time.Minute)
	_, lines := w.auditOf(a, b)
	w.pass(time.Minute)
	clean := w.audit("warn", 0)
	w.put(clean)
	log := w.auditPod("audit-1")
	log.write(lines...)
	w.expect(settled)

	_, lines = w.auditOf(a, b)
	w.delete(clean)
	log.write(lines...)
	w.expect(settled)
	w.put(w.custom("Limits", w.meta("Limits", "", "memory"), `{"spec": {}}`))
	w.expect(settled)
}

func TestLoggedAuditThatChangesNothingSendsAndWritesNothing(t *testing.T) {
	w := newWorld(t, oneReceiver)
	log, a, b, c := threePods(w)
	_, set, first := w.rollout("api")
	second := w.pod(set.name()+"-bbbbb", set)
	w.put(second)
	found := []object{a, b, c, first, second, second}
	log.audit(found...)
	w.expect(settled, "new Deployment/api warn")
	w.save()
	writes := w.store.writes
	for round := range 12 {
		// Gatekeeper goes through the objects in no fixed order.
		found = append(found[1:], found[0])
		log.audit(found...)
		w.expect(time.Hour)
		w.save()
		if round%2 == 0 {
			w.restart()
		}
		if round%4 == 0 {
			log.write(log.last...)
		}
	}
	equal(t, "writes", w.store.writes, writes)
}

func TestRestartBetweenTwoCleanLoggedAuditsChangesNoVerdict(t *testing.T) {
	restarting(t, func(w *world, pause func()) {
		log, a, b, _ := threePods(w)
		for _, want := range [][]string{nil, {"exempted Pod/c"}, nil} {
			log.audit(a, b)
			pause()
			log.write(log.last...)
			w.expect(settled, want...)
		}
	})
}

// BenchmarkLoggedAudit is an audit of 100,000 findings that are known already, from
// its lines to the verdicts. Each is a violation of its own, which costs most.
func BenchmarkLoggedAudit(b *testing.B) {
	const findings, namespaces = 100_000, 1000
	w := newWorld(b, oneReceiver)
	before := liveBytes()
	w.put(w.audit("warn", 0))
	for i := range namespaces {
		w.put(w.namespace(fmt.Sprint("team-", i)))
	}
	for i := range findings {
		pod := w.pod(fmt.Sprint("app-", i))
		decode.Meta(pod.Object).Namespace = fmt.Sprint("team-", i%namespaces)
		w.feeds["pods"].Put(pod.Object)
	}
	log := w.auditPod("audit-1")
	var assembled int64
	audit := func(measure bool) {
		w.pass(time.Minute)
		for i := range findings {
			if err := log.reader.Line([]byte(w.findingLine("Pod", fmt.Sprint("team-", i%namespaces), fmt.Sprint("app-", i)))); err != nil {
				b.Fatal(err)
			}
		}
		if measure {
			assembled = liveBytes() - before
		}
		log.write(w.lastLines(findings)...)
		w.put(w.audit("warn", findings))
		w.pass(time.Second)
		w.save()
	}
	audit(false)
	w.heard = nil
	writes := w.store.writes
	began := cpuTime(b)
	for b.Loop() {
		audit(false)
	}
	b.ReportMetric((cpuTime(b)-began).Seconds()/float64(b.N), "cpu-s")
	audit(true)
	if open := w.metric("open_violations"); open != findings || len(w.heard) > 0 || w.store.writes != writes {
		b.Fatalf("%.0f are open, with %d more notifications and %d more writes", open, len(w.heard), w.store.writes-writes)
	}
	b.ReportMetric(float64(liveBytes()-before)/(1<<20), "MiB-between-audits")
	b.ReportMetric(float64(assembled)/(1<<20), "MiB-at-last-line")
	runtime.KeepAlive(w)
}
