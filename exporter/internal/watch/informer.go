package watch

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
)

const pageSize = 500

// quiet silences client-go. The informer reports for itself, without repeating.
var quiet = logr.Discard()

var errStalled = errors.New("the API server stopped answering without closing the watch")

// feed takes the objects of one kind. It is the part of a pipeline.Feed that an informer uses.
type feed interface {
	BeginList()
	Put(runtime.Object)
	Delete(runtime.Object)
	Unreadable(runtime.Object, error)
	EndList()
	Watching()
	Failing()
	Forbidden()
	Settle()
}

// informer is a client-go reflector's source and its store. It stores nothing:
// each page of a list goes to the feed as it comes, so that a list of 150,000
// Pods is never in memory at once.
type informer struct {
	w *Watcher
	endpoint
	feed feed
	// settled is closed once waiting for the first list is no longer worth it.
	settled chan struct{}
	settle  func()
	relist  chan struct{}
	stalled atomic.Bool

	contact     prometheus.Gauge
	lastContact atomic.Int64
	// The Watcher's lock guards these.
	state    string
	err      error
	failures int
}

func (w *Watcher) newInformer(e endpoint, f feed) *informer {
	i := &informer{
		w: w, endpoint: e, feed: f, state: starting, settled: make(chan struct{}), relist: make(chan struct{}, 1),
		contact: w.metrics.WatchContact.WithLabelValues(e.Resource),
	}
	i.settle = sync.OnceFunc(func() {
		f.Settle()
		close(i.settled)
	})
	w.register(i)
	return i
}

// startInformer runs a new informer until ctx ends or stop is called, which waits for it.
func (w *Watcher) startInformer(ctx context.Context, e endpoint, f feed) (i *informer, stop func()) {
	i = w.newInformer(e, f)
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		i.run(ctx)
	}()
	return i, func() {
		cancel()
		<-done
	}
}

func backoff() wait.Backoff {
	return wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 8 * time.Second, Steps: math.MaxInt}
}

// run lists and watches until ctx ends.
func (i *informer) run(ctx context.Context) {
	defer i.w.unregister(i)
	pause := backoff()
	for ctx.Err() == nil {
		began := time.Now()
		err := i.listAndWatch(ctx)
		if time.Since(began) > time.Minute {
			pause = backoff()
		}
		wait := pause.Step()
		if apierrors.IsForbidden(err) {
			// Permissions change rarely, and each refusal is a line in the audit log.
			wait *= 4
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

func (i *informer) listAndWatch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, quiet))
	defer cancel()
	go func() {
		select {
		case <-i.relist:
			cancel()
		case <-ctx.Done():
		}
	}()
	// The reflector lists on a goroutine that it does not wait for when it is cancelled.
	var listing sync.Mutex
	defer listing.Lock()
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			if !listing.TryLock() {
				return nil, context.Canceled
			}
			defer listing.Unlock()
			return i.list(ctx)
		},
		WatchFuncWithContext: i.watch,
	}
	retry := backoff()
	options := cache.ReflectorOptions{Name: i.Resource, Logger: &quiet, Backoff: &retry}
	return cache.NewReflectorWithOptions(pagedOnly{source}, nil, i, options).ListAndWatchWithContext(ctx)
}

// pagedOnly turns streaming lists off, since a reflector gathers those in memory.
type pagedOnly struct{ *cache.ListWatch }

func (pagedOnly) IsWatchListSemanticsUnSupported() bool { return true }

// list is always consistent: a stale one, from a lagging server's cache, would
// look like deletions.
func (i *informer) list(ctx context.Context) (runtime.Object, error) {
	i.feed.BeginList()
	i.stalled.Store(false)
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		pageCtx, cancel := context.WithTimeout(ctx, i.w.timeout)
		head, err := i.w.client.page(pageCtx, i.endpoint, options, i.put)
		cancel()
		if err != nil {
			if errors.Is(pageCtx.Err(), context.DeadlineExceeded) {
				err = errStalled
			}
			return nil, i.failed(ctx, err)
		}
		i.contacted()
		if head.Continue == "" {
			return &metav1.List{ListMeta: head}, nil
		}
		options.Continue = head.Continue
	}
}

// watch asks the server to end the watch before the timeout. One that lasts
// longer has stalled.
func (i *informer) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if i.stalled.Load() {
		return nil, errStalled
	}
	seconds := max(int64((i.w.timeout/2+rand.N(i.w.timeout/4+1))/time.Second), 1)
	options.TimeoutSeconds = &seconds
	watchCtx, cancel := context.WithTimeout(ctx, i.w.timeout)
	end := sync.OnceFunc(func() {
		if errors.Is(watchCtx.Err(), context.DeadlineExceeded) {
			i.stalled.Store(true)
			_ = i.failed(ctx, errStalled)
		}
		cancel()
	})
	events, err := i.w.client.watch(watchCtx, i.endpoint, options)
	if err != nil {
		end()
		if i.stalled.Load() || apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			return nil, err
		}
		return nil, i.failed(ctx, err)
	}
	if watchCtx.Err() == nil {
		i.contacted()
		i.w.report(i, nil)
	}
	return ending{events, end}, nil
}

type ending struct {
	watch.Interface
	end func()
}

func (e ending) Stop() {
	e.end()
	e.Interface.Stop()
}

func (i *informer) failed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return err
	}
	// Without a built-in kind, whatever was concluded could be wrong. An add-on's
	// kind that keeps failing must not silence the rest.
	patience := 3
	if i.Role == decode.TeamRoutes {
		// Starting without these would reroute and unsnooze, so that waits about a minute.
		patience = 10
	}
	failures := i.w.report(i, err)
	if apierrors.IsForbidden(err) || !i.essential() && failures >= patience {
		i.settle()
	}
	return err
}

func (i *informer) essential() bool {
	return (i.Role == decode.Objects || i.Role == decode.Events) && i.Resource != definitions.Resource
}

func (i *informer) contacted() {
	if now := time.Now().Unix(); i.lastContact.Swap(now) != now {
		i.contact.Set(float64(now))
	}
}

func (i *informer) put(object runtime.Object) {
	if bad, ok := object.(*unreadable); ok {
		i.feed.Unreadable(&bad.PartialObjectMetadata, bad.err)
	} else {
		i.feed.Put(object)
	}
}

// Add implements cache.ReflectorStore.
func (i *informer) Add(object any) error { return i.Update(object) }

// Update implements cache.ReflectorStore.
func (i *informer) Update(object any) error {
	i.contacted()
	i.put(object.(runtime.Object))
	return nil
}

// Delete implements cache.ReflectorStore.
func (i *informer) Delete(object any) error {
	i.contacted()
	gone := object.(runtime.Object)
	if bad, ok := gone.(*unreadable); ok {
		gone = i.New()
		*decode.Meta(gone) = bad.ObjectMeta
	}
	i.feed.Delete(gone)
	return nil
}

// Replace implements cache.ReflectorStore. The feed has had the list's objects already.
func (i *informer) Replace([]any, string) error {
	i.feed.EndList()
	i.w.metrics.Lists.WithLabelValues(i.Resource).Inc()
	i.settle()
	return nil
}

// Resync implements cache.ReflectorStore. None is asked for.
func (i *informer) Resync() error { return nil }
