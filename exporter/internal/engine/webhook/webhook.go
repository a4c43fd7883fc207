// Package webhook reads the denial of any admission webhook that no other engine
// has. All that is known of such a policy is the webhook's name and its answer.
package webhook

import (
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Engine is all such webhooks. It must come after the engines that have one of their own.
type Engine struct {
	engine.Base
	// Ignore has patterns for the names of the webhooks whose denials are no violation.
	Ignore []string
}

// Name implements engine.Engine.
func (Engine) Name() string { return violation.Webhook }

// ReadDenial takes the webhook for the policy, unless its answer names some.
func (e Engine) ReadDenial(found []model.Sighting, s model.Sighting, d engine.Denial) ([]model.Sighting, error) {
	switch {
	case d.Webhook == "":
		return found, engine.ErrNotMine
	case engine.MatchesAny(e.Ignore, d.Webhook):
		return found, &engine.SkipError{
			Reason: "webhook", BySetting: true,
			Text: "The webhook " + d.Webhook + " denied requests, and is ignored.",
			Cure: "To be told of them, take it out of sources.webhooks.ignore.",
		}
	case strings.Contains(d.Text, "exceeded quota: "):
		// Some platforms keep their quotas in a webhook.
		return found, nil
	}
	s.Engine = violation.Webhook
	if all := readWarden(found, s, d); len(all) > len(found) {
		return all, nil
	}
	s.PolicyKind, s.Policy, s.Message = "AdmissionWebhook", d.Webhook, d.Text
	return append(found, s), nil
}
