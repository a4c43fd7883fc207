// Package cluster caches the few fields of Namespaces, workloads, policies and
// reports that the later stages judge by. It is not safe for concurrent use.
package cluster

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Cache is the cluster as last heard.
type Cache struct {
	spaces map[string]*space
	// listed has the kinds for which absence from the cache means absence.
	listed map[string]bool
	policies
	reports
	strings [1 << 14]string
}

type space struct {
	Metadata
	objects map[violation.Ref]*Object
	// children is by the owner's name, since a child may arrive before its owner.
	children map[violation.Ref][]*Object
}

// New returns an empty cache.
func New() *Cache {
	c := &Cache{spaces: map[string]*space{}, listed: map[string]bool{}}
	c.ForgetEngines()
	return c
}

// ForgetEngines drops the policies and reports, which a standby does not watch.
func (c *Cache) ForgetEngines() {
	c.policies = policies{byName: map[string][]*Policy{}, kinds: map[string]bool{}}
	c.reports = reports{byUID: map[Hash]*Report{}, byObject: map[Key]*Subject{}}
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

// SetListed records whether every object of a kind has been put.
func (c *Cache) SetListed(kind string, listed bool) { c.listed[kind] = listed }

// Listed reports whether an object of this kind that is not cached is not there.
func (c *Cache) Listed(kind string) bool { return c.listed[kind] }

// Get returns an object, or nil.
func (c *Cache) Get(namespace string, ref violation.Ref) *Object {
	if s := c.spaces[namespace]; s != nil {
		return s.objects[ref]
	}
	return nil
}

// Namespace returns a Namespace, or nil.
func (c *Cache) Namespace(name string) *Object {
	return c.Get(name, violation.Ref{Kind: Namespace, Name: name})
}

// NamespaceMetadata is empty for a Namespace that is not cached.
func (c *Cache) NamespaceMetadata(name string) Metadata {
	if s := c.spaces[name]; s != nil {
		return s.Metadata
	}
	return Metadata{}
}

// SetNamespaceMetadata reports whether it changed anything.
func (c *Cache) SetNamespaceMetadata(name string, m Metadata) bool {
	s := c.space(name)
	changed := !maps.Equal(s.Labels, m.Labels) || !maps.Equal(s.Annotations, m.Annotations)
	s.Metadata = m
	return changed
}

func (c *Cache) space(name string) *space {
	s := c.spaces[name]
	if s == nil {
		s = &space{objects: map[violation.Ref]*Object{}, children: map[violation.Ref][]*Object{}}
		c.spaces[name] = s
	}
	return s
}

// Put takes ownership of o. It returns the object that o replaces, and whether
// the two differ.
func (c *Cache) Put(o *Object) (old *Object, changed bool) {
	if old = c.Get(o.Namespace, o.Ref); old != nil {
		if old.Spec.Hash == o.Spec.Hash {
			o.Spec = old.Spec
		}
		if old.UID == o.UID && old.Owner == o.Owner && old.Spec == o.Spec && old.Revision == o.Revision &&
			old.Idle == o.Idle && old.Deleting == o.Deleting && slices.Equal(old.Labels, o.Labels) {
			return old, false
		}
		c.unlink(old)
	}
	o.Namespace, o.Owner.Kind, o.Owner.Name = c.Intern(o.Namespace), c.Intern(o.Owner.Kind), c.Intern(o.Owner.Name)
	for i, label := range o.Labels {
		o.Labels[i] = c.Intern(label)
	}
	s := c.space(o.Namespace)
	s.objects[o.Ref] = o
	if o.Owner.Kind != "" {
		s.children[o.Owner.Ref] = append(s.children[o.Owner.Ref], o)
	}
	return old, true
}

// Delete removes a cached object.
func (c *Cache) Delete(o *Object) {
	c.unlink(o)
	s := c.spaces[o.Namespace]
	if o.Kind == Namespace {
		s.Metadata = Metadata{}
	}
	if len(s.objects) == 0 {
		delete(c.spaces, o.Namespace)
	}
}

func (c *Cache) unlink(o *Object) {
	s := c.spaces[o.Namespace]
	delete(s.objects, o.Ref)
	removeFrom(s.children, o.Owner.Ref, o)
}

func removeFrom[K, V comparable](lists map[K][]V, key K, item V) {
	if list := slices.DeleteFunc(lists[key], func(v V) bool { return v == item }); len(list) > 0 {
		lists[key] = list
	} else {
		delete(lists, key)
	}
}

// In yields the objects of one namespace.
func (c *Cache) In(namespace string) iter.Seq[*Object] {
	var objects map[violation.Ref]*Object
	if s := c.spaces[namespace]; s != nil {
		objects = s.objects
	}
	return maps.Values(objects)
}

// OfKind yields the objects of one kind. The caller may delete them.
func (c *Cache) OfKind(kind string) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for _, s := range c.spaces {
			for ref, o := range s.objects {
				if ref.Kind == kind && !yield(o) {
					return
				}
			}
		}
	}
}
