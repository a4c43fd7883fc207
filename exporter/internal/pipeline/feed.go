package pipeline

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Feed takes the objects of one kind, from one goroutine. It keeps none of
// them. Only a Feed with the role Objects may be used after StepDown.
type Feed struct {
	p     *Pipeline
	kind  decode.Kind
	store store
	watch *cluster.Watch
	// listing has the UIDs put since BeginList, and is nil outside a list.
	listing map[model.Hash]struct{}
	// used says that it has delivered an object, or a list.
	used bool
}

// store is what the pipeline does with the objects of one role. It is called with the lock held.
type store interface {
	// put takes a new or changed object. live says that a watch brought it, and no list.
	put(object runtime.Object, live bool, now schedule.Instant)
	delete(object runtime.Object, now schedule.Instant)
	// keepOnly deletes the objects whose UIDs a list did not have.
	keepOnly(listed func(uid model.Hash) bool, now schedule.Instant)
}

// Feed says that a kind is installed.
func (p *Pipeline) Feed(kind decode.Kind) *Feed {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := &Feed{p: p, kind: kind}
	switch kind.Role {
	case decode.Objects:
		f.store, f.watch = objectStore{p, kind.Model()}, p.cache.WatchObjects(kind.Model())
	case decode.Others:
		f.store, f.watch = objectStore{p, kind.Model()}, p.cache.WatchOnDemand(kind.Model())
	case decode.Policies:
		f.store, f.watch = policyStore{p, kind}, p.cache.WatchPolicies(kind.Model())
	case decode.Exceptions:
		// No verdict waits for this watch: checks show most exceptions too.
		f.store, f.watch = exceptionStore{p, kind}, &cluster.Watch{}
	case decode.Attachments:
		f.store, f.watch = attachmentStore{p, kind}, p.cache.WatchPolicies(kind.Model())
	case decode.TeamRoutes:
		f.store, f.watch = teamRouteStore{p}, &cluster.Watch{}
	case decode.Releases:
		f.store, f.watch = releaseStore{p, kind}, p.cache.WatchReleases(kind.Model())
	case decode.Reports:
		f.store, f.watch = reportStore{p, kind}, p.cache.WatchReports(kind.Model())
	case decode.Events:
		f.store, f.watch = eventStore{p}, p.cache.WatchObjects(kind.Model())
	}
	return f
}

// BeginList says that what is put from now on is all there is, and is not new.
func (f *Feed) BeginList() {
	f.listing = map[model.Hash]struct{}{}
	f.p.mu.Lock()
	defer f.p.mu.Unlock()
	f.interrupted()
}

// Put takes a new or changed object.
func (f *Feed) Put(object runtime.Object) {
	if event, ok := object.(*corev1.Event); ok && !catalog.Relevant(event) {
		return
	}
	live := f.listing == nil
	if !live {
		f.listing[decode.UID(object)] = struct{}{}
	}
	now := f.p.lock()
	defer f.p.unlock(now)
	f.used = true
	f.store.put(object, live, now)
}

// Keep takes, during a list, an object that has not changed since it was put. It
// reports that this is enough, so that the object need not be decoded.
func (f *Feed) Keep(uid model.Hash) bool {
	f.listing[uid] = struct{}{}
	return true
}

// Delete takes an object that is gone. It may have only its namespace, name and UID.
func (f *Feed) Delete(object runtime.Object) {
	now := f.p.lock()
	defer f.p.unlock(now)
	f.store.delete(object, now)
}

// Unreadable takes an object that could not be decoded in full. What was known of it stays.
func (f *Feed) Unreadable(object runtime.Object, err error) {
	if f.listing != nil {
		f.listing[decode.UID(object)] = struct{}{}
	}
	now := f.p.lock()
	defer f.p.unlock(now)
	f.p.leaveOut(f.kind.Name, object, err)
}

// EndList deletes what the list did not have.
func (f *Feed) EndList() {
	now := f.p.lock()
	defer f.p.unlock(now)
	f.store.keepOnly(func(uid model.Hash) bool {
		_, listed := f.listing[uid]
		return listed
	}, now)
	f.listing, f.used = nil, true
	f.resumed(now)
	f.setListed(true)
}

// Failing says that the watch is down. Nothing that depends on it ends until it is back.
func (f *Feed) Failing() {
	now := f.p.lock()
	defer f.p.unlock(now)
	f.watch.UpSince = schedule.Never
	f.interrupted()
	if f.kind.Role == decode.Objects {
		f.p.failing[f] = struct{}{}
	}
}

// Forbidden is Failing for a kind that may not be read, so that absence proves nothing either.
func (f *Feed) Forbidden() {
	now := f.p.lock()
	defer f.p.unlock(now)
	if f.kind.Role == decode.Others {
		f.forget(now)
		return
	}
	f.watch.UpSince = schedule.Never
	f.interrupted()
	delete(f.p.failing, f)
	f.setListed(false)
}

// Watching says that the watch is up.
func (f *Feed) Watching() {
	now := f.p.lock()
	defer f.p.unlock(now)
	if f.watch.UpSince == schedule.Never {
		f.watch.UpSince = now
		f.resumed(now)
		f.unblock()
	}
}

// Uninstall says that the kind is gone, with all its objects.
func (f *Feed) Uninstall() {
	f.BeginList()
	f.EndList()
	now := f.p.lock()
	defer f.p.unlock(now)
	f.p.cache.Unwatch(f.kind.Model(), f.watch)
	f.unblock()
}

// unblock lets what was waiting for this watch go on.
func (f *Feed) unblock() {
	delete(f.p.failing, f)
	f.p.term.tracker.WatchBack()
}

func (f *Feed) setListed(listed bool) {
	if f.watch.Listed == listed {
		return
	}
	f.watch.Listed = listed
	if !f.p.running() {
		return
	}
	// Only these roles are ever asked what is absent.
	switch f.kind.Role {
	case decode.Objects, decode.Policies, decode.Releases:
		f.p.term.tracker.AllChanged()
	case decode.Others:
		f.p.term.tracker.KindChanged(f.kind.Model())
	}
}
