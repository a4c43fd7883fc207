package preflight

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// policies has the daemon's engines read answers. They need the cluster's
// policies for that, since an answer often lacks a policy's kind.
type policies struct {
	engines engine.Set
	// list lists the policies the first time that an answer calls for them.
	list func() *listedPolicies
	// needed says that the policies were asked for something that only they can tell.
	needed atomic.Bool
}

type listedPolicies struct {
	cache *cluster.Cache
	// failures has the first error for each engine whose policies are not all in the cache.
	failures map[string]error
}

func newPolicies(ctx context.Context, c *client) *policies {
	p := &policies{engines: catalog.New(config.Sources{}).Engines}
	p.list = sync.OnceValue(func() *listedPolicies {
		listed := &listedPolicies{cache: cluster.New(), failures: map[string]error{}}
		for _, e := range p.engines {
			for _, watch := range e.Watches() {
				if watch.Role == decode.Policies {
					listed.failures[e.Name()] = cmp.Or(listed.failures[e.Name()], listPolicies(ctx, c, watch, listed.cache))
				}
			}
		}
		return listed
	})
	return p
}

// listPolicies caches the policies that a Watch declares, each kind at the best
// version that is served. It goes on after an error, and returns the first.
func listPolicies(ctx context.Context, c *client, watch decode.Watch, cache *cluster.Cache) (failure error) {
	var done []string
	for _, version := range c.versionsOf(watch.Group) {
		resources, err := c.resources(schema.GroupVersion{Group: watch.Group, Version: version})
		failure = cmp.Or(failure, err)
		for _, r := range resources {
			if !watch.Matches(r.Group, r.kind) || slices.Contains(done, r.kind) {
				continue
			}
			done = append(done, r.kind)
			kind := decode.NewKind(watch.Role, r.Group, r.kind, r.Resource, watch.New)
			err := c.list(ctx, listing{resource: r}, func(object *unstructured.Unstructured) error { return cachePolicy(cache, kind, object) })
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}

func cachePolicy(cache *cluster.Cache, kind decode.Kind, object *unstructured.Unstructured) error {
	data, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	document := kind.New()
	if err := json.Unmarshal(data, document); err != nil {
		return fmt.Errorf("read %s %s: %w", kind.Name, object.GetName(), err)
	}
	policy, _ := decode.Policy(kind, document, schedule.At(time.Now()))
	cache.PutPolicy(policy)
	return nil
}

// sightingIn starts a sighting as the daemon would for a controller's request.
func sightingIn(namespace string, class model.Class, action violation.Action) model.Sighting {
	return model.Sighting{Object: model.Key{Namespace: namespace}, Source: model.FailedCreate, Class: class, Action: action}
}

// readDenial returns nothing for a refusal that names no policy, even if an engine's webhook gave it.
func (p *policies) readDenial(message, namespace string) []Finding {
	found, err := p.engines.ReadDenial(nil, sightingIn(namespace, model.Refusal, violation.Deny), message)
	if err != nil {
		return nil
	}
	if len(found) > 1 {
		found = p.engines.Rejoin(found, p.list().cache)
	}
	return p.findings(found, Denied)
}

// readWarning reports false for a warning that is no engine's.
func (p *policies) readWarning(text, namespace string) ([]Finding, bool) {
	found, known := p.engines.ReadWarning(nil, sightingIn(namespace, model.Admission, violation.Warn), text, p.list().cache)
	if !known {
		p.needed.Store(true)
	}
	return p.findings(found, Warned), known
}

func (p *policies) findings(sightings []model.Sighting, verdict Verdict) []Finding {
	found := make([]Finding, len(sightings))
	for i, s := range sightings {
		found[i] = Finding{Verdict: verdict, Cause: Policy, Message: s.Message}
		// An engine that watches nothing has no policies to learn from.
		if len(p.engines.Named(s.Engine).Watches()) > 0 {
			p.needed.Store(true)
			p.engines.Complete(&s, p.list().cache)
			found[i].kindUnknown = s.PolicyKind == "" && p.list().failures[s.Engine] != nil
		}
		if !found[i].kindUnknown {
			s.PolicyKind = cmp.Or(s.PolicyKind, s.LikelyKind)
		}
		found[i].Identity = violation.Identity{Engine: s.Engine, PolicyKind: s.PolicyKind, Policy: s.Policy, Rule: s.Rule}
	}
	return found
}

// notes says which policies were needed and could not be listed.
func (p *policies) notes() []string {
	if !p.needed.Load() {
		return nil
	}
	var notes []string
	for _, e := range p.engines {
		if err := p.list().failures[e.Name()]; err != nil {
			notes = append(notes, fmt.Sprintf(
				"The policies of %s could not be listed, so a fingerprint may be missing or differ from the daemon's: %v", e.Name(), err))
		}
	}
	return notes
}
