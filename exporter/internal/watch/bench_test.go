package watch

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/wire"
)

func kindNamed(name string) decode.Kind {
	reports, _ := catalog.Kind("wgpolicyk8s.io", "PolicyReport", "policyreports")
	kinds := append(decode.BuiltIn(), reports)
	return kinds[slices.IndexFunc(kinds, func(k decode.Kind) bool { return k.Name == name })]
}

// feeding returns an informer of a new pipeline, whose server answers everything with one body.
func feeding(tb testing.TB, kind string, body func() io.Reader) *informer {
	w := newWatcher(tb, func(*http.Request) (*http.Response, error) { return response(http.StatusOK, body()), nil })
	return w.newInformer(endpoint{kindNamed(kind), "v1"}, w.pipeline.Feed(kindNamed(kind)))
}

func always(body []byte) func() io.Reader { return func() io.Reader { return bytes.NewReader(body) } }

// cpuOf returns the process's CPU time for some work, which a busy machine changes less than the wall clock's.
func cpuOf(tb testing.TB, work func()) time.Duration {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			tb.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	before := used()
	work()
	return used() - before
}

func cpuOfList(b *testing.B, i *informer) time.Duration {
	return cpuOf(b, func() {
		if _, err := i.list(b.Context()); err != nil {
			b.Fatal(err)
		}
	})
}

func microsecondsEach(total time.Duration, n int) float64 {
	return float64(total.Microseconds()) / float64(n)
}

// BenchmarkRelist compares a list that changes nothing with the first, from the response's body to the pipeline.
func BenchmarkRelist(b *testing.B) {
	const n = 20_000
	for _, c := range []struct {
		kind string
		body func() []byte
	}{
		{"Pod", func() []byte {
			return asProtobuf(b, &metav1.PartialObjectMetadataList{TypeMeta: listOf("PartialObjectMetadata"), Items: many(n, benchPod)})
		}},
		{"Deployment", func() []byte {
			return asProtobuf(b, &appsv1.DeploymentList{TypeMeta: listOf("Deployment"), Items: many(n, benchDeployment)})
		}},
		{"Event", func() []byte {
			return asProtobuf(b, &corev1.EventList{TypeMeta: listOf("Event"), Items: many(n, benchRefusal)})
		}},
		{"PolicyReport", func() []byte {
			results := append(many(9, func(i int) string { return benchResult(i, "pass", "") }), benchResult(9, "fail", ""))
			return jsonList(many(n, func(i int) string { return benchReport(i, results) })...)
		}},
	} {
		b.Run(c.kind, func(b *testing.B) {
			body := c.body()
			var first, again time.Duration
			for b.Loop() {
				i := feeding(b, c.kind, always(body))
				first += cpuOfList(b, i)
				again += cpuOfList(b, i)
			}
			b.ReportMetric(microsecondsEach(first, b.N*n), "first-µs/object")
			b.ReportMetric(microsecondsEach(again, b.N*n), "again-µs/object")
			b.ReportMetric(float64(again)/float64(first), "again/first")
		})
	}
}

// BenchmarkLargeReport has one report's results fail, pass, and go. The time for a result must not grow with their number.
func BenchmarkLargeReport(b *testing.B) {
	for _, shape := range []string{"workloads", "policies"} {
		for _, n := range []int{5000, 10_000, 20_000} {
			b.Run(fmt.Sprintf("%s=%d", shape, n), func(b *testing.B) {
				report := func(outcome, version string) []byte {
					results := many(n, func(i int) string {
						if shape == "workloads" {
							return benchResult(0, outcome, fmt.Sprint("app-", i))
						}
						return benchResult(i, outcome, "")
					})
					return jsonList(strings.Replace(benchReport(0, results), "1234567", version, 1))
				}
				bodies := [][]byte{report("fail", "1"), report("fail", "2"), report("pass", "3"), jsonList()}
				var total time.Duration
				for b.Loop() {
					var body []byte
					i := feeding(b, "PolicyReport", func() io.Reader { return bytes.NewReader(body) })
					i.w.pipeline.Start()
					for _, body = range bodies {
						total += cpuOfList(b, i)
					}
					if tracked := len(i.w.pipeline.Violations()); tracked != n {
						b.Fatalf("%d violations", tracked)
					}
				}
				b.ReportMetric(microsecondsEach(total, b.N*n), "µs/result")
			})
		}
	}
}

// BenchmarkEventWatch is a refusal from the watch's bytes to a decoded Event.
func BenchmarkEventWatch(b *testing.B) {
	const n = 1000
	body := protobufWatch(b, many(n, benchRefusal))
	reader := decode.Reader{Kind: kindNamed("Event")}
	var events *wire.Watch
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i%n == 0 {
			events = wire.NewWatch(bytes.NewReader(body))
		}
		_, raw, err := events.Next()
		if err == nil {
			_, err = reader.Read(raw)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

// sampled is the rest of a body, and notes the live heap when it is reached.
type sampled struct{ peak *uint64 }

func (s sampled) Read([]byte) (int, error) {
	*s.peak = max(*s.peak, liveBytes())
	return 0, io.EOF
}

func liveBytes() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// BenchmarkLargeEvents lists 500 Events of 1 MB in one page, as at a restart. Each
// has a short finding that waits for its Deployment, and must not hold on to the rest.
func BenchmarkLargeEvents(b *testing.B) {
	padding := strings.Repeat("x", 1_000_000)
	body := asProtobuf(b, &corev1.EventList{TypeMeta: listOf("Event"), Items: many(500, func(i int) corev1.Event {
		event := benchRefusal(i)
		event.Reason, event.InvolvedObject.Kind, event.Annotations = "FailedCreate", "ReplicaSet", nil
		event.Message = `Error creating: admission webhook "validation.gatekeeper.sh" denied the request: [first] short` + "\n[second] " + padding
		return event
	})})
	var peak, before uint64
	for b.Loop() {
		i := feeding(b, "Event", func() io.Reader {
			var parts []io.Reader
			for part := range slices.Chunk(body, len(body)/10) {
				parts = append(parts, bytes.NewReader(part), sampled{&peak})
			}
			return io.MultiReader(parts...)
		})
		sets := i.w.pipeline.Feed(kindNamed("ReplicaSet"))
		sets.BeginList()
		sets.EndList()
		before = liveBytes()
		cpuOfList(b, i)
	}
	grown := float64(peak-before) / (1 << 20)
	b.ReportMetric(grown, "live-MiB")
	if grown > 32 {
		b.Errorf("the live heap grew by %.0f MiB", grown)
	}
}
