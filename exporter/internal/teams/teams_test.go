package teams

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/routes"
)

// rig is a Registry on a clock of its own, over a number of like violations in each namespace.
type rig struct {
	*Registry
	now  schedule.Instant
	open map[string]int
	// steps has the namespace of each step of routing again.
	steps []string
}

func newRig(t *testing.T, open map[string]int) *rig {
	t.Helper()
	cfg, err := config.Parse("config.yaml", []byte(`
route: {receiver: log, team_routes: true}
receivers: [{name: log, stdout: {}}, {name: own, stdout: {}}]
self_service: {receivers: [own], max_snooze: 1d}`))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{now: schedule.At(time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)), open: open}
	r.Registry = New(r)
	r.Configure(cfg, r.now)
	r.Start(r.now)
	return r
}

func (r *rig) Reroute(namespace string) func(int, schedule.Instant) bool {
	left := r.open[namespace]
	return func(n int, _ schedule.Instant) bool {
		r.steps = append(r.steps, namespace)
		left -= n
		return left > 0
	}
}

func (r *rig) Subjects(namespace string) []routes.Subject {
	return slices.Repeat([]routes.Subject{*subjectIn(namespace)}, r.open[namespace])
}

func (*rig) NotReady(string) {}

func subjectIn(namespace string) *routes.Subject {
	s := &routes.Subject{}
	s.Namespace = namespace
	return s
}

func (r *rig) pass(d time.Duration) {
	end := r.now.Add(d)
	for r.Next() <= end {
		r.now = max(r.now, r.Next())
		r.Tick(r.now)
	}
	r.now = end
}

func (r *rig) receiver(namespace string) string {
	return r.Tree(namespace).Match(subjectIn(namespace))[0].Receiver
}

// writeStatuses stands in for the Writer, the API server and the watch, and returns what was written.
func (r *rig) writeStatuses() (written []update) {
	for report := r.NextReport(r.now); report != nil; report = r.NextReport(r.now) {
		for _, u := range report.updates() {
			written = append(written, u)
			if !u.fetch && u.status.Conditions[0].Reason != "TooMany" {
				stored := u.object.DeepCopy()
				stored.Status = u.status
				r.Put(stored, r.now)
			}
		}
	}
	return written
}

func routeTo(receiver, namespace, name string, generation int64) *v1alpha1.ViolationRoute {
	return &v1alpha1.ViolationRoute{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(namespace + name), Generation: generation},
		Spec:       v1alpha1.Spec{Routes: []v1alpha1.Route{{Receiver: receiver}}},
	}
}

func TestABusyNamespaceTakesTurnsWithTheOthers(t *testing.T) {
	r := newRig(t, map[string]int{"busy": 20000, "quiet": 1})
	r.Put(routeTo("own", "busy", "a", 1), r.now)
	r.pass(time.Millisecond)
	r.Put(routeTo("own", "quiet", "a", 1), r.now)
	r.pass(time.Second)
	if slices.Index(r.steps, "quiet") != 1 || len(r.steps) != 21 {
		t.Errorf("the steps were %v", r.steps)
	}
}

func TestAFloodOfEditsIsAppliedAtAPace(t *testing.T) {
	r := newRig(t, map[string]int{"shop": 1})
	for generation := range int64(1000) {
		r.Put(routeTo("nowhere", "shop", "a", generation), r.now)
		r.pass(time.Millisecond)
	}
	r.Put(routeTo("own", "shop", "a", 1000), r.now)
	r.pass(time.Second)
	if len(r.steps) > 6 || r.receiver("shop") != "own" {
		t.Errorf("it was applied %d times, and goes to %s", len(r.steps), r.receiver("shop"))
	}
}

func TestAStatusIsWrittenOnlyWhenItChanges(t *testing.T) {
	r := newRig(t, map[string]int{"shop": 2})
	r.Put(routeTo("own", "shop", "a", 1), r.now)
	r.pass(time.Second)
	first := r.writeStatuses()
	if len(first) != 1 || first[0].status.Routed != 2 {
		t.Fatalf("at first: %+v", first)
	}
	r.ViolationChanged("shop", r.now)
	r.pass(time.Minute)
	if again := r.writeStatuses(); len(again) != 0 || len(r.steps) != 1 {
		t.Errorf("with no change, it wrote %+v and routed %d times", again, len(r.steps))
	}
	r.open["shop"]++
	r.ViolationChanged("shop", r.now)
	r.pass(recountEvery)
	later := r.writeStatuses()
	if len(later) != 1 || later[0].status.Routed != 3 || later[0].status.Conditions[0] != first[0].status.Conditions[0] {
		t.Errorf("with one more violation: %+v", later)
	}
}

func TestTimeAloneChangesASnooze(t *testing.T) {
	r := newRig(t, map[string]int{"shop": 1})
	o := routeTo("own", "shop", "a", 1)
	o.Spec.Snoozes = []v1alpha1.Snooze{{Matchers: []v1alpha1.Matcher{"stuck=false"}, Reason: "r", Until: "2040-01-03"}}
	r.Put(o, r.now)
	var got []string
	for _, wait := range []time.Duration{time.Second, 24 * time.Hour, 24 * time.Hour} {
		r.pass(wait)
		for _, u := range r.writeStatuses() {
			got = append(got, fmt.Sprint(u.status.Conditions[0].Reason, " ", u.status.Snoozed))
		}
	}
	if want := []string{"Invalid 0", "Accepted 1", "Accepted 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADeletedObjectHoldsForAMoment(t *testing.T) {
	r := newRig(t, nil)
	o := routeTo("own", "shop", "a", 1)
	r.Put(o, r.now)
	r.pass(time.Second)
	r.Delete(o, r.now)
	r.pass(deletionGrace - time.Second)
	during := r.receiver("shop")
	r.pass(time.Second)
	if during != "own" || r.receiver("shop") != "log" || len(r.namespaces) != 0 {
		t.Errorf("it went to %s, then to %s, and %d namespaces are kept", during, r.receiver("shop"), len(r.namespaces))
	}
}

func TestSurplusObjectsAreKeptSmallAndFetchedWhenNeeded(t *testing.T) {
	r := newRig(t, nil)
	name := func(i int) string { return fmt.Sprintf("r%03d", i) }
	for i := 99; i >= 0; i-- {
		r.Put(routeTo("own", "shop", name(i), 1), r.now)
	}
	whole := slices.DeleteFunc(r.Objects(), func(o *v1alpha1.ViolationRoute) bool { return o.Spec.Routes == nil })
	if len(whole) != maxWhole {
		t.Errorf("%d specs are kept", len(whole))
	}
	r.DeleteFunc(func(o *v1alpha1.ViolationRoute) bool { return o.Name != name(99) }, r.now)
	r.pass(time.Minute)
	if asked := r.writeStatuses(); len(asked) != 1 || !asked[0].fetch {
		t.Fatalf("for the last one left: %+v", asked)
	}
	r.Complete(routeTo("own", "shop", name(99), 1), r.now)
	r.pass(time.Second)
	if got := r.receiver("shop"); got != "own" {
		t.Errorf("once it is fetched, violations go to %s", got)
	}
}
