package attribute

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

const (
	wait       = 5 * time.Second
	kubeSystem = "system:serviceaccount:kube-system:"
	replicaSet = kubeSystem + "replicaset-controller"
)

// world is one namespace, in which every built-in kind is listed. An object's UID is its Kind/name.
type world struct {
	*Attributor
	t    *testing.T
	now  schedule.Instant
	got  []string
	last model.Sighting
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, now: schedule.At(time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC))}
	w.Attributor = New(cluster.New(), metrics.New(prometheus.NewRegistry()), func(s *model.Sighting, p model.Placement, _ schedule.Instant) {
		line := p.Workload.String()
		if kind := p.Workload.Kind; kind != model.GuessKind(kind.Name()) {
			line += " in " + kind.Group()
		}
		if !p.Controller.Kind.IsZero() {
			line += " through " + p.Controller.String()
		}
		w.got, w.last = append(w.got, line), *s
	})
	w.Wait = wait
	for _, kind := range decode.BuiltIn() {
		w.cache.WatchObjects(kind.Model()).Listed = kind.Role == decode.Objects
	}
	return w
}

func keyOf(object string) model.Key {
	kind, name, _ := strings.Cut(object, "/")
	return model.Key{Namespace: "shop", Ref: model.Ref{Kind: model.GuessKind(kind), Name: name}}
}

func (w *world) put(object, owner string, edits ...func(*cluster.Object)) {
	w.now++
	o := &cluster.Object{Key: keyOf(object), UID: model.HashOf(object), Created: w.now}
	if owner != "" {
		o.SetOwner(cluster.Owner{Ref: keyOf(owner).Ref, UID: model.HashOf(owner)})
	}
	for _, edit := range edits {
		edit(o)
	}
	w.cache.Put(o)
	w.Arrived(o.Key, w.now)
}

// chain puts objects, each the controller of the next.
func (w *world) chain(objects ...string) {
	owner := ""
	for _, object := range objects {
		w.put(object, owner)
		owner = object
	}
}

func (w *world) find(object string) {
	w.Add(&model.Sighting{Object: keyOf(object), UID: model.HashOf(object), Live: true}, w.now)
}

func (w *world) refuse(object, user string) {
	w.Add(&model.Sighting{Class: model.Refusal, Object: keyOf(object), User: user, Live: true}, w.now)
}

func (w *world) fail(controller string) {
	w.Add(&model.Sighting{Class: model.Refusal, Source: model.FailedCreate, Object: keyOf(controller), UID: model.HashOf(controller)}, w.now)
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.Tick(w.now)
}

// placed checks what has been placed since the last call.
func (w *world) placed(want ...string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.got); diff != "" {
		w.t.Error(diff)
	}
	w.got = nil
}

func (w *world) history(want float64) {
	w.t.Helper()
	if got := testutil.ToFloat64(w.metrics.Ignored.WithLabelValues("history")); got != want {
		w.t.Errorf("%v sightings were history, want %v", got, want)
	}
}

func TestAFindingGoesToTheTopOfItsChain(t *testing.T) {
	for _, chain := range [][]string{
		{"Deployment/api", "ReplicaSet/api-1", "Pod/unlike"}, {"CronJob/report", "Job/report-1", "Pod/p"},
		{"StatefulSet/db", "Pod/db-0"}, {"DaemonSet/agent", "Pod/p"}, {"ReplicationController/old", "Pod/p"}, {"Pod/bare"},
	} {
		w := newWorld(t)
		w.chain(chain...)
		for _, object := range chain {
			w.find(object)
			w.placed(chain[0])
		}
	}
}

func TestAnOperatorsKindIsTheTop(t *testing.T) {
	w := newWorld(t)
	w.put("ReplicaSet/web-1", "Rollout/web")
	w.put("Pod/web-1-x7k2p", "ReplicaSet/web-1")
	w.find("Pod/web-1-x7k2p")
	w.fail("ReplicaSet/web-1")
	w.placed("Rollout/web", "Rollout/web through ReplicaSet/web-1")

	w.chain("StatefulSet/db")
	w.put("Pod/db-0", "StatefulSet/db", func(o *cluster.Object) {
		o.SetOwner(cluster.Owner{Ref: model.Ref{Kind: model.KindOf("apps.kruise.io", "StatefulSet"), Name: o.Owner().Name}, UID: o.Owner().UID})
	})
	w.find("Pod/db-0")
	w.placed("StatefulSet/db in apps.kruise.io")
}

func TestAnOwnerWithAnotherUIDIsNoOwner(t *testing.T) {
	w := newWorld(t)
	w.chain("Deployment/api", "ReplicaSet/api-1")
	w.put("Pod/api-1-x7k2p", "ReplicaSet/api-1", func(o *cluster.Object) { o.SetOwner(cluster.Owner{Ref: o.Owner().Ref, UID: o.Owner().UID + 1}) })
	w.find("Pod/api-1-x7k2p")
	w.pass(wait - 1)
	w.placed()
	w.pass(1)
	w.placed("Pod/api-1-x7k2p")
}

func TestALoopOfOwnersEnds(t *testing.T) {
	w := newWorld(t)
	w.put("ReplicaSet/a", "ReplicaSet/a")
	w.find("ReplicaSet/a")
	w.placed("ReplicaSet/a")
}

func TestASightingWaitsForEachLinkOfItsChain(t *testing.T) {
	w := newWorld(t)
	w.find("Pod/api-1-x7k2p")
	w.refuse("Pod/api-1-b4n9q", replicaSet)
	w.fail("ReplicaSet/api-1")
	w.pass(time.Second)
	w.put("Pod/api-1-x7k2p", "ReplicaSet/api-1")
	w.put("ReplicaSet/api-1", "Deployment/api")
	w.placed()
	w.put("Deployment/api", "")
	w.placed("Deployment/api", "Deployment/api through ReplicaSet/api-1", "Deployment/api through ReplicaSet/api-1")
	if w.Next() != schedule.Never || len(w.awaiting) != 0 {
		t.Errorf("something still waits: %+v", w.waitingList)
	}
}

func TestHistoryOpensNothing(t *testing.T) {
	idle := func(o *cluster.Object) { o.Idle = true }
	w := newWorld(t)
	w.chain("Deployment/api")
	w.put("ReplicaSet/api-old", "Deployment/api", idle)
	w.put("ReplicaSet/api-new", "Deployment/api", idle)
	w.chain("CronJob/report")
	w.put("Job/report-1", "CronJob/report", idle)
	w.put("Pod/report-1-x7k2p", "Job/report-1")
	w.put("Job/report-2", "CronJob/report", idle)
	w.put("Pod/reborn", "", func(o *cluster.Object) { o.UID++ })
	w.put("Pod/orphan", "ReplicaSet/gone", func(o *cluster.Object) { o.Deleting = true })
	for _, object := range []string{"ReplicaSet/api-old", "Job/report-1", "Pod/report-1-x7k2p", "Pod/gone", "Pod/reborn", "Pod/orphan"} {
		w.find(object)
	}
	w.fail("ReplicaSet/gone")
	w.Add(&model.Sighting{Class: model.Refusal, Object: keyOf("Pod/lost-x7k2p"), User: replicaSet}, w.now)
	w.pass(historyWait)
	w.placed()
	w.history(8)

	w.find("ReplicaSet/api-new")
	w.find("Job/report-2")
	w.placed("Deployment/api", "CronJob/report")
}

func TestUnknownNeverSuppresses(t *testing.T) {
	w := newWorld(t)
	w.cache.WatchObjects(model.Pod)
	w.find("Pod/p")
	w.find("ConfigMap/settings")
	w.Add(&model.Sighting{Object: model.KeyOf("shop", model.KindOf("batch.volcano.sh", "Job"), "volcano")}, w.now)
	w.placed("Pod/p", "ConfigMap/settings", "Job/volcano in batch.volcano.sh")
}

func TestAFindingOutwaitsAStalledWatch(t *testing.T) {
	w := newWorld(t)
	w.find("Pod/late")
	w.pass(3 * time.Minute)
	w.put("Pod/late", "")
	w.placed("Pod/late")
}

func TestWhoseRefusedObjectItIs(t *testing.T) {
	long := strings.Repeat("a", 60)
	for _, c := range []struct {
		controller, object, user string
		owned                    bool
	}{
		{"ReplicaSet/api-1", "Pod/api-1-x7k2p", replicaSet, true},
		{"ReplicaSet/api-1", "Pod/api-1-x7k2p", "system:kube-controller-manager", true},
		{"DaemonSet/agent", "Pod/agent-x7k2p", kubeSystem + "daemon-set-controller", true},
		{"ReplicationController/old", "Pod/old-x7k2p", kubeSystem + "replication-controller", true},
		{"StatefulSet/db", "Pod/db-12", kubeSystem + "statefulset-controller", true},
		{"Job/train", "Pod/train-x7k2p", kubeSystem + "job-controller", true},
		{"Job/train", "Pod/train-17-x7k2p", kubeSystem + "job-controller", true},
		{"CronJob/report", "Job/report-29969847", kubeSystem + "cronjob-controller", true},
		{"Deployment/api", "ReplicaSet/api-595b547f87", kubeSystem + "deployment-controller", true},
		{"ReplicaSet/" + long + "-595b547f87", "Pod/" + long[:58] + "x7k2p", replicaSet, true},
		{"ReplicaSet/" + long[:57], "Pod/" + long[:57] + "-x7k2p", replicaSet, true},
		{"Job/" + long, "Pod/" + long[:54] + "-17-x7k2p", kubeSystem + "job-controller", true},

		{"ReplicaSet/api-1", "Pod/api-1-x7k2p", "alice", false},
		{"ReplicaSet/api-1", "Pod/api-1-x7k2p", "system:serviceaccount:shop:replicaset-controller", false},
		{"ReplicaSet/api-1", "Pod/api-1-x7k2p", kubeSystem + "job-controller", false},
		{"ReplicaSet/api-1", "Pod/api-1-x7k2p", "", false},
		{"ReplicaSet/api-1", "Pod/api-1-debugger", replicaSet, false},
		{"ReplicaSet/api", "Pod/api-1-x7k2p", replicaSet, false},
		{"StatefulSet/db", "Pod/db-shell", kubeSystem + "statefulset-controller", false},
		{"Job/train", "Pod/train-b-x7k2p", kubeSystem + "job-controller", false},
		{"ReplicaSet/b" + long, "Pod/" + long[:58] + "x7k2p", replicaSet, false},
	} {
		t.Run(c.object+" by "+c.user, func(t *testing.T) {
			w := newWorld(t)
			w.chain(c.controller)
			w.refuse(c.object, c.user)
			w.pass(wait)
			if c.owned {
				w.placed(c.controller + " through " + c.controller)
			} else {
				w.placed(c.object)
			}
		})
	}
}

func TestOnlyWhatAControllerMayHaveAskedForWaits(t *testing.T) {
	w := newWorld(t)
	w.refuse("Pod/api-1-x7k2p", "alice")
	w.refuse("Pod/api-1-b4n9q", "system:serviceaccount:ci:runner")
	w.refuse("Deployment/api", "")
	w.placed("Pod/api-1-x7k2p", "Pod/api-1-b4n9q", "Deployment/api")
	w.Wait = 0
	w.refuse("Pod/api-1-x7k2p", replicaSet)
	w.placed("Pod/api-1-x7k2p")
}

func TestWithNoRequesterTheControllerMustHaveFailed(t *testing.T) {
	const owned = "Deployment/api through ReplicaSet/api-1"
	w := newWorld(t)
	w.chain("Deployment/api", "ReplicaSet/api-1")
	w.refuse("Pod/api-1-x7k2p", "")
	w.placed()
	w.fail("ReplicaSet/api-1")
	w.refuse("Pod/api-1-b4n9q", "")
	w.refuse("Pod/api-1-zzzzz", "alice")
	w.placed(owned, owned, owned, "Pod/api-1-zzzzz")

	w.pass(rememberFailures + 1)
	w.Prune(w.now)
	w.refuse("Pod/api-1-m2c8d", "")
	w.pass(wait)
	w.placed("Pod/api-1-m2c8d")
	if len(w.failing) != 0 {
		t.Errorf("still failing: %v", w.failing)
	}
}

func TestAnOperatorsRetriesAreOneWorkload(t *testing.T) {
	const owned = "CloneSet/web through CloneSet/web"
	w := newWorld(t)
	w.refuse("Pod/web-x7k2p", "")
	w.fail("CloneSet/web")
	w.refuse("Pod/web-b4n9q", "system:serviceaccount:kruise-system:kruise-manager")
	w.refuse("Pod/web-zzzzz", "alice")
	w.placed(owned, owned, owned, "Pod/web-zzzzz")

	w.chain("ReplicaSet/api")
	w.fail("ReplicaSet/api")
	w.refuse("Pod/api-x7k2p", "system:serviceaccount:ci:runner")
	w.placed("ReplicaSet/api through ReplicaSet/api", "Pod/api-x7k2p")
}

func TestOfNamesCutAlikeTheFailingOrNewestOwns(t *testing.T) {
	long := strings.Repeat("a", 58)
	older, newer := "ReplicaSet/"+long+"-1", "ReplicaSet/"+long+"-2"
	w := newWorld(t)
	w.chain(older)
	w.chain(newer)
	w.refuse("Pod/"+long+"x7k2p", replicaSet)
	w.placed(newer + " through " + newer)
	w.pass(time.Second)
	w.fail(older)
	w.refuse("Pod/"+long+"x7k2p", replicaSet)
	w.placed(older+" through "+older, older+" through "+older)
}

func TestPastTheLimitsNothingWaits(t *testing.T) {
	w := newWorld(t)
	refuseIn := func(namespace int) {
		s := model.Sighting{Class: model.Refusal, Object: keyOf("Pod/api-x7k2p")}
		s.Object.Namespace = fmt.Sprint(namespace)
		w.Add(&s, w.now)
	}
	for i := range maxWaiting {
		if i == maxWaitingPerNamespace {
			refuseIn(0)
			w.placed("Pod/api-x7k2p")
		}
		refuseIn(i / maxWaitingPerNamespace)
	}
	w.placed()
	w.Overflowed = func(namespace string) {
		if namespace == "-1" {
			t.Error("the quiet namespace's sighting did not wait")
		}
	}
	refuseIn(-1)
	w.placed("Pod/api-x7k2p")
	if got := testutil.ToFloat64(w.metrics.LimitHits.WithLabelValues("waiting_sightings")); got != 2 {
		t.Errorf("%v hits", got)
	}
	w.pass(wait)
	if len(w.got) != maxWaiting || len(w.awaiting) != 0 {
		t.Errorf("%d placed, and %d names awaited", len(w.got), len(w.awaiting))
	}
	for i := range maxFailing + 1 {
		w.fail(fmt.Sprint("CloneSet/", i))
	}
	if got := len(w.failing["shop"]); got != maxFailing {
		t.Errorf("%d controllers remembered", got)
	}
}
