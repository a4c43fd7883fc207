package recording

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

func TestEveryRecordingCanBePlanned(t *testing.T) {
	for _, name := range Names(t) {
		r := Read(t, name)
		seconds := map[int64]bool{}
		steps := slices.Concat(plan(r.Timeline, seconds), plan(r.ThenFixed, seconds))
		if want := len(r.Timeline) + len(r.ThenFixed); len(steps) != want || len(r.Expected) == 0 {
			t.Fatalf("%s: %d steps of %d lines, %d violations", name, len(steps), want, len(r.Expected))
		}
		var reached int64
		born := map[types.UID]int{}
		for i, s := range steps {
			if s.Type == watch.Added {
				born[s.Object.GetUID()] = i
			}
		}
		for i, s := range steps {
			if s.Type == watch.Added && s.Object.GetKind() != "Event" && s.Object.GetCreationTimestamp().Unix() < reached {
				t.Errorf("%s: %s is created after its second", name, s.Object.GetName())
			}
			reached = max(reached, s.second)
			for _, uid := range s.mentions {
				if born[uid] > i {
					t.Errorf("%s: %s mentions %s before it exists", name, s.Object.GetName(), uid)
				}
			}
		}
	}
}

// shifted is one time of a recording, and what it became.
type shifted struct {
	where         string
	event         bool
	recorded, got int64
}

// pair walks two versions of an object side by side.
func pair(path string, recorded, got any, visit func(path string, recorded, got any)) {
	switch recorded := recorded.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range recorded {
			pair(path+"."+key, value, fields[key], visit)
		}
	case []any:
		items, _ := got.([]any)
		items = append(items, make([]any, len(recorded))...)
		for i, value := range recorded {
			pair(path, value, items[i], visit)
		}
	default:
		visit(path, recorded, got)
	}
}

func TestPlayedObjectsMatchTheRecording(t *testing.T) {
	for _, name := range []string{"gatekeeper-involved-namespace", "kyverno"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, cluster := Read(t, name), kube.Start(t)
			cluster.Namespace(t, "payments", map[string]string{"pod-security.kubernetes.io/enforce": "restricted"})
			player := r.Player(t, cluster).Hurried()
			player.ThenFixed(t)

			last := map[types.UID]Line{}
			for _, line := range slices.Concat(r.Timeline, r.ThenFixed) {
				last[line.Object.GetUID()] = line
			}
			for uid, line := range last {
				stored := player.written[uid].stored
				got, err := kube.Of(cluster.Dynamic, stored).Get(t.Context(), stored.GetName(), metav1.GetOptions{})
				if line.Type == watch.Deleted {
					if !apierrors.IsNotFound(err) {
						t.Errorf("%s was not deleted: %v", stored.GetName(), err)
					}
					continue
				} else if err != nil {
					t.Fatal(err)
				}
				compare(t, player, line.Object, got)
			}
		})
	}
}

// compare checks every field but the times.
func compare(t *testing.T, player *Player, recorded, got *unstructured.Unstructured) {
	t.Helper()
	kind := recorded.GetKind()
	pair(kind+" "+recorded.GetName()+" ", recorded.Object, got.Object, func(path string, want, got any) {
		text, _ := want.(string)
		_, isTime := secondsOf(path, want)
		if isTime || strings.HasSuffix(path, ".resourceVersion") {
			return
		}
		// Older servers keep no generation for a Pod. A report's counts scans, which tie in a hurried play.
		if (kind == "Pod" || strings.HasSuffix(kind, "PolicyReport")) && strings.HasSuffix(path, ".generation") {
			return
		}
		if w, ok := player.written[types.UID(text)]; ok {
			want = string(w.stored.GetUID())
		}
		if want != got {
			t.Errorf("%s = %v, want %v", path, got, want)
		}
	})
}

// secondsOf returns the Unix time in a field, if it holds one.
func secondsOf(path string, value any) (int64, bool) {
	if seconds, ok := value.(int64); ok {
		return seconds, strings.HasSuffix(path, ".timestamp.seconds")
	}
	at, err := time.Parse(time.RFC3339, fmt.Sprint(value))
	return at.Unix(), err == nil
}

// The clock is synctest's, so the test sets creation times in the server's place.
func TestPlayedTimesKeepTheirOrder(t *testing.T) {
	for _, name := range []string{"gatekeeper-involved-namespace", "kyverno"} {
		r := Read(t, name)
		synctest.Test(t, func(t *testing.T) {
			seconds := map[int64]bool{}
			steps := slices.Concat(plan(r.Timeline, seconds), plan(r.ThenFixed, seconds))
			player := &Player{clock: newClock(seconds), times: map[stamp]int64{}}
			var times []shifted
			for _, s := range steps {
				player.clock.reach(s.second)
				kind, sent := s.Object.GetKind(), player.translate(s.Object)
				if s.Type == watch.Added && kind != "Event" {
					sent.SetCreationTimestamp(metav1.Now())
				}
				pair(name+": "+kind+" "+sent.GetName()+" ", s.Object.Object, sent.Object, func(path string, before, after any) {
					recorded, _ := secondsOf(path, before)
					if got, isTime := secondsOf(path, after); isTime {
						times = append(times, shifted{path, kind == "Event" && !strings.HasSuffix(path, ".auditTimestamp"), recorded, got})
					}
				})
			}
			checkOrder(t, times)
		})
	}
}

func checkOrder(t *testing.T, times []shifted) {
	t.Helper()
	if len(times) < 50 {
		t.Fatalf("only %d times", len(times))
	}
	slices.SortFunc(times, func(a, b shifted) int { return cmp.Compare(a.recorded, b.recorded) })
	for i, a := range times {
		if a.got > time.Now().Unix() {
			t.Fatalf("%s is in the future", a.where)
		}
		for _, b := range times[i:] {
			if a.recorded < b.recorded && (a.got > b.got || a.got == b.got && !(a.event && b.event)) {
				t.Fatalf("%+v is no longer before %+v", a, b)
			}
		}
	}
}
