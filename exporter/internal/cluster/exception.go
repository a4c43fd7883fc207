package cluster

import (
	"iter"
	"maps"
	"slices"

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
	// Namespaces are the only ones in which it may cover anything. With none, it may in any.
	Namespaces []string
	// Covers says whether it lets an object past, in the audits or the admissions that class stands for.
	Covers func(object model.Key, class model.Class) model.Coverage
}

// Exception returns an exception, or nil.
func (c *Cache) Exception(uid model.Hash) *Exception { return c.exceptions[uid] }

// Exceptions yields every exception. The caller may delete them.
func (c *Cache) Exceptions() iter.Seq[*Exception] { return maps.Values(c.exceptions) }

// anyNamespace files the exceptions that name none.
const anyNamespace = "*"

func (e *Exception) filedUnder() []string {
	if len(e.Namespaces) == 0 {
		return []string{anyNamespace}
	}
	return e.Namespaces
}

// ExceptionsIn returns the exceptions that may cover something in a namespace.
func (c *Cache) ExceptionsIn(namespace string) []*Exception {
	return slices.Concat(c.exceptionsIn[namespace], c.exceptionsIn[anyNamespace])
}

// PutException takes ownership of e, which must not be cached.
func (c *Cache) PutException(e *Exception) {
	c.exceptions[e.UID] = e
	for _, namespace := range e.filedUnder() {
		c.exceptionsIn.Add(namespace, e)
	}
}

// DeleteException removes a cached exception.
func (c *Cache) DeleteException(e *Exception) {
	delete(c.exceptions, e.UID)
	for _, namespace := range e.filedUnder() {
		c.exceptionsIn.Remove(namespace, e)
	}
}
