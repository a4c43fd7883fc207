package pipeline_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

var (
	seeds     = flag.Int("seeds", 1000, "how many histories the model test runs")
	firstSeed = flag.Int("first-seed", 0, "the first of them")
)

const modelConfig = `
route:
  receiver: archive
  routes:
    - {receiver: archive, continue: true}
    - {matchers: ['namespace.annotations.team="a"'], receiver: a}
    - {matchers: ['namespace.annotations.team="b"'], receiver: b}
receivers: [{name: a, stdout: {}}, {name: b, stdout: {}}, {name: archive, stdout: {}}]
lifecycle: {owner_wait: 90s}
`

const modelMute = "mutes: [{matchers: ['namespace=shop'], comment: trial, receivers: [a, b], expires: '2040-01-01'}]"

// history is one run of the model: a team breaks and mends workloads under one
// engine, and an SRE grants exceptions and sets mutes. Watches lag each other,
// Events are lost, late and repeated, receivers fail or lose their answers, and
// the exporter stops and crashes. The model keeps the truth for itself, and holds
// each ending to it as the ending arrives.
type history struct {
	*world
	random       *rand.Rand
	plain, muted *config.Config
	engine       modelEngine
	apps         []*app
	team         string
	lastAudit    time.Time

	// These are the truth about the policy. An exemption and a deletion last.
	enforcing, exempt, hiddenExemption, policyGone bool
	// policyGoneUnheard says that a violation may be first heard of after its policy's deletion.
	policyGoneUnheard bool

	// lagging has, for each resource, what its watch has yet to deliver.
	lagging map[string][]func()
	// standby, which half of the histories have, takes over in place of a restart.
	standby *world
	// arrived is what each receiver got, acknowledged or not.
	arrived map[string][]violation.Notification
	// calm turns all faults off. crashed says that some deliveries were forgotten.
	calm, crashed bool
	log           []string
}

func TestEachEndingIsTrueAndEachReceiverEndsWithTheTruth(t *testing.T) {
	t.Parallel()
	plain, muted := parse(t, modelConfig), parse(t, modelConfig+modelMute)
	endings := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		h := newHistory(t, uint64(seed), plain, muted)
		h.run()
		if t.Failed() {
			t.Logf("go test -run EachEnding -first-seed %d -seeds 1", seed)
			for _, line := range h.log {
				t.Log(line)
			}
		}
		for _, n := range h.arrived["archive"] {
			endings[n.Engine+" "+string(n.Reason)]++
		}
	}
	t.Log(endings)
	// A model in which nothing ends would pass for no reason.
	for _, engine := range modelEngines {
		for _, reason := range []violation.Reason{violation.Fixed, violation.Exempted, violation.Deleted} {
			if key := engine.name() + " " + string(reason); *seeds >= 1000 && !t.Failed() && endings[key] == 0 {
				t.Errorf("no history had a %s", key)
			}
		}
	}
}

func newHistory(t *testing.T, seed uint64, plain, muted *config.Config) *history {
	h := &history{
		world: stoppedWorld(t, plain), random: rand.New(rand.NewPCG(seed, 1)), plain: plain, muted: muted, team: "a",
		engine: modelEngines[seed%uint64(len(modelEngines))], lagging: map[string][]func(){}, arrived: map[string][]violation.Notification{},
	}
	h.enforcing = !h.engine.audits() || h.chance(0.5)
	h.answer, h.savesFirst = h.receiverAnswer, true
	h.writeNamespace()
	h.engine.writePolicy(h)
	for i := range 2 {
		h.apps = append(h.apps, &app{name: fmt.Sprint("app", i), kind: modelKinds[h.random.IntN(len(modelKinds))]})
	}
	h.start()
	if seed/uint64(len(modelEngines))%2 == 1 {
		h.standby = h.standBy()
	}
	h.pass(5 * time.Second)
	return h
}

func (h *history) chance(p float64) bool { return h.random.Float64() < p }

// fault is chance for something that goes wrong.
func (h *history) fault(p float64) bool { return !h.calm && h.chance(p) }

func (h *history) note(format string, args ...any) {
	h.log = append(h.log, h.now.Format("15:04:05.0 ")+fmt.Sprintf(format, args...))
}

func (h *history) run() {
	for step := range 24 {
		h.act()
		h.clusterGoesOn()
		// No watch but that of Events lags by as much as resolve_delay.
		h.catchUp(step%2 == 1)
		h.pass(time.Duration(2000+h.random.IntN(24_000)) * time.Millisecond)
	}
	h.calm = true
	h.configure(h.plain)
	for range 4 {
		h.clusterGoesOn()
		h.catchUp(true)
		h.pass(2 * time.Minute)
	}
	h.check()
}

func (h *history) act() {
	switch n := h.random.IntN(40); {
	case n < 9:
		h.changeApp()
	case n == 9 && !h.exempt && !h.policyGone:
		h.note("an exemption")
		h.exempt = true
		h.engine.grantExemption(h)
	case n == 10 && h.chance(0.4) && !h.policyGone:
		h.note("the policy is deleted")
		h.policyGone = h.engine.deletePolicy(h)
		h.policyGoneUnheard = h.policyGone && len(h.lagging) > 1
	case n == 11:
		h.team = []string{"a", "b"}[h.random.IntN(2)]
		h.writeNamespace()
	case n == 12:
		h.configure([]*config.Config{h.plain, h.muted}[h.random.IntN(2)])
	case n == 13:
		h.note("a relist")
		clear(h.lagging)
		h.relist()
	case n < 16 && n > 13:
		h.restartAfterChanges()
	case n == 16:
		h.crash()
	}
}

// restartAfterChanges saves, and lets the cluster go on before the next leader starts.
func (h *history) restartAfterChanges() {
	h.note("a stop")
	h.stop()
	clear(h.lagging)
	for range h.random.IntN(3) {
		h.changeApp()
		h.clusterGoesOn()
		h.pass(time.Duration(2+h.random.IntN(200)) * time.Second)
	}
	h.note("a start")
	h.succeed()
}

// crash loses all that happened since the last save. That is up to a round of the
// controllers and the engine, and what the receivers acknowledged of it.
func (h *history) crash() {
	h.catchUp(true)
	h.pass(time.Second)
	h.save()
	h.clusterGoesOn()
	h.catchUp(true)
	h.pass(time.Second)
	h.note("a crash")
	h.crashed = true
	clear(h.lagging)
	h.succeed()
}

// succeed brings in the next leader.
func (h *history) succeed() {
	if h.standby == nil {
		h.start()
		return
	}
	h.takeOver(h.standby)
	h.standby = h.standBy()
}

func (h *history) write(objects ...object) {
	for _, o := range objects {
		h.objects[o.key()] = o
		h.lag(o, (*pipeline.Feed).Put)
	}
}

func (h *history) remove(objects ...object) {
	for _, o := range objects {
		if _, exists := h.objects[o.key()]; exists {
			delete(h.objects, o.key())
			h.lag(o, (*pipeline.Feed).Delete)
		}
	}
}

func (h *history) lag(o object, deliver func(*pipeline.Feed, runtime.Object)) {
	resource := o.kind.Resource
	if h.standby != nil {
		deliver(h.standby.feeds[resource], o.Object)
	}
	if h.Pipeline != nil {
		h.lagging[resource] = append(h.lagging[resource], func() { deliver(h.feeds[resource], o.Object) })
	}
}

// catchUp lets the watches deliver, in a random order.
func (h *history) catchUp(all bool) {
	kinds := allKinds()
	for _, i := range h.random.Perm(len(kinds)) {
		pending, events := h.lagging[kinds[i].Resource], kinds[i].Name == "Event"
		if len(pending) == 0 || (!all || events) && h.fault(0.4) {
			continue
		}
		if events {
			pending = append(pending, pending[:len(pending)/3]...)
			h.random.Shuffle(len(pending), func(a, b int) { pending[a], pending[b] = pending[b], pending[a] })
		}
		for _, deliver := range pending {
			deliver()
		}
		delete(h.lagging, kinds[i].Resource)
	}
}

// receiverAnswer has archive take everything at once. The teams' receivers are
// down for one minute in three, and lose some of their answers.
func (h *history) receiverAnswer(receiver, _ string, m sinks.Message) sinks.Result {
	reliable := h.calm || receiver == "archive"
	if !reliable && h.now.Unix()/60%3 == 0 {
		return failing(sinks.Retry)
	}
	if m.Policy != maskingPolicy && !h.outlivedItsController(m.Workload) {
		h.arrived[receiver] = append(h.arrived[receiver], m.Notification)
		if receiver == "archive" {
			h.note("told %s %s %s", m.Reason, m.Workload, m.Basis)
			h.checkEnding(&m.Notification)
		}
	}
	if !reliable && h.chance(0.2) {
		return failing(sinks.Retry)
	}
	return sinks.Result{}
}

// outlivedItsController reports whether a workload is a refused Pod whose controller
// was deleted before the refusal arrived. Nothing can place that, so it is told alone.
func (h *history) outlivedItsController(w violation.Ref) bool {
	return w.Kind == "Pod" && !slices.ContainsFunc(h.apps, func(a *app) bool { return a.makes(w.Name) })
}

// checkEnding holds the reason of an ending to the truth.
func (h *history) checkEnding(n *violation.Notification) {
	i := slices.IndexFunc(h.apps, func(a *app) bool { return a.name == n.Workload.Name && a.kind == n.Workload.Kind })
	if i < 0 {
		h.tb.Errorf("%s is no workload", n.Workload)
		return
	}
	a, lastSeen := h.apps[i], n.LastSeen.Truncate(time.Second)
	var isTrue bool
	switch {
	case n.Status == violation.Firing:
		isTrue = a.everBad
	case n.Reason == violation.Fixed:
		isTrue = a.compliant() || !a.compliantUntil.Before(lastSeen)
	case n.Reason == violation.Exempted:
		isTrue = h.exempt
	case n.Basis == "workload-deleted":
		isTrue = !a.deleted.IsZero() && !a.deleted.Before(n.FirstSeen.Truncate(time.Second))
	case n.Basis == "policy-deleted":
		isTrue = h.policyGone
	case n.Reason == violation.Expired:
		isTrue = n.ResolvedAt.Sub(n.LastSeen) >= h.config.Lifecycle.ExpireDenialsAfter
	}
	if !isTrue {
		h.tb.Errorf("%s was told as %s (%s), which is false", n.Workload, n.Reason, n.Basis)
	}
}

// check is for when all has been calm for a while.
func (h *history) check() {
	for _, receiver := range []string{"a", "b", "archive"} {
		believed := h.believed(receiver)
		for _, a := range h.apps {
			n := believed[a.name]
			firing, want := n.Status == violation.Firing, h.expectation(a)
			if receiver != h.team && receiver != "archive" {
				want = mustBeOver
			}
			stuck := firing && n.Stuck
			if want == mustBeOver && firing || want == mustBeOpen && (!firing || stuck) || want == mustBeStuck && !stuck {
				h.tb.Errorf("%s believes that %s is %s (stuck %t), and it %s", receiver, a.name, n.Status, n.Stuck, want)
			}
		}
	}
}

// believed returns a receiver's last notification of each workload, and checks their order.
func (h *history) believed(receiver string) map[string]violation.Notification {
	believed := map[string]violation.Notification{}
	for _, n := range h.arrived[receiver] {
		before := believed[n.Workload.Name]
		believed[n.Workload.Name] = n
		switch again := n.Episode == before.Episode && n.Sequence == before.Sequence; {
		case again || h.crashed:
		case n.Episode == before.Episode && n.Sequence != before.Sequence+1:
			h.tb.Errorf("%s: %s went from sequence %d to %d", receiver, n.Workload, before.Sequence, n.Sequence)
		case (n.Reason == violation.New) == (before.Status == violation.Firing):
			h.tb.Errorf("%s: %s was told %q after %q", receiver, n.Workload, n.Reason, before.Reason)
		}
	}
	return believed
}
