package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/restmapper"

	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

const (
	// reviewEvery is how soon a kind that is no longer needed is noticed.
	reviewEvery = 5 * time.Second
	// maxStartWait bounds how long the kinds of stored violations can delay a term.
	maxStartWait = 15 * time.Second
)

// onDemand watches, by metadata alone, the kinds that the pipeline needs beyond the built-in ones.
type onDemand struct {
	w       *Watcher
	defined *defined
	needed  <-chan struct{}
	// pace limits discovery, since a tenant's Events can name any number of kinds.
	pace  *rate.Limiter
	kinds map[model.Kind]*demanded
}

// demanded is one kind that is needed.
type demanded struct {
	feed *pipeline.Feed
	// informer is nil for a kind that is not served, or may never be read.
	informer *informer
	stop     func()
	// custom says that a CRD has defined it.
	custom bool
	// resolveAt is when to ask the server about it again, if it has no working informer.
	resolveAt time.Time
}

func newOnDemand(w *Watcher, defined *defined) *onDemand {
	return &onDemand{
		w: w, defined: defined, needed: w.pipeline.OnDemand(),
		pace: rate.NewLimiter(2, 20), kinds: map[model.Kind]*demanded{},
	}
}

// AwaitKinds returns once the other kinds that are needed so far are listed, with
// those of their owners, or when that takes too long. Engines must be running.
// Routes match a workload's labels, so a term waits for this before it starts.
func (w *Watcher) AwaitKinds(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxStartWait)
	defer cancel()
	done := make(chan struct{})
	select {
	case w.catchUps <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// catchUp reviews until no list has led to another kind.
func (o *onDemand) catchUp(ctx context.Context) {
	waiting, cancel := context.WithTimeout(ctx, maxStartWait)
	defer cancel()
	for {
		if !settled(waiting, o.informers()) {
			return
		}
		started := o.review(ctx)
		if started == 0 {
			return
		}
	}
}

func (o *onDemand) informers() []*informer {
	var all []*informer
	for _, d := range o.kinds {
		if d.informer != nil {
			all = append(all, d.informer)
		}
	}
	return all
}

// follow keeps the informers in step with what is needed, and stops them when ctx ends.
func (o *onDemand) follow(ctx context.Context) {
	ticker := time.NewTicker(reviewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			o.keepOnly(nil)
			return
		case done := <-o.w.catchUps:
			o.catchUp(ctx)
			close(done)
		case <-o.needed:
			o.review(ctx)
		case <-ticker.C:
			o.review(ctx)
		}
	}
}

// review stops the informers that are no longer needed, and returns how many it starts.
func (o *onDemand) review(ctx context.Context) int {
	needed := map[model.Kind]bool{}
	for _, kind := range o.w.pipeline.NeededKinds() {
		needed[kind] = true
	}
	o.keepOnly(needed)

	var unresolved []model.Kind
	for kind := range needed {
		if o.kinds[kind] == nil {
			other, _ := decode.Other(kind, "")
			o.kinds[kind] = &demanded{feed: o.w.pipeline.Feed(other)}
		}
		if o.lost(o.kinds[kind]) && !time.Now().Before(o.kinds[kind].resolveAt) {
			unresolved = append(unresolved, kind)
		}
	}
	if len(unresolved) == 0 || o.pace.Wait(ctx) != nil {
		return 0
	}
	return o.resolve(ctx, unresolved)
}

func (o *onDemand) keepOnly(needed map[model.Kind]bool) {
	maps.DeleteFunc(o.kinds, func(kind model.Kind, d *demanded) bool {
		if needed[kind] {
			return false
		}
		d.stopInformer()
		d.feed.Close()
		return true
	})
}

// lost reports whether a kind has no informer, or one whose resource the server does not know.
func (o *onDemand) lost(d *demanded) bool {
	if d.informer == nil {
		return true
	}
	_, err := o.w.health(d.informer)
	return apierrors.IsNotFound(err)
}

// resolve finds the resources of some kinds, and returns how many informers it starts for them.
func (o *onDemand) resolve(ctx context.Context, kinds []model.Kind) int {
	groups := map[string]bool{}
	for _, kind := range kinds {
		groups[kind.Group()] = true
	}
	s, err := o.w.discover(ctx, func(group string) bool { return groups[group] })
	answered, mapper := err == nil && s.failure == nil, s.mapper()

	var started int
	for _, kind := range kinds {
		d := o.kinds[kind]
		e, found := endpointOf(mapper, kind)
		switch {
		case found && d.informer != nil && d.informer.version == e.version:
			// The informer tries again by itself.
		case found:
			d.stopInformer()
			d.custom = d.custom || o.defined.has(e.Resource)
			d.informer, d.stop = o.w.startInformer(ctx, e, d.feed)
			started++
		case answered:
			o.notServed(d)
		default:
			// Its violations open, and none ends until the server has answered.
			d.feed.Settle()
		}
	}
	return started
}

// notServed is for a kind that the server does not have, or that may never be read.
func (o *onDemand) notServed(d *demanded) {
	switch {
	case d.informer == nil && d.custom:
		// It is still uninstalled.
	case d.informer != nil && o.defined.has(d.informer.Resource):
		// A server that is starting leaves kinds out, but it has their CRDs.
		return
	case d.custom:
		// Its objects went with its CRD.
		d.stopInformer()
		d.feed.BeginList()
		d.feed.EndList()
		d.feed.Watching()
	default:
		d.stopInformer()
		d.feed.Forbidden()
	}
	d.feed.Settle()
	d.resolveAt = time.Now().Add(pollEvery)
}

func (d *demanded) stopInformer() {
	if d.informer != nil {
		d.stop()
		d.informer = nil
	}
}

// mapper knows the kinds that can be watched.
func (s served) mapper() meta.RESTMapper {
	for _, group := range s.groups {
		for version, resources := range group.VersionedResources {
			group.VersionedResources[version] = slices.DeleteFunc(resources, func(r metav1.APIResource) bool { return !watchable(r) })
		}
	}
	return restmapper.NewDiscoveryRESTMapper(s.groups)
}

// endpointOf finds a kind at its preferred version. It passes over those that may
// never be read, and those that have a watch in another role.
func endpointOf(mapper meta.RESTMapper, kind model.Kind) (endpoint, bool) {
	mapping, err := mapper.RESTMapping(schema.GroupKind{Group: kind.Group(), Kind: kind.Name()})
	if err != nil {
		return endpoint{}, false
	}
	other, allowed := decode.Other(kind, mapping.Resource.Resource)
	_, declared := catalog.Kind(kind.Group(), kind.Name(), mapping.Resource.Resource)
	// The mapper also answers to a kind in lower case, and to its list.
	exact, err := mapper.KindFor(mapping.Resource)
	if !allowed || declared || other.Resource == definitions.Resource || err != nil || exact.Kind != kind.Name() {
		return endpoint{}, false
	}
	return endpoint{other, mapping.Resource.Version}, true
}

// Notices names the permission for each kind that has a violation and may not be watched.
func (w *Watcher) Notices() []status.Notice {
	w.mu.Lock()
	defer w.mu.Unlock()
	var notices []status.Notice
	for _, i := range w.sorted() {
		if i.Role == decode.Others && i.state == forbidden {
			notices = append(notices, status.Notice{
				Text: fmt.Sprintf("A violation involves %s, which may not be watched. Their edits, deletions and owners are not seen.", i.Resource),
				Cure: fmt.Sprintf("Grant list and watch on %s. In the chart, add it to rbac.extraKinds.", i.Resource),
			})
		}
	}
	return notices
}
