package events

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

const (
	// component and the reasons are no engine's or controller's, so that these
	// Events are never read back as violations.
	component   = "violation-exporter"
	reasonOpen  = "ViolatesPolicy"
	reasonEnded = "ViolationEnded"

	// maxMessage is the limit of the newer Events API.
	maxMessage = 1024
	// maxLink leaves most of a message for its words.
	maxLink = 300
)

// newEvent returns the Event of m. An episode has one
// Warning, whose name is the same after a retry or a restart, and one Normal.
func newEvent(m *sinks.Message, workload corev1.ObjectReference, now time.Time) *corev1.Event {
	event := &corev1.Event{
		InvolvedObject:      workload,
		Type:                corev1.EventTypeWarning,
		Reason:              reasonOpen,
		Message:             message(m),
		Source:              corev1.EventSource{Component: component},
		ReportingController: component,
		Count:               1,
		FirstTimestamp:      metav1.NewTime(now),
		LastTimestamp:       metav1.NewTime(now),
	}
	if m.Status == violation.Resolved {
		event.Type, event.Reason = corev1.EventTypeNormal, reasonEnded
	}
	sum := sha256.Sum256([]byte(m.Fingerprint + "/" + m.Episode + "/" + event.Reason))
	event.Name = fmt.Sprintf("%s.%x", component, sum[:12])
	// Kubernetes keeps the Events of cluster-scoped objects in default.
	event.Namespace = cmp.Or(m.Namespace, metav1.NamespaceDefault)
	return event
}

func message(m *sinks.Message) string {
	// One Event stands for the whole episode, so it says how things are and not what changed.
	words := wording.Paragraph(&sinks.Message{Notification: m.Notification})
	link := ""
	if address := text.Line(cmp.Or(m.URL, m.Runbook)); address != "" && len(address) <= maxLink {
		link = " " + address
	}
	return text.Shorten(text.Line(words), maxMessage-len(link)) + link
}

// patchFor returns the merge patch that brings an earlier Event up to date. It
// leaves the object alone unless its UID has been found.
func patchFor(event *corev1.Event) ([]byte, error) {
	patch := struct {
		Message        string                  `json:"message"`
		LastTimestamp  metav1.Time             `json:"lastTimestamp"`
		InvolvedObject *corev1.ObjectReference `json:"involvedObject,omitempty"`
	}{Message: event.Message, LastTimestamp: event.LastTimestamp}
	if event.InvolvedObject.UID != "" {
		patch.InvolvedObject = &event.InvolvedObject
	}
	return json.Marshal(patch)
}
