package pipeline_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
)

// standBy returns a second replica that has listed the world's cluster. What is
// put into it afterwards is what its own watches bring.
func (w *world) standBy() *world {
	s := &world{tb: w.tb, objects: w.objects, registry: prometheus.NewRegistry(), feeds: map[string]*pipeline.Feed{}}
	s.Pipeline = pipeline.New(w.config, func() time.Time { return w.now }, metrics.New(s.registry), slog.New(slog.DiscardHandler))
	for _, kind := range allKinds() {
		s.feeds[kind.Resource] = s.Feed(kind)
	}
	s.relist()
	s.SetDiscovered()
	return s
}

// takeOver makes a standby the world's exporter, with no list.
func (w *world) takeOver(s *world) {
	w.tb.Helper()
	w.Pipeline, w.feeds, w.registry = s.Pipeline, s.feeds, s.registry
	w.lead()
	w.Start()
}

func TestATakeoverTellsWhatHappenedMeanwhileAndNothingElse(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.kyvernoPolicy("ClusterPolicy", "", "Audit"))
	standby := w.standBy()
	both := func(objects ...object) {
		w.put(objects...)
		standby.put(objects...)
	}
	stays, fixedBefore, fixedDuring := w.deployment("stays", "v1", 1), w.deployment("before", "v1", 1), w.deployment("during", "v1", 1)
	both(stays, fixedBefore, fixedDuring, w.report(stays, "fail"), w.report(fixedBefore, "fail"), w.report(fixedDuring, "fail"))
	w.expect(5*time.Second, "new Deployment/before audit", "new Deployment/during audit", "new Deployment/stays audit")
	both(w.deployment("before", "v2", 1), w.report(fixedBefore, "pass"))
	w.expect(10*time.Minute, "fixed Deployment/before")

	w.stop()
	writes := w.store.writes
	found := w.deployment("found", "v1", 1)
	refusal := w.refusal("Deployment", "refused")
	standby.put(w.deployment("during", "v2", 1), w.report(fixedDuring, "pass"), found, w.report(found, "fail"), refusal, w.again(refusal, 2))
	if err := standby.Save(t.Context()); err != nil || w.store.writes != writes || len(standby.Violations()) != 0 {
		t.Fatalf("a standby wrote %d shards and shows %d violations; error %v", w.store.writes-writes, len(standby.Violations()), err)
	}

	w.takeOver(standby)
	w.expect(0, "new Deployment/found audit", "new Deployment/refused deny blocked")
	for _, h := range w.heard {
		if h.Workload.Name == "refused" {
			equal(t, "the refusal's count", h.Count, 3)
		}
	}
	w.expect(10*time.Minute, "fixed Deployment/during")
}

func TestAStandbyForgetsWhatAListWouldNoLongerGive(t *testing.T) {
	for name, remove := range map[string]func(standby *world, origins []object){
		"by a watch": func(standby *world, origins []object) { standby.delete(origins...) },
		"by a list": func(standby *world, origins []object) {
			for _, o := range origins {
				delete(standby.objects, o.key())
			}
			standby.relist()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, oneReceiver)
			w.stop()
			standby, api := w.standBy(), w.deployment("api", "v1", 1)
			origins := []object{w.report(api, "fail"), w.audit("warn", 1, api), w.refusal("Deployment", "gone")}
			standby.put(api)
			standby.put(origins...)
			remove(standby, origins)
			w.pass(time.Minute)
			w.takeOver(standby)
			w.expect(time.Minute)
		})
	}
}

func TestAStandbyKeepsAnAuditThatItReadsTwice(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.stop()
	standby, api := w.standBy(), w.deployment("api", "v1", 1)
	audit := w.audit("warn", 1, api)
	standby.put(api, audit, audit)
	w.takeOver(standby)
	w.expect(0, "new Deployment/api warn")
}

func TestAStandbyDropsTheEventsThatItsConfigStopsTrusting(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.stop()
	standby := w.standBy()
	standby.put(w.refusal("Deployment", "api"))
	w.config = parse(t, oneReceiver+"sources: {gatekeeper: {namespaces: [policy]}}")
	standby.Configure(w.config)
	standby.relist()
	w.pass(time.Minute)
	w.takeOver(standby)
	w.expect(time.Minute)
}

func (w *world) mustRelist(standby *world, cause string) {
	w.tb.Helper()
	if err := standby.Lead(w.tb.Context(), w.store); !errors.Is(err, pipeline.ErrMustRelist) || !strings.Contains(err.Error(), cause) {
		w.tb.Fatalf("the takeover gave %v, want a relist because of %q", err, cause)
	}
}

// Its old copy of a report would open again what the leader has ended.
func TestAStandbyThatMayBeBehindDoesNotTakeOverFromMemory(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.stop()
	standby := w.standBy()
	reports := standby.feeds[kindNamed("PolicyReport").Resource]
	reports.Failing()
	w.pass(time.Minute)
	w.mustRelist(standby, "policyreports")
	reports.Watching()
	w.mustRelist(standby, "policyreports")
	w.pass(time.Minute)
	reports.BeginList()
	w.mustRelist(standby, "policyreports")
	reports.EndList()
	w.pass(time.Minute)
	w.takeOver(standby)
}

func TestAStandbyThatIsFullListsAgainUntilItHasRoom(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.stop()
	standby := w.standBy()
	standby.LimitDeferred(20_000)
	var flood []object
	for i := range 200 {
		flood = append(flood, w.refusal("Deployment", fmt.Sprint("app-", i)))
	}
	standby.put(flood...)
	w.mustRelist(standby, "that a standby keeps")
	standby.delete(flood...)
	standby.put(w.refusal("Deployment", "api"))
	w.takeOver(standby)
	w.expect(0, "new Deployment/api deny blocked")
}

// The state is restored while it is being claimed, and may be out of date if that fails.
func TestAFailedClaimDeliversNothingAndHasTheNextAttemptStartAfresh(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.refusal("Deployment", "told"))
	w.expect(time.Second, "new Deployment/told deny blocked")
	w.stop()
	standby := w.standBy()
	standby.put(w.refusal("Deployment", "untold"))

	w.store.claimError = errors.New("conflict")
	if err := standby.Lead(t.Context(), w.store); !errors.Is(err, w.store.claimError) {
		t.Fatalf("the takeover gave %v, want the claim's error", err)
	}
	equal(t, "violations shown", len(standby.Violations()), 0)
	w.store.claimError = nil
	w.mustRelist(standby, "an attempt to load the state that failed")

	standby.StepDown()
	w.Pipeline, w.registry = standby.Pipeline, standby.registry
	w.lead()
	for _, kind := range allKinds() {
		w.feeds[kind.Resource] = w.Feed(kind)
	}
	w.relist()
	w.Start()
	w.expect(time.Minute, "new Deployment/untold deny blocked")
}
