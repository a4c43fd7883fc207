// Package rehearse prints what each receiver would be told, for replay and for
// a dry run. It contacts none of them.
package rehearse

import (
	"log/slog"
	"slices"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// standInKey hashes for a receiver whose own key is not on this machine.
const standInKey = "a stand-in for the redaction key, which is no secret"

// Config returns cfg without the refreshes that tell nothing new, without the
// wait for summaries, and without any need for a secret file.
func Config(cfg *config.Config, log *slog.Logger) *config.Config {
	quiet := *cfg
	quiet.Receivers = slices.Clone(cfg.Receivers)
	for i := range quiet.Receivers {
		r := &quiet.Receivers[i]
		r.Settings = unscheduled{r.Settings}
		if r.Redact == nil {
			continue
		}
		if _, err := r.Redact.Key.Or(r.Redact.KeyFile); err != nil {
			log.Warn("the redaction key cannot be read, so the hashes shown are not those that the receiver would get", "receiver", r.Name, "error", err)
			redact := *r.Redact
			redact.Key, redact.KeyFile, r.Redact = standInKey, "", &redact
		}
	}
	return &quiet
}

type unscheduled struct{ sinks.Settings }

func (s unscheduled) Traits() sinks.Traits {
	traits := s.Settings.Traits()
	traits.Refresh, traits.Summary = 0, nil
	return traits
}

// sendsSummaries reports whether a receiver that Config returned really waits for a schedule.
func sendsSummaries(r config.Receiver) bool {
	rehearsed, ok := r.Settings.(unscheduled)
	return ok && rehearsed.Settings.Traits().Summary != nil
}
