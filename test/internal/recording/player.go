package recording

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// Player writes a recording into an API server, as its engines and controllers did.
//
// The server sets creation times itself, so playing takes real time: a second for each recorded
// second in which something happened. What was earlier in the recording, in whole seconds, is earlier in the
// server, except that Events with nothing else between them may tie. What tied still ties, unless
// the machine is too busy to write one second's objects within a second. No time is in the future.
type Player struct {
	cluster             *kube.Cluster
	client              dynamic.Interface
	timeline, thenFixed []step
	clock               *clock
	times               map[stamp]int64
	written             map[types.UID]written // by recorded UID
	versions            map[string]string     // recorded resource version to the server's
}

// stamp is a recorded time that must be shifted alike wherever it appears: a scan's in
// every object, any other in every version of its object.
type stamp struct {
	object types.UID
	second int64
}

// written is the last version of an object: as it was sent, and as the server has it.
type written struct{ sent, stored *unstructured.Unstructured }

// Player installs the CRDs that the recording needs. A cluster can take one recording.
func (r *Recording) Player(tb proc.T, cluster *kube.Cluster) *Player {
	tb.Helper()
	var crds []kube.CRD
	for _, line := range slices.Concat(r.Timeline, r.ThenFixed) {
		if crd := crdOf(line.Object.GroupVersionKind()); crd != (kube.CRD{}) && !slices.Contains(crds, crd) {
			crds = append(crds, crd)
		}
	}
	cluster.InstallCRDs(tb, crds...)
	seconds := map[int64]bool{}
	p := &Player{
		cluster: cluster, client: dynamic.NewForConfigOrDie(cluster.Exempt),
		timeline: plan(r.Timeline, seconds), thenFixed: plan(r.ThenFixed, seconds),
		times: map[stamp]int64{}, written: map[types.UID]written{}, versions: map[string]string{},
	}
	p.clock = newClock(seconds)
	return p
}

// Hurried makes p play with no pauses, and returns it. Times that differed may then tie,
// so it is for tests that need the objects, and not the verdicts that depend on their order.
func (p *Player) Hurried() *Player {
	p.clock.hurried = true
	return p
}

// crdOf returns the zero CRD for a built-in kind.
func crdOf(kind schema.GroupVersionKind) kube.CRD {
	if kind.Group == kube.ConstraintGroup {
		return kube.Constraint(kind.Kind)
	}
	for _, crd := range slices.Concat(kube.KyvernoPolicies(), kube.Reports()) {
		if crd.Group == kind.Group && crd.Kind == kind.Kind {
			return crd
		}
	}
	return kube.CRD{}
}

// Timeline plays what is left of timeline.jsonl.
func (p *Player) Timeline(tb proc.T) {
	tb.Helper()
	p.Advance(tb, len(p.timeline))
}

// Advance plays the next n lines of timeline.jsonl, so that a test can act in the middle of it.
func (p *Player) Advance(tb proc.T, n int) {
	tb.Helper()
	n = min(n, len(p.timeline))
	p.play(tb, p.timeline[:n])
	p.timeline = p.timeline[n:]
}

// ThenFixed plays what is left of timeline.jsonl, and then-fixed.jsonl.
func (p *Player) ThenFixed(tb proc.T) {
	tb.Helper()
	p.Timeline(tb)
	p.play(tb, p.thenFixed)
	p.thenFixed = nil
}

func (p *Player) play(tb proc.T, steps []step) {
	tb.Helper()
	for _, s := range steps {
		p.clock.reach(s.second)
		if err := p.write(tb, s); err != nil {
			tb.Fatalf("play %s %s %s/%s: %v", s.Type, s.Object.GetKind(), s.Object.GetNamespace(), s.Object.GetName(), err)
		}
		if s.Type == watch.Added && s.Object.GetKind() != "Event" {
			p.clock.stretch() // An Event about this object must not be older than it.
		}
	}
}

func (p *Player) write(tb proc.T, s step) error {
	uid := s.Object.GetUID()
	before := p.written[uid]
	if s.Type == watch.Deleted {
		p.cluster.Delete(tb, before.stored)
		return nil
	}
	if s.Object.GetDeletionTimestamp() != nil {
		return nil // Its deletion follows, and the server then marks it itself.
	}
	object := p.translate(s.Object)
	client := kube.Of(p.client, object)
	if before.stored == nil {
		stored, err := client.Create(tb.Context(), object, metav1.CreateOptions{})
		before = written{sent: withoutStatus(object), stored: stored}
		if apierrors.IsAlreadyExists(err) && object.GetKind() == "Namespace" {
			before.sent = &unstructured.Unstructured{Object: map[string]any{}}
		} else if err != nil {
			return err
		}
	}

	stored := before.stored
	patch := func(from, to *unstructured.Unstructured, subresource ...string) error {
		old, oldErr := json.Marshal(from.Object)
		updated, updatedErr := json.Marshal(to.Object)
		diff, err := jsonpatch.CreateMergePatch(old, updated)
		err = errors.Join(oldErr, updatedErr, err)
		if err == nil && string(diff) != "{}" {
			stored, err = client.Patch(tb.Context(), object.GetName(), types.MergePatchType, diff, metav1.PatchOptions{}, subresource...)
		}
		return err
	}
	var through []string
	if object.GetKind() == "Deployment" && s.Object.GetGeneration() == stored.GetGeneration() {
		through = []string{"status"} // Its controller writes annotations this way, which keeps the generation.
	}
	if err := patch(withoutStatus(before.sent), withoutStatus(object), through...); err != nil {
		return err
	}
	if err := patch(onlyStatus(before.sent), onlyStatus(object), "status"); err != nil {
		return err
	}
	p.written[uid] = written{sent: object, stored: stored}
	p.versions[s.Object.GetResourceVersion()] = stored.GetResourceVersion()
	return nil
}

func withoutStatus(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	delete(object.Object, "status")
	return object
}

func onlyStatus(object *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"status": object.Object["status"]}}
}

// translate returns a recorded object as it must be sent to this server.
func (p *Player) translate(recorded *unstructured.Unstructured) *unstructured.Unstructured {
	object := rewrite(recorded, func(c class, second int64) int64 {
		key := stamp{second: second}
		if c != ofScan {
			key.object = recorded.GetUID()
		}
		p.times[key] = cmp.Or(p.times[key], p.clock.real[second])
		return p.times[key]
	}, func(uid string) string {
		if w, ok := p.written[types.UID(uid)]; ok {
			return string(w.stored.GetUID())
		}
		return uid // What was never admitted keeps its UID.
	})
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	for _, field := range []string{"involvedObject", "related"} {
		if ref, ok := object.Object[field].(map[string]any); ok {
			if version, ok := ref["resourceVersion"].(string); ok && p.versions[version] != "" {
				ref["resourceVersion"] = p.versions[version]
			}
		}
	}
	if object.GetKind() == "Job" {
		withoutDerivedLabels(object)
	}
	return object
}

// withoutDerivedLabels removes what the server derives from a Job's UID.
func withoutDerivedLabels(job *unstructured.Unstructured) {
	template, _, _ := unstructured.NestedStringMap(job.Object, "spec", "template", "metadata", "labels")
	if maps.Equal(job.GetLabels(), template) {
		job.SetLabels(nil) // A Job with no labels is given those of its template.
	}
	unstructured.RemoveNestedField(job.Object, "spec", "selector")
	for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
		unstructured.RemoveNestedField(job.Object, "spec", "template", "metadata", "labels", label)
	}
}
