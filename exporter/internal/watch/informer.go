package watch

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

var errStalled = errors.New("the API server stopped answering without closing the watch")

// feed takes the objects of one kind. It is the part of a pipeline.Feed that an informer uses.
type feed interface {
	BeginList()
	Put(runtime.Object)
	Keep(uid model.Hash) bool
	Delete(runtime.Object)
	Unreadable(runtime.Object, error)
	EndList()
	Watching()
	Failing()
	Forbidden()
	Settle()
}

// informer lists and watches one kind. It stores no objects: each goes to the feed
// as it is read, so that memory depends on the largest object, and not on their number.
type informer struct {
	w *Watcher
	endpoint
	feed feed
	// settled is closed once waiting for the first list is no longer worth it.
	settled chan struct{}
	settle  func()
	relist  schedule.Wakeup
	// mustReread makes the next list forget what has been read.
	mustReread atomic.Bool

	// Only the goroutine of run uses these.
	reader decode.Reader
	read   versions
	// position is the resource version up to which the watch has been read.
	position []byte
	// pageLimit is the most objects that a page is asked for.
	pageLimit    int
	watchRefused bool

	contact     prometheus.Gauge
	lastContact atomic.Int64
	// The Watcher's lock guards these.
	state    string
	err      error
	failures int
}

func (w *Watcher) newInformer(e endpoint, f feed) *informer {
	i := &informer{
		w: w, endpoint: e, feed: f, state: starting, settled: make(chan struct{}), relist: schedule.NewWakeup(),
		reader: decode.Reader{Kind: e.Kind}, read: versions{}, pageLimit: maxPage,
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
		schedule.Sleep(ctx, wait)
	}
}

func (i *informer) listAndWatch(ctx context.Context) error {
	// The informer reports for itself, without repeating.
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer cancel()
	go func() {
		select {
		case <-i.relist:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := i.mayWatch(ctx); err != nil {
		return err
	}
	version, err := i.list(ctx)
	if err != nil {
		return err
	}
	i.position = []byte(version)
	err = i.follow(ctx)
	i.watchRefused = apierrors.IsForbidden(err)
	if i.watchRefused {
		// The state may have been forbidden all along, and the list has made the feed forget that.
		i.feed.Forbidden()
	}
	return err
}

// mayWatch keeps a role that grants list alone from causing one list after another.
func (i *informer) mayWatch(ctx context.Context) error {
	if !i.watchRefused {
		return nil
	}
	watchCtx, cancel := context.WithTimeout(ctx, i.w.timeout)
	defer cancel()
	body, err := i.w.client.watch(watchCtx, i.endpoint, string(i.position), 1)
	if apierrors.IsForbidden(err) {
		return i.failed(ctx, err)
	}
	if err == nil {
		_ = body.Close()
	}
	i.watchRefused = false
	return nil
}

// reread has every object listed and decoded again.
func (i *informer) reread() {
	i.mustReread.Store(true)
	i.relist.Wake()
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
	if apierrors.IsForbidden(err) {
		// The feed may drop its objects.
		clear(i.read)
	}
	failures := i.w.recordHealth(i, err)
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
