package pipeline_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
)

var (
	serviceKind = model.KindOf("", "Service")
	appKind     = model.KindOf("example.com", "App")
	releaseKind = model.KindOf("example.com", "Release")
)

// demandWorld is a world with objects of kinds that are watched on demand.
type demandWorld struct {
	*world
	others  map[model.Kind]map[string]object
	watched map[model.Kind]*pipeline.Feed
}

func newDemandWorld(t *testing.T) *demandWorld {
	w := &demandWorld{world: newWorld(t, oneReceiver), others: map[model.Kind]map[string]object{}, watched: map[model.Kind]*pipeline.Feed{}}
	w.OnDemand()
	w.put(w.audit("warn", 0))
	return w
}

// restartUnlisted leaves the kinds unlisted, as when their lists take longer than a term waits.
func (w *demandWorld) restartUnlisted() {
	w.restart()
	clear(w.watched)
	w.OnDemand()
	w.NeededKinds()
}

// review does what package watch does, until no kind is new.
func (w *demandWorld) review() {
	needed := w.NeededKinds()
	for kind, feed := range w.watched {
		if !slices.Contains(needed, kind) {
			feed.Close()
			delete(w.watched, kind)
		}
	}
	for _, kind := range needed {
		if w.watched[kind] != nil {
			continue
		}
		feed := w.feedOf(kind)
		feed.BeginList()
		for _, o := range w.others[kind] {
			feed.Put(o.Object)
		}
		feed.EndList()
		feed.Settle()
		feed.Watching()
		w.review()
	}
}

func (w *demandWorld) feedOf(kind model.Kind) *pipeline.Feed {
	other, _ := decode.Other(kind, kind.Name())
	w.watched[kind] = w.Feed(other)
	return w.watched[kind]
}

// create makes an object without a generation, as a Service is.
func (w *demandWorld) create(kind model.Kind, name string, owner ...object) object {
	other, _ := decode.Other(kind, kind.Name())
	o := object{other, &metav1.PartialObjectMetadata{ObjectMeta: w.meta("Pod", "shop", name, owner...)}}
	meta := decode.Meta(o.Object)
	meta.Generation, meta.ManagedFields = 0, nil
	if w.others[kind] == nil {
		w.others[kind] = map[string]object{}
	}
	w.others[kind][name] = o
	w.write(o, "", `{"f:spec":{"f:ports":{},"f:externalIPs":{}}}`)
	w.pass(2 * time.Second)
	return o
}

// write records that one more manager has written some fields.
func (w *demandWorld) write(o object, subresource, fields string) {
	meta, now := decode.Meta(o.Object), metav1.NewTime(w.now.Truncate(time.Second))
	meta.ManagedFields = append(meta.ManagedFields, metav1.ManagedFieldsEntry{Time: &now, Subresource: subresource, FieldsV1: metav1.NewFieldsV1(fields)})
	w.update(o)
}

func (w *demandWorld) update(o object) {
	w.serial++
	decode.Meta(o.Object).ResourceVersion = fmt.Sprint(w.serial)
	if feed := w.watched[o.kind.Model()]; feed != nil {
		feed.Put(o.Object)
	}
}

func (w *demandWorld) remove(o object) {
	delete(w.others[o.kind.Model()], o.name())
	if feed := w.watched[o.kind.Model()]; feed != nil {
		feed.Delete(o.Object)
	}
}

// failingService returns a Service whose finding has been told.
func (w *demandWorld) failingService() object {
	service := w.create(serviceKind, "edge")
	w.put(w.audit("warn", 1, service))
	w.review()
	w.expect(settled, "new Service/edge warn")
	return service
}

func (w *demandWorld) cleanAudit() {
	w.pass(2 * time.Second)
	w.put(w.audit("warn", 0))
}

func TestDeletedServiceEndsAndIsNoLongerWatched(t *testing.T) {
	w := newDemandWorld(t)
	service := w.failingService()
	w.review()
	equal(t, "watched kinds", len(w.watched), 1)
	late := w.audit("warn", 1, service)
	w.remove(service)
	w.expect(settled, "deleted Service/edge")

	// An audit that began before the deletion does not bring it back.
	w.put(late)
	w.review()
	w.expect(settled)
	w.review()
	equal(t, "watched kinds", len(w.watched), 0)

	w.failingService()
}

func TestWhatACleanAuditMeansForAService(t *testing.T) {
	for name, c := range map[string]struct {
		change func(w *demandWorld, service object)
		want   string
	}{
		"an edit":  {func(w *demandWorld, o object) { w.write(o, "", `{"f:spec":{"f:type":{}}}`) }, "fixed"},
		"a status": {func(w *demandWorld, o object) { w.write(o, "status", `{"f:status":{}}`) }, "exempted"},
		"a new label": {func(w *demandWorld, o object) {
			decode.Meta(o.Object).Labels = map[string]string{"owner": "a"}
			w.write(o, "", `{"f:metadata":{"f:labels":{}}}`)
		}, "fixed"},
		"a removed field, which leaves no time": {func(w *demandWorld, o object) {
			decode.Meta(o.Object).ManagedFields[0].FieldsV1 = metav1.NewFieldsV1(`{"f:spec":{"f:ports":{}}}`)
			w.update(o)
		}, "fixed"},
		"a lost permission": {func(w *demandWorld, _ object) { w.watched[serviceKind].Forbidden() }, "expired"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newDemandWorld(t)
			c.change(w, w.failingService())
			w.expect(settled)
			w.cleanAudit()
			w.cleanAudit()
			w.expect(settled, c.want+" Service/edge")
		})
	}
}

func TestObjectThatWasNeverSeenIsNotDeleted(t *testing.T) {
	w := newDemandWorld(t)
	// The audit gives no API group, so this may be another group's Service.
	w.put(w.audit("warn", 1, w.uncached("Service", "edge")))
	w.review()
	w.expect(settled, "new Service/edge warn")
	w.cleanAudit()
	w.cleanAudit()
	w.expect(settled, "expired Service/edge")
}

func TestNothingEndsBeforeItsKindIsListed(t *testing.T) {
	for ending, change := range map[string]func(w *demandWorld, service object){
		"deleted": (*demandWorld).remove,
		"fixed":   func(w *demandWorld, o object) { w.write(o, "", `{"f:spec":{"f:type":{}}}`) },
	} {
		t.Run(ending, func(t *testing.T) {
			w := newDemandWorld(t)
			service := w.failingService()
			w.restartUnlisted()
			change(w, service)
			w.cleanAudit()
			w.cleanAudit()
			w.expect(24 * time.Hour)
			w.review()
			w.expect(settled, ending+" Service/edge")
		})
	}
}

func TestOnlyAWriteOfContentAdmitsARefusedEdit(t *testing.T) {
	for _, generation := range []int64{0, 1} {
		t.Run(fmt.Sprint("generation ", generation), func(t *testing.T) {
			w := newDemandWorld(t)
			service := w.create(serviceKind, "edge")
			meta := decode.Meta(service.Object)
			meta.Generation = generation
			w.put(w.refusal("Service", "edge"))
			w.review()
			w.expect(settled, "new Service/edge deny blocked")

			for _, write := range [][2]string{{"scale", `{"f:spec":{"f:replicas":{}}}`}, {"", `{"f:status":{}}`}, {"", `{"f:metadata":{}}`}} {
				meta.Generation += generation
				w.write(service, write[0], write[1])
				w.expect(settled)
			}
			meta.Generation += generation
			w.write(service, "", `{"f:spec":{"f:type":{}}}`)
			w.expect(settled, "fixed Service/edge")
		})
	}
}

func (w *demandWorld) ownedPod(name string, app object) object {
	pod := w.pod(name+"-aaaaa", w.create(releaseKind, name, app))
	w.put(pod)
	w.pass(2 * time.Second)
	return pod
}

func TestChainOfOtherKindsIsFollowedAcrossARestart(t *testing.T) {
	w := newDemandWorld(t)
	app := w.create(appKind, "hello")
	pod := w.ownedPod("hello-1", app)
	w.put(w.audit("warn", 1, pod))
	w.expect(time.Second)
	w.review()
	w.expect(time.Hour, "new App/hello warn")
	w.review()
	equal(t, "watched kinds", len(w.watched), 2)

	// No sighting leads to the kind between the App and its new Pod.
	w.stop()
	w.delete(pod)
	w.write(app, "", `{"f:spec":{"f:image":{}}}`)
	w.ownedPod("hello-2", app)
	w.cleanAudit()
	w.start()
	w.restartUnlisted()
	w.review()
	w.cleanAudit()
	w.expect(settled, "fixed App/hello")
}

func TestEditOfAnOperatorsResourceAdmitsNothingThatItMakes(t *testing.T) {
	w := newDemandWorld(t)
	app := w.create(appKind, "hello")
	service := w.create(serviceKind, "edge", app)
	w.put(w.refusal("Service", "edge"))
	w.review()
	w.expect(settled, "new App/hello deny blocked")
	w.write(app, "", `{"f:spec":{"f:image":{}}}`)
	w.expect(settled)
	w.write(service, "", `{"f:spec":{"f:type":{}}}`)
	w.expect(settled, "fixed App/hello")
}

func TestClusterScopedOwnerIsSeenToGo(t *testing.T) {
	w := newDemandWorld(t)
	app := w.create(appKind, "hello")
	decode.Meta(app.Object).Namespace = ""
	pod := w.pod("hello-aaaaa", app)
	w.put(pod)
	w.pass(2 * time.Second)
	w.put(w.audit("warn", 1, pod))
	w.review()
	w.expect(time.Hour, "new App/hello warn")
	w.remove(app)
	w.expect(settled, "deleted App/hello")
}

func TestOwnerThatIsSeenLateTakesOverOnce(t *testing.T) {
	w := newDemandWorld(t)
	pod := w.ownedPod("hello-1", w.create(appKind, "hello"))
	w.put(w.audit("warn", 1, pod))
	w.expect(settled, "new Release/hello-1 warn")
	w.review()
	w.expect(settled, "new App/hello warn", "expired Release/hello-1")
}

func TestForbiddenKindHoldsNoSightingBack(t *testing.T) {
	w := newDemandWorld(t)
	w.put(w.event("shop", "PolicyViolation", "policy hygiene/limit fail: no limit", corev1.ObjectReference{
		APIVersion: "example.com/v1", Kind: "App", Namespace: "shop", Name: "hello",
	}))
	equal(t, "open while the kind is awaited", w.metric("open_violations"), 0)
	feed := w.feedOf(appKind)
	feed.Forbidden()
	feed.Settle()
	equal(t, "open", w.metric("open_violations"), 1)
	w.expect(24*time.Hour, "new App/hello audit", "expired App/hello")
}
