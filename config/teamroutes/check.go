package teamroutes

import (
	"fmt"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
)

// Check returns what would keep manifests from being ready, and what is valid
// but unlikely to be meant. Without a config it cannot know what is offered to
// teams, and checks the rest. If now is zero, a snooze may end at any time.
func Check(cfg *config.Config, manifests []Manifest, now time.Time) (faults, warnings []config.Problem) {
	// Manifests that leave their namespace to kubectl may be meant for different ones.
	names := map[string][]string{}
	destinations := map[string][]destination{}
	for _, m := range manifests {
		namespace := m.Object.Namespace
		result := m.check(cfg, destinations[namespace], now)
		switch {
		case namespace == "":
		case slices.Contains(names[namespace], m.Object.Name):
			result.faults = append(result.faults, remark{"metadata.name", fmt.Sprintf("namespace %s already has a %s of this name", namespace, v1alpha1.Kind)})
		case len(names[namespace]) == MaxPerNamespace:
			result.faults = append(result.faults, remark{message: fmt.Sprintf("a namespace can use at most %d ViolationRoutes", MaxPerNamespace)})
		default:
			names[namespace] = append(names[namespace], m.Object.Name)
			if len(result.faults) == 0 {
				destinations[namespace] = result.destinations
			}
		}
		faults = append(faults, m.place(result.faults)...)
		warnings = append(warnings, m.place(result.warnings)...)
	}
	return faults, warnings
}

func (m Manifest) check(cfg *config.Config, used []destination, now time.Time) *compiled {
	c := compiler{namespace: m.Object.Namespace, name: m.Object.Name, now: now, destinations: used}
	if cfg != nil {
		c.offered = cfg.SelfService
	}
	result := c.compile(&m.Object.Spec)
	if cfg != nil && cfg.SelfService == nil {
		result.faults = append(result.faults, remark{message: notEnabled})
	}
	for i, mute := range result.rules.Mutes {
		if !mute.Expires.IsZero() && !now.Before(mute.Expires) {
			result.warnings = append(result.warnings, remark{fmt.Sprintf("spec.snoozes[%d]", i), hasEnded})
		}
	}
	return result
}
