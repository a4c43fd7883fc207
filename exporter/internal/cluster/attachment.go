package cluster

import (
	"iter"
	"maps"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/multimap"
)

// Attachment is an object that adds to a policy: a binding that puts it into
// force, or a template that describes it.
type Attachment struct {
	Kind string
	// Target is how it names its policies. Only its engine knows whether that is a name or a kind.
	Target  string
	UID     model.Hash
	Version model.Version
	// Either of these may be nil.
	Info *model.PolicyInfo
	Spec PolicySpec
}

type attachments struct {
	attachedByUID map[model.Hash]*Attachment
	attachedTo    multimap.Map[string, *Attachment]
}

func newAttachments() attachments {
	return attachments{map[model.Hash]*Attachment{}, multimap.Map[string, *Attachment]{}}
}

// Attachment returns an attachment, or nil.
func (c *Cache) Attachment(uid model.Hash) *Attachment { return c.attachedByUID[uid] }

// Attachments yields every attachment. The caller may delete them.
func (c *Cache) Attachments() iter.Seq[*Attachment] { return maps.Values(c.attachedByUID) }

// AttachedTo yields the attachments of one kind that have a target.
func (c *Cache) AttachedTo(kind, target string) iter.Seq[*Attachment] {
	return func(yield func(*Attachment) bool) {
		for _, a := range c.attachedTo[target] {
			if a.Kind == kind && !yield(a) {
				return
			}
		}
	}
}

// PutAttachment takes ownership of a, and reports whether it differs from what was cached.
func (c *Cache) PutAttachment(a *Attachment) bool {
	if old := c.attachedByUID[a.UID]; old != nil {
		if old.Version.Hash == a.Version.Hash && (old.Info == a.Info || sameInfo(old.Info, a.Info)) {
			return false
		}
		c.DeleteAttachment(old)
	}
	c.attachedByUID[a.UID] = a
	c.attachedTo.Add(a.Target, a)
	return true
}

// DeleteAttachment removes a cached attachment.
func (c *Cache) DeleteAttachment(a *Attachment) {
	delete(c.attachedByUID, a.UID)
	c.attachedTo.Remove(a.Target, a)
}

// AttachmentsListed reports whether a kind of attachment is watched, and all of them are cached.
func (c *Cache) AttachmentsListed(kind string) bool {
	w := c.policyKinds[kind]
	return w != nil && w.Listed
}
