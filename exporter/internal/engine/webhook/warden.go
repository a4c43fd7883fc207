package webhook

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

var (
	wardenConstraint = regexp.MustCompile(`"\[denied by ([\w.-]+)\]":`)
	wardenUser       = regexp.MustCompile(`\nRequested by user: '([^']*)'`)
)

// readWarden reads the answer of GKE Warden, which has had several webhooks' names:
//
//	Violations details: {"[denied by CONSTRAINT]":["TEXT",…],…}
//	Requested by user: 'USER', groups: '…'.
//
// It goes key by key, since an Event can cut the object short.
func readWarden(found []model.Sighting, s model.Sighting, d engine.Denial) []model.Sighting {
	if !strings.HasSuffix(d.Webhook, ".common-webhooks.networking.gke.io") {
		return found
	}
	s.PolicyKind = "GKEWarden"
	if user := wardenUser.FindStringSubmatch(d.Text); user != nil {
		s.User = user[1]
	}
	for _, key := range wardenConstraint.FindAllStringSubmatchIndex(d.Text, engine.MaxPerDenial) {
		s.Policy, s.Message = d.Text[key[2]:key[3]], strings.TrimLeft(d.Text[key[1]:], `["`)
		var texts []string
		if json.NewDecoder(strings.NewReader(d.Text[key[1]:])).Decode(&texts) == nil {
			s.Message = strings.Join(texts, "\n")
		}
		found = append(found, s)
	}
	return found
}
