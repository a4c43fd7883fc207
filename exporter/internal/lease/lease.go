// Package lease elects one leader among the replicas, with client-go's election.
// It adds what that leaves out: a leader learns at once that it has been
// replaced, and gives the Lease up only after its work has stopped.
package lease

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Election is one replica's part in it.
type Election struct {
	*resourcelock.LeaseLock
	duration time.Duration
	log      *slog.Logger

	mu      sync.Mutex
	holder  string
	renewed time.Time
	// depose ends the term, and is nil outside one.
	depose  context.CancelFunc
	lastErr string
}

// New returns an Election for a Lease. The identity must be unique to this
// process, and begin with the Pod's name and an underscore if it is more than that.
func New(client coordinationv1.LeasesGetter, namespace, name, identity string, duration time.Duration, log *slog.Logger) *Election {
	return &Election{duration: duration, log: log, LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Client: client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
}

func (e *Election) renewDeadline() time.Duration { return e.duration * 2 / 3 }

// Leader returns the Pod that was last seen to hold the Lease, and whether that is another replica.
func (e *Election) Leader() (pod string, other bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	pod, _, _ = strings.Cut(e.holder, "_")
	return pod, e.holder != "" && e.holder != e.Identity()
}

// Advertise adds to this replica's identity how the others can reach it while
// it leads. The holder and its contact so change in one write. It must be called before Term.
func (e *Election) Advertise(contact string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.LockConfig.Identity += contactMark + contact
}

// contactMark comes after the Pod's name, where a script that cuts at the first underscore does not see it.
const contactMark = "_@"

// Contact returns what the holder of the Lease has advertised, and whether that is another replica.
func (e *Election) Contact() (contact string, other bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, contact, _ = strings.Cut(e.holder, contactMark)
	return contact, e.holder != "" && e.holder != e.Identity()
}

// Held reports whether no other replica can be leading now. A process that was
// paused learns so here, before the election has had its turn to run.
func (e *Election) Held() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.holder == e.Identity() && time.Since(e.renewed) < e.renewDeadline()
}

// Term waits for the Lease, unless stop ends first, and then runs lead while
// renewing it. The context that lead gets ends if the Lease is lost, but not
// when stop does. Term releases the Lease after lead returns.
func (e *Election) Term(stop context.Context, lead func(held context.Context) error) error {
	electing, endElection := context.WithCancel(logr.NewContext(context.WithoutCancel(stop), logr.Discard()))
	defer endElection()
	won, over := make(chan context.Context, 1), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: e, LeaseDuration: e.duration, RenewDeadline: e.renewDeadline(), RetryPeriod: e.duration / 12,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { won <- ctx },
			OnStoppedLeading: func() { close(over) },
		},
	})
	if err != nil {
		return err
	}
	go elector.Run(electing)
	select {
	case <-stop.Done():
	case ctx := <-won:
		held, depose := context.WithCancel(ctx)
		e.setDepose(depose)
		err = lead(held)
		e.setDepose(nil)
		depose()
	}
	endElection()
	<-over
	e.release()
	return err
}

func (e *Election) setDepose(depose context.CancelFunc) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.depose = depose
}

func (e *Election) release() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	record, _, err := e.LeaseLock.Get(ctx)
	if err == nil && record.HolderIdentity == e.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		if err := e.Update(ctx, *record); err != nil {
			e.log.Warn("could not release the Lease, so a standby will wait for it to run out", "error", err)
		}
	}
}

// Get implements resourcelock.Interface.
func (e *Election) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	// A request that hangs would otherwise keep a standby from ever asking again.
	ctx, cancel := context.WithTimeout(ctx, e.renewDeadline()/2)
	defer cancel()
	record, raw, err := e.LeaseLock.Get(ctx)
	e.note(err)
	if err == nil {
		e.observe(record.HolderIdentity, time.Time{})
	}
	return record, raw, err
}

// Create implements resourcelock.Interface.
func (e *Election) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(ctx, record, e.LeaseLock.Create)
}

// Update implements resourcelock.Interface.
func (e *Election) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(ctx, record, e.LeaseLock.Update)
}

func (e *Election) write(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	ctx, cancel := context.WithTimeout(ctx, e.renewDeadline()/2)
	defer cancel()
	began := time.Now()
	err := write(ctx, record)
	e.note(err)
	if err == nil {
		e.observe(record.HolderIdentity, began)
	}
	return err
}

func (e *Election) observe(holder string, renewed time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !renewed.IsZero() {
		e.renewed, e.lastErr = renewed, ""
	}
	if holder != e.holder && holder != "" && holder != e.Identity() {
		e.log.Info("standing by", "leader", holder)
	}
	e.holder = holder
	if holder != e.Identity() && e.depose != nil {
		e.depose()
	}
}

// note logs a fault once, since the election meets it again every second.
func (e *Election) note(err error) {
	if err == nil || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, context.Canceled) {
		return
	}
	// That the Lease is missing is no fault. That its namespace is, is one.
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) &&
		status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "leases" {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if text := err.Error(); text != e.lastErr {
		e.lastErr = text
		e.log.Warn("cannot read or write the Lease", "lease", e.Describe(), "error", err)
	}
}
