package teamroutes

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/routes"
)

// timeForm is the one that the CRD admits.
var timeForm = regexp.MustCompile(`^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]+(Z|[+-][0-9:]+)?)?$`)

// snooze makes a mute, so that one mechanism holds violations back whoever asked for it.
func (c *compiler) snooze(written *v1alpha1.Snooze, path string) routes.Mute {
	mute := routes.Mute{
		Source:    c.out.rules.Source,
		Matchers:  c.matchers(written.Matchers, path),
		Comment:   c.line(written.Reason, path+".reason", maxText),
		Expires:   c.until(written.Until, path+".until"),
		Receivers: c.snoozedReceivers(written.Receivers, path),
	}
	if len(written.Matchers) == 0 {
		c.fail(path, "needs matchers")
	}
	if mute.Comment == "" {
		c.fail(path, "needs a reason: why, and who to ask")
	}
	return mute
}

// until measures the longest snooze from the present. An object has no time of
// its last edit that a tenant cannot set, and none that outlives a restart.
func (c *compiler) until(text, path string) time.Time {
	end, err := strict.ParseTime(text)
	if err != nil || !timeForm.MatchString(text) {
		c.fail(path, "must be a date such as 2030-01-31 or a time such as 2030-01-31T17:00:00Z, not %.40q", text)
		return end
	}
	if c.offered == nil || c.now.IsZero() {
		return end
	}
	allowedFrom := end.Add(-c.offered.MaxSnooze)
	if !c.now.Before(allowedFrom) {
		return end
	}
	if c.offered.MaxSnooze == 0 {
		c.fail(path, "teams may not snooze in this cluster")
	} else {
		c.fail(path, "is more than %s ahead, which is the longest snooze in this cluster", model.Duration(c.offered.MaxSnooze))
	}
	if c.out.recheck.IsZero() || allowedFrom.Before(c.out.recheck) {
		c.out.recheck = allowedFrom
	}
	return end
}

// snoozedReceivers allows those that a snooze covers by default, and those that are offered.
func (c *compiler) snoozedReceivers(names []string, path string) []string {
	if !c.atMost(path+".receivers", len(names), maxItems) || c.offered == nil {
		return nil
	}
	if len(names) == 0 {
		if len(c.offered.Snoozed) == 0 {
			c.warn(path, "covers no receiver; name them in receivers")
		}
		return c.offered.Snoozed
	}
	allowed := slices.Concat(c.offered.Snoozed, c.offeredReceivers())
	slices.Sort(allowed)
	allowed = slices.Compact(allowed)
	for i, name := range names {
		if !slices.Contains(allowed, name) {
			c.unknown(fmt.Sprintf("%s.receivers[%d]", path, i), name, allowed)
		}
	}
	return names
}
