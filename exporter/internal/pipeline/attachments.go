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
	changed := s.cache.PutAttachment(decode.Attachment(s.kind, object, now))
	if changed {
		s.rejudge()
	}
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
	s.rejudge()
}

// rejudge takes in every episode, since only the engine knows which policies an attachment is to. They are seldom edited.
func (s attachmentStore) rejudge() {
	if s.running() {
		s.term.tracker.AllChanged()
	}
}
