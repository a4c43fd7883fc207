package cluster

import (
	"iter"
	"maps"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// Exception is an object by which an engine lets workloads past its policies.
type Exception struct {
	Engine, Namespace, Name string
	// Resource tells apart kinds of the same name.
	Resource string
	UID      model.Hash
	// Policies names those that it is an exception to. With none, it is one to all of its engine's.
	Policies []string
	// Covers says whether it lets an object past, in the audits or the admissions that class stands for.
	Covers func(object model.Key, class model.Class) model.Coverage
}

// Exception returns an exception, or nil.
func (c *Cache) Exception(uid model.Hash) *Exception { return c.exceptions[uid] }

// Exceptions yields every exception. The caller may delete them.
func (c *Cache) Exceptions() iter.Seq[*Exception] { return maps.Values(c.exceptions) }

// PutException takes ownership of e.
func (c *Cache) PutException(e *Exception) { c.exceptions[e.UID] = e }

// DeleteException removes an exception.
func (c *Cache) DeleteException(e *Exception) { delete(c.exceptions, e.UID) }
