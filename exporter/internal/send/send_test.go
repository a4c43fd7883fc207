package send_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/send"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// sink notes what it takes. These tests run on a simulated clock; test/faults has real receivers.
type sink struct {
	mu sync.Mutex
	// fault, if set, fails each send, and may block first.
	fault func(context.Context) error
	// closing is how long Close takes.
	closing          time.Duration
	taken            []string
	attempts, closes int
}

func (s *sink) Send(ctx context.Context, _ string, batch []sinks.Message) []sinks.Result {
	s.mu.Lock()
	s.attempts++
	fault := s.fault
	s.mu.Unlock()
	if fault != nil {
		return sinks.All(len(batch), fault(ctx))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range batch {
		s.taken = append(s.taken, m.Workload.Name)
	}
	return make([]sinks.Result, len(batch))
}

func (s *sink) Close() error {
	time.Sleep(s.closing)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closes++
	return nil
}

func (s *sink) fail(fault func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func down(context.Context) error { return errors.New("connection refused") }

// rig is the workers of one term, on a real pipeline.
type rig struct {
	*send.Workers
	t        *testing.T
	pipeline *pipeline.Pipeline
	events   *pipeline.Feed
	abort    context.CancelFunc
	deposed  atomic.Bool
	// opened has each receiver's sinks, oldest first.
	opened map[string][]*sink
}

// receivers returns a config that sends everything to each of the receivers, which are given as name and host.
func receivers(t *testing.T, pairs ...string) *config.Config {
	t.Helper()
	var routes, specs []string
	for pair := range slices.Chunk(pairs, 2) {
		routes = append(routes, fmt.Sprintf("{receiver: %s, continue: true}", pair[0]))
		specs = append(specs, fmt.Sprintf("{name: %s, webhook: {url: 'https://%s.example.com'}}", pair[0], pair[1]))
	}
	text := fmt.Sprintf("route: {receiver: %s, routes: [%s]}\nreceivers: [%s]", pairs[0], strings.Join(routes, ", "), strings.Join(specs, ", "))
	cfg, err := config.Parse("config.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// run gives a test the receivers a and b.
func run(t *testing.T, test func(r *rig, a, b *sink)) {
	synctest.Test(t, func(t *testing.T) {
		cfg, log := receivers(t, "a", "one", "b", "two"), slog.New(slog.DiscardHandler)
		p := pipeline.New(cfg, time.Now, metrics.New(prometheus.NewRegistry()), log)
		if err := p.Lead(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		ctx, abort := context.WithCancel(t.Context())
		defer abort()
		r := &rig{t: t, pipeline: p, abort: abort, opened: map[string][]*sink{}}
		r.Workers = send.New(ctx, p, r.open, func() bool { return !r.deposed.Load() }, log)
		r.configure(cfg)
		kinds := decode.BuiltIn()
		r.events = p.Feed(kinds[slices.IndexFunc(kinds, func(kind decode.Kind) bool { return kind.Role == decode.Events })])
		p.Start()
		synctest.Wait()
		test(r, r.opened["a"][0], r.opened["b"][0])
	})
}

func (r *rig) open(spec config.Receiver) (sinks.Sink, error) {
	if spec.Name == "broken" {
		return nil, errors.New("no such file")
	}
	s := &sink{}
	r.opened[spec.Name] = append(r.opened[spec.Name], s)
	return s, nil
}

func (r *rig) configure(cfg *config.Config) {
	r.t.Helper()
	if err := r.Configure(cfg); err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
}

// refuse begins a violation, and lets the workers do all that takes no time.
func (r *rig) refuse(name string) {
	r.events.Put(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: name},
		Type:           corev1.EventTypeWarning, Reason: "FailedAdmission", LastTimestamp: metav1.Now(),
		Message: "Resource Namespace: shop, Constraint: memory, Message: no limit",
	})
	synctest.Wait()
}

// expect checks all that a sink has taken, in any order, and how often it was closed.
func (r *rig) expect(s *sink, closes int, taken ...string) {
	r.t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := slices.Sorted(slices.Values(s.taken)); !slices.Equal(got, taken) || s.closes != closes {
		r.t.Errorf("the sink took %q and was closed %d times, want %q and %d", got, s.closes, taken, closes)
	}
}

func TestAReceiverThatHangsDelaysNoOtherAndIsTriedAgain(t *testing.T) {
	run(t, func(r *rig, a, b *sink) {
		a.fail(hang)
		r.refuse("x")
		r.refuse("y")
		r.expect(b, 0, "x", "y")
		a.fail(nil)
		r.expect(a, 0)
		time.Sleep(time.Minute)
		r.expect(a, 0, "x", "y")
	})
}

func TestNothingIsSentWithoutTheLease(t *testing.T) {
	run(t, func(r *rig, a, _ *sink) {
		r.deposed.Store(true)
		r.refuse("x")
		time.Sleep(time.Minute)
		r.expect(a, 0)
		r.deposed.Store(false)
		time.Sleep(time.Second)
		r.expect(a, 0, "x")
	})
}

func TestABatchThatWasTakenIsNotSentOnceTheLeaseIsLost(t *testing.T) {
	run(t, func(r *rig, a, _ *sink) {
		// The worker takes its batch, and is then held up by closing the old sink.
		a.closing = 10 * time.Second
		r.configure(receivers(r.t, "a", "other", "b", "two"))
		r.refuse("x")
		r.deposed.Store(true)
		time.Sleep(time.Minute)
		r.expect(a, 1)
		r.expect(r.opened["a"][1], 0)
		r.deposed.Store(false)
		r.pipeline.Tick()
		time.Sleep(time.Second)
		r.expect(r.opened["a"][1], 0, "x")
	})
}

func TestNewSettingsReplaceOnlyTheirSinkAndEndItsBackoff(t *testing.T) {
	run(t, func(r *rig, a, b *sink) {
		a.fail(down)
		r.refuse("x")
		time.Sleep(time.Hour)
		r.configure(receivers(r.t, "a", "mended", "b", "two"))
		r.expect(a, 1)
		r.expect(r.opened["a"][1], 0, "x")
		r.refuse("y")
		r.expect(b, 0, "x", "y")
	})
}

func TestASinkIsReplacedOnlyBetweenSends(t *testing.T) {
	run(t, func(r *rig, a, _ *sink) {
		a.fail(hang)
		r.refuse("x")
		r.configure(receivers(r.t, "a", "second", "b", "two"))
		r.configure(receivers(r.t, "a", "third", "b", "two"))
		r.expect(a, 0)
		time.Sleep(time.Minute)
		r.expect(a, 1)
		r.expect(r.opened["a"][1], 1)
		r.expect(r.opened["a"][2], 0, "x")
	})
}

func TestASinkThatCannotBeOpenedChangesNothing(t *testing.T) {
	run(t, func(r *rig, a, b *sink) {
		err := r.Configure(receivers(r.t, "a", "other", "broken", "three"))
		if err == nil || err.Error() != "receiver broken: no such file" {
			r.t.Errorf("the error is %v", err)
		}
		r.refuse("x")
		r.expect(r.opened["a"][1], 1)
		r.expect(a, 0, "x")
		r.expect(b, 0, "x")
	})
}

func TestARemovedReceiverIsStoppedInTheMiddleOfASend(t *testing.T) {
	run(t, func(r *rig, _, b *sink) {
		b.fail(hang)
		r.refuse("x")
		r.configure(receivers(r.t, "a", "one"))
		r.expect(b, 1)
	})
}

func TestDrainSendsWhatIsDueAndWaitsForNoBackoff(t *testing.T) {
	run(t, func(r *rig, a, b *sink) {
		r.deposed.Store(true)
		b.fail(down)
		r.refuse("x")
		r.deposed.Store(false)
		began := time.Now()
		r.Drain()
		r.expect(a, 1, "x")
		r.expect(b, 1)
		if took := time.Since(began); took != 0 || b.attempts != 1 {
			r.t.Errorf("it took %v, with %d attempts at the receiver that is down", took, b.attempts)
		}
	})
}

func TestDrainEndsWithTheContext(t *testing.T) {
	run(t, func(r *rig, a, _ *sink) {
		a.fail(hang)
		r.refuse("x")
		began := time.Now()
		time.AfterFunc(time.Second, r.abort)
		r.Drain()
		r.expect(a, 1)
		if took := time.Since(began); took != time.Second {
			r.t.Errorf("it took %v", took)
		}
	})
}

// noTraits is the settings of a sink that does not say how it wants to be fed.
type noTraits struct{ sinks.Settings }

func (noTraits) Traits() sinks.Traits { return sinks.Traits{} }

func TestASinkWithNoTraitsGetsOneMessageAtATime(t *testing.T) {
	run(t, func(r *rig, _, _ *sink) {
		cfg := receivers(t, "plain", "three")
		cfg.Receivers[0].Settings = noTraits{cfg.Receivers[0].Settings}
		r.configure(cfg)
		var allowed []time.Duration
		plain := r.opened["plain"][0]
		plain.fail(func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			allowed = append(allowed, time.Until(deadline))
			return nil
		})
		r.refuse("x")
		r.refuse("y")
		r.Drain()
		if want := []time.Duration{30 * time.Second, 30 * time.Second}; !slices.Equal(allowed, want) {
			t.Errorf("the sends were allowed %v, want %v", allowed, want)
		}
	})
}
