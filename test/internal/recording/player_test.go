package recording

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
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
			player := r.Player(t, cluster)
			player.ThenFixed(t)

			last := map[types.UID]Line{}
			for _, line := range slices.Concat(r.Timeline, r.ThenFixed) {
				last[line.Object.GetUID()] = line
			}
			var times []shifted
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
				times = append(times, compare(t, player, line.Object, got)...)
			}
			checkOrder(t, times)
		})
	}
}

// compare checks every field but the times, which it returns.
func compare(t *testing.T, player *Player, recorded, got *unstructured.Unstructured) (times []shifted) {
	t.Helper()
	kind := recorded.GetKind()
	pair(kind+" "+recorded.GetName()+" ", recorded.Object, got.Object, func(path string, want, got any) {
		text, _ := want.(string)
		at, notATime := time.Parse(time.RFC3339, text)
		switch {
		case strings.HasSuffix(path, ".resourceVersion"):
		case kind == "Namespace" && notATime == nil: // Some are older than the playing.
		case kind == "Pod" && strings.HasSuffix(path, ".generation"): // Older servers keep none.
		case strings.HasSuffix(path, ".timestamp.seconds"):
			times = append(times, shifted{path, false, want.(int64), got.(int64)})
		case notATime == nil:
			now, err := time.Parse(time.RFC3339, fmt.Sprint(got))
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
			if kind != "Event" || !strings.HasSuffix(path, ".creationTimestamp") {
				times = append(times, shifted{path, kind == "Event" && !strings.HasSuffix(path, ".auditTimestamp"), at.Unix(), now.Unix()})
			}
		default:
			if w, ok := player.written[types.UID(text)]; ok {
				want = string(w.stored.GetUID())
			}
			if want != got {
				t.Errorf("%s = %v, want %v", path, got, want)
			}
		}
	})
	return times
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
