package cluster

import (
	"iter"
	"math/rand/v2"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// maxDepth ends a loop of owner references.
const maxDepth = 8

// family is the objects that one owner controls.
type family struct {
	children []*Object
	// newest is when the last of them was created, even if it is gone again.
	newest schedule.Instant
	// latest is the newest revision or run among them, and nil if there is none.
	latest *Object
}

func (s *namespaceContent) add(o *Object) {
	s.objects[o.Ref.Hash()] = o
	if !o.Owned() {
		return
	}
	f := s.families[o.Owner().Ref]
	if f == nil {
		f = &family{}
		s.families[o.Owner().Ref] = f
	}
	if len(f.children) > 0 && *f.children[0].owner == *o.owner {
		o.owner = f.children[0].owner
	}
	o.position = int32(len(f.children))
	f.children = append(f.children, o)
	f.newest = max(f.newest, o.Created)
	f.noteLatest(o)
}

func (f *family) noteLatest(o *Object) {
	if o.OneOfMany() && (f.latest == nil || newer(o, f.latest)) {
		f.latest = o
	}
}

// remove fills the gap among the children with the last of them, so that it
// takes the same time however many there are.
func (s *namespaceContent) remove(o *Object) {
	delete(s.objects, o.Ref.Hash())
	if !o.Owned() {
		return
	}
	f := s.families[o.Owner().Ref]
	last := len(f.children) - 1
	moved := f.children[last]
	moved.position = o.position
	f.children[o.position] = moved
	f.children[last] = nil
	f.children = f.children[:last]
	if last == 0 {
		delete(s.families, o.Owner().Ref)
	}
	if f.latest == o {
		f.latest = nil
		for _, child := range f.children {
			f.noteLatest(child)
		}
	}
}

func (c *Cache) family(namespace string, owner model.Ref) family {
	if s := c.namespaces[namespace]; s != nil && s.families[owner] != nil {
		return *s.families[owner]
	}
	return family{}
}

// Top is where a chain of controllers ends.
type Top struct {
	model.Ref
	// Missing, if set, is an owner that should be cached and is not. The chain
	// then ends below it.
	Missing model.Ref
}

// Top follows o's controllers, checking UIDs. An owner that is not cached is
// taken at its word, unless its kind is built in and listed.
func (c *Cache) Top(o *Object) Top {
	for depth := 0; depth < maxDepth && o.Owned(); depth++ {
		parent := c.Parent(o)
		if !c.Listed(o.Owner().Kind) && (parent == nil || o.Owner().Kind.BuiltIn()) {
			return Top{Ref: o.Owner().Ref}
		}
		if parent == nil {
			return Top{Ref: o.Ref, Missing: o.Owner().Ref}
		}
		o = parent
	}
	return Top{Ref: o.Ref}
}

// Parent returns o's controller, or nil.
func (c *Cache) Parent(o *Object) *Object {
	if parent := c.Get(o.Namespace, o.Owner().Ref); parent.Is(o.Owner().UID) {
		return parent
	}
	return nil
}

// Children yields the objects that the named one controls. A zero uid matches any.
//
// Their order is scattered. A caller that looks for any child that fails then finds
// one soon, and seldom the very one that a rollout replaces next.
func (c *Cache) Children(namespace string, owner model.Ref, uid model.Hash) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		children := c.family(namespace, owner).children
		// A stride that is a prime, and larger than their number, meets each of them once.
		const stride = 2654435761
		start, count := uint64(rand.Uint32()), uint64(len(children))
		for i := range count {
			child := children[(start+i*stride)%count]
			if (uid == 0 || child.Owner().UID == uid) && !yield(child) {
				return
			}
		}
	}
}

// ChildCount returns how many objects name o as their controller.
func (c *Cache) ChildCount(o *Object) int { return len(c.family(o.Namespace, o.Ref).children) }

// Members yields the objects of one kind under a workload, at any depth, apart
// from those that are Historic.
func (c *Cache) Members(workload model.Key, kind model.Kind) iter.Seq[*Object] {
	return c.MembersSince(workload, kind, -1)
}

// MembersSince yields the Members that were created after a time.
func (c *Cache) MembersSince(workload model.Key, kind model.Kind, since schedule.Instant) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		c.descend(workload, maxDepth, func(owner model.Key) bool {
			// Only Pods come in numbers that make the shortcut matter.
			return !makesPods(owner.Kind) || kind == model.Pod && c.family(owner.Namespace, owner.Ref).newest > since
		}, func(o *Object) bool {
			return o.Kind != kind || o.Created <= since || c.Historic(o) || yield(o)
		})
	}
}

// descend visits what an owner controls, at any depth, apart from old runs. It enters only the owners that enter allows.
func (c *Cache) descend(owner model.Key, depth int, enter func(model.Key) bool, visit func(*Object) bool) bool {
	if depth == 0 || owner.Kind == model.Pod || !enter(owner) {
		return true
	}
	var uid model.Hash
	if o := c.Get(owner.Namespace, owner.Ref); o != nil {
		uid = o.UID
	}
	latest := c.family(owner.Namespace, owner.Ref).latest
	for child := range c.Children(owner.Namespace, owner.Ref, uid) {
		// A CronJob may keep thousands of runs, and this tells without a lookup that most are Historic.
		if child.Kind == model.Job && child.Idle && latest.supersedes(child) {
			continue
		}
		if !visit(child) || !c.descend(child.Key, depth-1, enter, visit) {
			return false
		}
	}
	return true
}

// makesPods reports whether the children of a kind are Pods.
func makesPods(kind model.Kind) bool {
	return kind == model.ReplicaSet || kind == model.DaemonSet || kind == model.StatefulSet ||
		kind == model.Job || kind == model.ReplicationController
}
