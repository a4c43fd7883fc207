package catalog

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// usualText is more than an Event's text, or a user's name, takes unless someone pads it.
const usualText = 4 << 10

// detach keeps a sighting from holding on to a large Event while it waits for an
// owner. Its strings are cut from the Event's, and so share their memory.
func detach(s *model.Sighting, e *corev1.Event) {
	if len(s.User) > usualText {
		s.User, _ = model.Shorten(s.User, usualText)
	}
	if len(e.Message)+len(e.InvolvedObject.UID) <= usualText {
		return
	}
	for _, text := range [...]*string{
		&s.Object.Namespace, &s.Object.Name, &s.PolicyKind, &s.LikelyKind, &s.Policy, &s.Rule, &s.Binding, &s.Message, &s.User,
		&s.Release.Namespace, &s.Release.Name, &s.Release.Target,
	} {
		*text = strings.Clone(*text)
	}
}
