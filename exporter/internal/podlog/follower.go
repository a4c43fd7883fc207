package podlog

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// maxStreams bounds the logs that are read at once, and so the memory of their Readers.
const maxStreams = 4

// Reader takes the lines of one Pod's log, in order and each once, on one goroutine.
type Reader interface {
	// Line takes a line without its line break. The bytes are valid only during the call.
	Line(text []byte)
	// CaughtUp says that the lines so far were already in the log, and the rest are new.
	CaughtUp()
	// Close says that the Pod is gone, or is no longer followed.
	Close()
}

// Pod names a Pod. The UID tells a replacement from the Pod that had its name before.
type Pod struct {
	Namespace, Name string
	UID             types.UID
}

func (p Pod) String() string { return p.Namespace + "/" + p.Name }

// State says whether a log is being read.
type State string

// The states.
const (
	Starting  State = "starting"
	Reading   State = "watching"
	Failing   State = "failing"
	Forbidden State = "forbidden"
	// Untrusted is a Pod that matches the selector, in a namespace that is not trusted.
	Untrusted State = "untrusted"
)

// Status is the health of one Pod's log.
type Status struct {
	Pod   Pod
	State State
	Err   error
	// LastContact is when a request last worked, or brought a line.
	LastContact time.Time
}

// Options say whose logs a Follower reads, and who gets them.
type Options struct {
	Client corev1.PodsGetter
	// Selector is a label selector. Only Pods that are running are followed.
	Selector, Container string
	// Trusted reports whether the Pods of a namespace may be believed. Anyone can label a Pod.
	Trusted func(namespace string) bool
	// Open returns the Reader for a Pod that is about to be followed.
	Open func(Pod) Reader
	// Timeout is how long a request may stay silent before it is made again.
	Timeout time.Duration
	Log     *slog.Logger
}

// Follower follows the logs of the Pods that match a selector, as they come and go.
type Follower struct {
	Options
	// changed has a value when the set of Pods to follow may have changed.
	changed schedule.Wakeup

	mu        sync.Mutex
	streams   map[Pod]*stream
	untrusted []Status
}

// NewFollower returns a Follower that has sent no request yet.
func NewFollower(o Options) *Follower {
	return &Follower{Options: o, changed: schedule.NewWakeup(), streams: map[Pod]*stream{}}
}

// Run follows the logs until ctx ends. It calls settled once each log that is
// there at the start has been read to its end, or has failed.
func (f *Follower) Run(ctx context.Context, settled func()) {
	var running sync.WaitGroup
	defer running.Wait()
	defer f.follow(ctx, nil, &running)

	pods := f.watchPods(ctx, &running)
	select {
	case <-pods.settled:
	case <-ctx.Done():
		return
	}
	first := f.follow(ctx, pods.list(), &running)
	running.Go(func() {
		for _, s := range first {
			<-s.settled
		}
		settled()
	})
	for {
		select {
		case <-f.changed:
			f.follow(ctx, pods.list(), &running)
		case <-ctx.Done():
			return
		}
	}
}

// recheck has Run look at the Pods again.
func (f *Follower) recheck() {
	f.changed.Wake()
}

// follow starts and stops streams so that they are those of pods, and returns them.
func (f *Follower) follow(ctx context.Context, pods []Pod, running *sync.WaitGroup) []*stream {
	var wanted []Pod
	var untrusted []Status
	for _, pod := range pods {
		if f.Trusted(pod.Namespace) {
			wanted = append(wanted, pod)
		} else if len(untrusted) < maxStreams {
			untrusted = append(untrusted, Status{Pod: pod, State: Untrusted})
		}
	}
	wanted = wanted[:min(len(wanted), maxStreams)]

	f.mu.Lock()
	defer f.mu.Unlock()
	f.untrusted = untrusted
	for pod, s := range f.streams {
		if !slices.Contains(wanted, pod) {
			s.stop()
			delete(f.streams, pod)
		}
	}
	for _, pod := range wanted {
		if f.streams[pod] != nil {
			continue
		}
		streamCtx, stop := context.WithCancel(ctx)
		s := &stream{follower: f, pod: pod, stop: stop, settled: make(chan struct{}), status: Status{Pod: pod, State: Starting}}
		f.streams[pod] = s
		running.Go(func() {
			s.reader = f.Open(pod)
			s.run(streamCtx)
		})
	}
	return slices.Collect(maps.Values(f.streams))
}

// report records how a request went. It logs a fault once, since each retry meets it again.
func (f *Follower) report(ctx context.Context, s *stream, err error) {
	if ctx.Err() != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		s.lastContact.Store(time.Now().Unix())
	}
	first := s.status.State == Starting || s.status.State == Forbidden
	s.status.State, s.status.Err = stateOf(err), err
	switch {
	case err == nil && first:
		f.Log.Info("following a Pod's log", "pod", s.pod.String())
	case err != nil && err.Error() != s.logged:
		s.logged = err.Error()
		f.Log.Warn("cannot read a Pod's log, and goes on without it", "pod", s.pod.String(), "error", err)
	}
}

// Statuses returns the health of each Pod's log, by namespace and name.
func (f *Follower) Statuses() []Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	statuses := slices.Clone(f.untrusted)
	for _, s := range f.streams {
		status := s.status
		if at := s.lastContact.Load(); at != 0 {
			status.LastContact = time.Unix(at, 0).UTC()
		}
		statuses = append(statuses, status)
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.Pod.String(), b.Pod.String()) })
	return statuses
}
