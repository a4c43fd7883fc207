package watch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// pollEvery finds the kinds that come without a CRD that we can see, such as
// those of an aggregated reports server.
const pollEvery = time.Minute

var definitions = decode.Kind{
	Group: "apiextensions.k8s.io", Name: "CustomResourceDefinition", Resource: "customresourcedefinitions.apiextensions.k8s.io",
	New: func() runtime.Object { return &metav1.PartialObjectMetadata{} },
}

// discovery starts and stops the informers of the kinds that add-ons install.
type discovery struct {
	ctx         context.Context
	w           *Watcher
	running     *sync.WaitGroup
	definitions *informer
	defined     *defined

	// served is the last answer, by resource. complete says that it lacks nothing that is installed.
	served     map[string]endpoint
	complete   bool
	discovered bool
	active     map[string]active
}

type active struct {
	*informer
	feed *pipeline.Feed
	stop func()
}

func newDiscovery(ctx context.Context, w *Watcher, running *sync.WaitGroup) *discovery {
	d := &discovery{ctx: ctx, w: w, running: running, active: map[string]active{}}
	d.defined = &defined{names: map[string]bool{}, changed: w.rediscover}
	d.definitions = w.newInformer(endpoint{definitions, "v1"}, d.defined)
	running.Go(func() { d.definitions.run(ctx) })
	return d
}

// first asks until the server answers, and for a little longer if it is still
// starting and leaves kinds out.
func (d *discovery) first() bool {
	pause := backoff()
	for attempt := 1; ; attempt++ {
		if err := d.ask(); err == nil && (d.complete || attempt > 3) {
			return true
		} else if err != nil && attempt == 3 {
			d.w.log.Warn("cannot discover the installed kinds, and will try again", "error", err)
		}
		if !schedule.Sleep(d.ctx, pause.Step()) {
			return false
		}
	}
}

// follow keeps the informers in step with what is installed, until the context ends.
func (d *discovery) follow() {
	pause := backoff()
	pause.Cap = pollEvery
	for retry := pause; ; {
		wait := pollEvery
		if !d.complete {
			wait = retry.Step()
		} else if !d.discovered {
			d.discovered = true
			d.w.pipeline.SetDiscovered()
		}
		select {
		case <-d.ctx.Done():
			return
		case <-time.After(wait):
		case <-d.w.rediscover:
			retry = pause
		}
		if err := d.ask(); err == nil {
			d.retire()
			for _, i := range d.start(decode.Policies, decode.Exceptions, decode.Attachments, decode.TeamRoutes, decode.Releases, decode.Reports) {
				d.w.log.Info("resource is now installed", "resource", i.Resource)
			}
		}
	}
}

func (d *discovery) ask() error {
	d.complete = false
	answer, err := d.w.discover(d.ctx, catalog.HasGroup)
	if err != nil {
		return err
	}
	served, named := map[string]endpoint{}, map[string]bool{}
	for _, found := range answer.groups {
		group := found.Group
		// Versions come best first, and no one of them need have every kind.
		for _, version := range group.Versions {
			for _, r := range found.VersionedResources[version.Version] {
				name := r.Name + "." + group.Name
				if kind, read := catalog.Kind(group.Name, r.Kind, r.Name); read && !named[name] && watchable(r) {
					served[name] = endpoint{kind, version.Version}
				}
				named[name] = true
			}
		}
	}
	d.served = served
	d.complete = answer.failure == nil && !slices.ContainsFunc(d.defined.read(), func(name string) bool { return !named[name] })
	return nil
}

// start runs an informer for each served kind of some roles that has none.
func (d *discovery) start(roles ...decode.Role) []*informer {
	var started []*informer
	for name, e := range d.served {
		if _, running := d.active[name]; running || !slices.Contains(roles, e.Role) {
			continue
		}
		feed := d.w.pipeline.Feed(e.Kind)
		i := d.w.newInformer(e, feed)
		ctx, cancel := context.WithCancel(d.ctx)
		done := make(chan struct{})
		d.running.Go(func() {
			defer close(done)
			i.run(ctx)
		})
		d.active[name] = active{i, feed, func() { cancel(); <-done }}
		started = append(started, i)
	}
	return started
}

// installed names the resources that are watched, but for those of Kubernetes itself and our own.
func (d *discovery) installed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.active)), func(name string) bool {
		return d.active[name].Group == admissionregistrationv1.GroupName || d.active[name].Role == decode.TeamRoutes
	})
}

// retire stops the informers whose kind is gone or has moved to another version.
// A server that is starting also answers 404, but it still has the CRD.
func (d *discovery) retire() {
	for name, a := range d.active {
		if _, err := d.w.health(a.informer); !apierrors.IsNotFound(err) {
			continue
		}
		e, served := d.served[name]
		state, _ := d.w.health(d.definitions)
		gone := !served && d.complete && state != failing
		if gone || served && e.version != a.version {
			a.stop()
			delete(d.active, name)
		}
		if gone {
			d.w.log.Info("resource is no longer installed", "resource", name)
			a.feed.Uninstall()
		}
	}
}
