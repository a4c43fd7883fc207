package lease

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

const duration = 15 * time.Second

// server holds one Lease, and refuses a stale update as the API server does.
// These tests run on a simulated clock; test/faults has failovers on a real server.
type server struct {
	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
}

func (s *server) store(lease *coordinationv1.Lease) *coordinationv1.Lease {
	s.version++
	s.lease = lease.DeepCopy()
	s.lease.ResourceVersion = strconv.Itoa(s.version)
	return s.lease.DeepCopy()
}

func (s *server) holder() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.lease.Spec.HolderIdentity
}

func (s *server) giveTo(holder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease.Spec.HolderIdentity = &holder
	s.store(s.lease)
}

// replica is one Election, and its connection to the server.
type replica struct {
	typedv1.LeaseInterface
	*server
	election *Election
	log      strings.Builder
	// fault, if set, answers each request in the server's place. The server's lock guards it.
	fault func(context.Context) error

	stop context.CancelFunc
	// held gets the term's context, finish lets its work return, and over gets Term's result.
	held   chan context.Context
	finish chan error
	over   chan error
}

func (r *replica) Leases(string) typedv1.LeaseInterface { return r }

func (r *replica) setFault(fault func(context.Context) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
}

func (r *replica) request(ctx context.Context, answer func() (*coordinationv1.Lease, error)) (*coordinationv1.Lease, error) {
	r.mu.Lock()
	if fault := r.fault; fault != nil {
		r.mu.Unlock()
		return nil, fault(ctx)
	}
	defer r.mu.Unlock()
	return answer()
}

var leases = coordinationv1.Resource("leases")

func (r *replica) Get(ctx context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return r.request(ctx, func() (*coordinationv1.Lease, error) {
		if r.lease == nil {
			return nil, apierrors.NewNotFound(leases, name)
		}
		return r.lease.DeepCopy(), nil
	})
}

func (r *replica) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return r.request(ctx, func() (*coordinationv1.Lease, error) {
		if r.lease != nil {
			return nil, apierrors.NewAlreadyExists(leases, lease.Name)
		}
		return r.store(lease), nil
	})
}

func (r *replica) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return r.request(ctx, func() (*coordinationv1.Lease, error) {
		if lease.ResourceVersion != r.lease.ResourceVersion {
			return nil, apierrors.NewConflict(leases, lease.Name, errors.New("it has been modified"))
		}
		return r.store(lease), nil
	})
}

// join starts a replica's term, and returns once it leads or stands by.
func (s *server) join(t *testing.T, identity string) *replica {
	r := &replica{server: s, held: make(chan context.Context, 1), finish: make(chan error, 1), over: make(chan error, 1)}
	r.election = New(r, "home", "exporter", identity, duration, slog.New(slog.NewTextHandler(&r.log, nil)))
	stop, cancel := context.WithCancel(t.Context())
	r.stop = cancel
	var running sync.WaitGroup
	running.Go(func() {
		r.over <- r.election.Term(stop, func(held context.Context) error {
			r.held <- held
			return <-r.finish
		})
	})
	t.Cleanup(func() {
		close(r.finish)
		running.Wait()
	})
	synctest.Wait()
	return r
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestOneReplicaLeadsAndTheOtherKnowsItsPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		first, second := s.join(t, "pod-a_1"), s.join(t, "pod-b_2")
		time.Sleep(10 * duration)
		synctest.Wait()
		if !first.election.Held() || second.election.Held() || len(second.held) > 0 {
			t.Errorf("held by the first: %t, by the second: %t", first.election.Held(), second.election.Held())
		}
		if pod, other := second.election.Leader(); pod != "pod-a" || !other {
			t.Errorf("the standby sees %q, another replica: %t", pod, other)
		}
		if pod, other := first.election.Leader(); pod != "pod-a" || other {
			t.Errorf("the leader sees %q, another replica: %t", pod, other)
		}
		if log := first.log.String(); log != "" {
			t.Errorf("a Lease that was missing at first is no fault, but the log says %s", log)
		}
	})
}

func TestTheLeaseIsReleasedOnlyAfterTheWorkHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		first, second := s.join(t, "a"), s.join(t, "b")
		held := <-first.held
		first.stop()
		time.Sleep(3 * duration)
		if held.Err() != nil || s.holder() != "a" {
			t.Fatalf("while the work drains, its context has %v and %q holds the Lease", held.Err(), s.holder())
		}
		failure := errors.New("the work failed")
		first.finish <- failure
		if err := <-first.over; !errors.Is(err, failure) {
			t.Errorf("the term ended with %v", err)
		}
		released := time.Now()
		<-second.held
		if waited := time.Since(released); waited > duration/4 {
			t.Errorf("the standby waited %v for a Lease that was released", waited)
		}
	})
}

func TestALeaderThatIsCutOffStopsBeforeItsSuccessorStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		first, second := s.join(t, "a"), s.join(t, "b")
		held := <-first.held
		first.setFault(hang)
		<-second.held
		if held.Err() == nil || first.election.Held() {
			t.Errorf("two replicas lead: the first one's context has %v, and it holds the Lease: %t", held.Err(), first.election.Held())
		}
	})
}

func TestAReplacedLeaderStopsAtItsNextRenewalAndLeavesTheLeaseAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		first := s.join(t, "a")
		held := <-first.held
		s.giveTo("b")
		replaced := time.Now()
		<-held.Done()
		if took := time.Since(replaced); took > duration/12 {
			t.Errorf("it went on for %v", took)
		}
		first.finish <- nil
		if err := <-first.over; err != nil {
			t.Error(err)
		}
		if s.holder() != "b" {
			t.Errorf("%q holds the Lease", s.holder())
		}
	})
}

func TestAStandbyAsksAgainAfterARequestThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		first, second := s.join(t, "a"), s.join(t, "b")
		second.setFault(hang)
		time.Sleep(duration)
		first.finish <- nil
		second.setFault(nil)
		select {
		case <-second.held:
		case <-time.After(duration):
			t.Error("the standby did not take over")
		}
	})
}

func TestALastingFaultIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		s.join(t, "a")
		standby := s.join(t, "b")
		standby.setFault(func(context.Context) error { return apierrors.NewForbidden(leases, "exporter", errors.New("no Role")) })
		time.Sleep(10 * duration)
		standby.stop()
		if err := <-standby.over; err != nil {
			t.Error(err)
		}
		if n := strings.Count(standby.log.String(), "no Role"); n != 1 {
			t.Errorf("it was logged %d times:\n%s", n, standby.log.String())
		}
	})
}
