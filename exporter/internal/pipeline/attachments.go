package pipeline

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// attachmentStore takes one kind of binding or template.
type attachmentStore struct {
	*Pipeline
	kind decode.Kind
}

func (s attachmentStore) put(object runtime.Object, _ bool, now schedule.Instant) {
	attachment := decode.Attachment(s.kind, object, now)
	old := s.cache.Attachment(attachment.UID)
	if !s.cache.PutAttachment(attachment) {
		return
	}
	if old != nil {
		s.term.tracker.AttachmentChanged(old)
	}
	s.term.tracker.AttachmentChanged(attachment)
}

func (s attachmentStore) delete(object runtime.Object, _ schedule.Instant) {
	if attachment := s.cache.Attachment(decode.UID(object)); attachment != nil {
		s.drop(attachment)
	}
}

func (s attachmentStore) keepOnly(listed func(model.Hash) bool, _ schedule.Instant) {
	for attachment := range s.cache.Attachments() {
		if attachment.Kind == s.kind.Name && !listed(attachment.UID) {
			s.drop(attachment)
		}
	}
}

func (s attachmentStore) drop(attachment *cluster.Attachment) {
	s.cache.DeleteAttachment(attachment)
	s.term.tracker.AttachmentChanged(attachment)
}
