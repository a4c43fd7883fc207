// Package cluster caches the few fields of Namespaces, workloads, policies and
// reports that the later stages judge by. It is not safe for concurrent use.
package cluster

import (
	"fmt"
	"iter"
	"maps"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/multimap"
)

// Cache is the cluster as the watches last showed it.
type Cache struct {
	namespaces map[string]*namespaceContent
	watches
	policies
	reports
	attachments
	exceptions map[model.Hash]*Exception
	// exceptionsIn is by the namespaces that they name.
	exceptionsIn multimap.Map[string, *Exception]
	releases     map[model.Key]*Release
	strings      [1 << 14]string
}

// namespaceContent is all that is cached of one namespace.
type namespaceContent struct {
	metadata model.Metadata
	labels   model.Hash
	// objects is by Ref.Hash, which takes a third of the room of a Ref.
	objects map[model.Hash]*Object
	// families is by the owner's name, since a child may arrive before its owner.
	families map[model.Ref]*family
}

// New returns an empty cache.
func New() *Cache {
	c := &Cache{namespaces: map[string]*namespaceContent{}, watches: watches{objects: map[model.Kind]*Watch{}}}
	c.ForgetEngines()
	return c
}

// ForgetEngines drops the policies, exceptions and reports, which a standby does not watch.
func (c *Cache) ForgetEngines() {
	c.policies = policies{byName: map[string][]*Policy{}}
	c.reports, c.attachments = newReports(), newAttachments()
	c.exceptions, c.exceptionsIn = map[model.Hash]*Exception{}, multimap.Map[string, *Exception]{}
	c.releases = map[model.Key]*Release{}
	c.watches.forgetEngines()
}

// Intern returns a copy of s that holds on to no larger string, and that is
// shared with recent equal ones.
func (c *Cache) Intern(s string) string {
	slot := &c.strings[xxhash.Sum64String(s)%uint64(len(c.strings))]
	if *slot != s {
		*slot = strings.Clone(s)
	}
	return *slot
}

// InternRef shares an object's name with the cached object, if there is one.
func (c *Cache) InternRef(key model.Key) model.Ref {
	if o := c.Get(key.Namespace, key.Ref); o != nil {
		return o.Ref
	}
	return model.Ref{Kind: key.Kind, Name: c.Intern(key.Name)}
}

// InternKey returns a copy of a key that nobody may change: the cached object's own, if there is one.
func (c *Cache) InternKey(key model.Key) *model.Key {
	if o := c.Get(key.Namespace, key.Ref); o != nil {
		return &o.Key
	}
	return &model.Key{Namespace: c.Intern(key.Namespace), Ref: model.Ref{Kind: key.Kind, Name: c.Intern(key.Name)}}
}

// Get returns an object, or nil.
func (c *Cache) Get(namespace string, ref model.Ref) *Object {
	return c.ByHash(namespace, ref.Hash())
}

// ByHash returns the object whose Ref has a Hash, or nil.
func (c *Cache) ByHash(namespace string, ref model.Hash) *Object {
	if s := c.namespaces[namespace]; s != nil {
		return s.objects[ref]
	}
	return nil
}

// Namespace returns a Namespace, or nil.
func (c *Cache) Namespace(name string) *Object {
	return c.Get(name, model.Ref{Kind: model.Namespace, Name: name})
}

// NamespaceMetadata is empty for a Namespace that is not cached.
func (c *Cache) NamespaceMetadata(name string) model.Metadata {
	if s := c.namespaces[name]; s != nil {
		return s.metadata
	}
	return model.Metadata{}
}

// NamespaceLabels returns a hash of a Namespace's labels, or zero if it is not cached.
func (c *Cache) NamespaceLabels(name string) model.Hash {
	if s := c.namespaces[name]; s != nil {
		return s.labels
	}
	return 0
}

// SetNamespaceMetadata reports whether it changed anything.
func (c *Cache) SetNamespaceMetadata(name string, m model.Metadata) bool {
	s := c.contentOf(name)
	changed := !maps.Equal(s.metadata.Labels, m.Labels) || !maps.Equal(s.metadata.Annotations, m.Annotations)
	// Maps are printed in the order of their keys.
	s.metadata, s.labels = m, model.HashOf(fmt.Sprint(m.Labels))
	return changed
}

func (c *Cache) contentOf(name string) *namespaceContent {
	s := c.namespaces[name]
	if s == nil {
		s = &namespaceContent{objects: map[model.Hash]*Object{}, families: map[model.Ref]*family{}}
		c.namespaces[name] = s
	}
	return s
}

// Put takes ownership of o. It returns the object that o replaces, and whether
// the two differ.
func (c *Cache) Put(o *Object) (old *Object, changed bool) {
	old = c.Get(o.Namespace, o.Ref)
	if old != nil {
		o.keepTimes(old)
		if o.equal(old) {
			return old, false
		}
		c.namespaces[o.Namespace].remove(old)
	}
	o.Namespace = c.Intern(o.Namespace)
	if o.Owned() {
		o.owner.Ref = c.InternRef(model.Key{Namespace: o.Namespace, Ref: o.owner.Ref})
	}
	labels := o.details().Labels
	for i, label := range labels {
		labels[i] = c.Intern(label)
	}
	c.contentOf(o.Namespace).add(o)
	return old, true
}

// Delete removes a cached object.
func (c *Cache) Delete(o *Object) {
	s := c.namespaces[o.Namespace]
	s.remove(o)
	if o.Kind == model.Namespace {
		s.metadata, s.labels = model.Metadata{}, 0
	}
	if len(s.objects) == 0 {
		delete(c.namespaces, o.Namespace)
	}
}

// In yields the objects of one namespace.
func (c *Cache) In(namespace string) iter.Seq[*Object] {
	var objects map[model.Hash]*Object
	if s := c.namespaces[namespace]; s != nil {
		objects = s.objects
	}
	return maps.Values(objects)
}

// OfKind yields the objects of one kind. The caller may delete them.
func (c *Cache) OfKind(kind model.Kind) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for _, s := range c.namespaces {
			for _, o := range s.objects {
				if o.Kind == kind && !yield(o) {
					return
				}
			}
		}
	}
}
