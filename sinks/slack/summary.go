package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/slack-go/slack"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

// summaryLines is how many violations each part of a summary names.
const summaryLines = 10

type summaryConfig struct {
	Schedule string `mapstructure:"schedule" required:"true" doc:"When summaries are posted, written as a CronJob's schedule, such as '0 9 * * 1-5'."`
	Location string `mapstructure:"location" doc:"The schedule's time zone, such as Europe/Berlin; UTC by default."`
}

func (c *summaryConfig) validate() []sinks.Problem {
	var p check.Problems
	// Local would mean one thing to the route tools and another in the Pod.
	if location, err := time.LoadLocation(c.Location); err != nil || location == time.Local {
		p.Add("location", "unknown time zone %.100q; write one such as Europe/Berlin or UTC", c.Location)
	} else if _, err := c.schedule(); err != nil {
		p.Add("schedule", "%v; write minute, hour, day, month and weekday, such as '0 9 * * 1-5'", err)
	}
	return p
}

func (c *summaryConfig) schedule() (sinks.Schedule, error) {
	if strings.Contains(c.Schedule, "TZ=") {
		return nil, errors.New("the time zone belongs in location")
	}
	schedule, err := cron.ParseStandard("CRON_TZ=" + cmp.Or(c.Location, "UTC") + " " + c.Schedule)
	if err != nil {
		return nil, err
	}
	if schedule.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("that day never comes")
	}
	return schedule, nil
}

// summarize posts one message for a whole batch, which holds all that is open
// and all that has ended since the last summary.
func (t *turn) summarize(ctx context.Context, items []item) error {
	now := t.env.Now()
	if wait := max(t.pacer.heldUntil.Sub(now), t.pace.posts.wait(now)); wait > 0 {
		return &sinks.Error{Class: sinks.Later, Wait: wait, Err: errPacing}
	}
	_, err := t.post(ctx, summary(items, now), place{channel: t.target})
	class, wait := sinks.Classify(err)
	t.pacer.heldUntil = t.env.Now().Add(wait)
	if class == sinks.BadMessage {
		// No one violation is at fault, and all of them would be given up.
		return &sinks.Error{Class: sinks.NeedsPerson, Err: err}
	}
	return err
}

func summary(items []item, now time.Time) message {
	slices.SortFunc(items, compareItems)
	closed, open := split(items, func(it item) bool { return it.urgency() == wording.Ended })
	fresh, old := split(open, func(it item) bool { return it.Heard == nil })

	first := &items[0].Notification
	counts := wording.Number(len(open)) + " open, " + wording.Number(len(fresh)) + " of them new"
	if len(closed) > 0 {
		counts += "; " + states(closed)
	}
	return fit(digestRooms, func(r room) message {
		m := message{text: clusterTag(first) + "Summary of policy violations: " + counts}
		m.header(withCluster("Summary of policy violations", first))
		overview := fmt.Sprintf("Since %s: %s.", wording.Time(items[0].Since), counts)
		if len(open) > 0 {
			overview += "\nOf those open: " + states(open) + "."
		}
		m.section(slack.MarkdownType, overview)
		m.lines(oldestFirst("Still open", old, now, r))
		m.lines(oldestFirst("New", fresh, now, r))
		m.lines(oldestFirst("Closed", closed, now, r))
		if len(old) > summaryLines || len(fresh) > summaryLines {
			m.commands(wording.ListCommands(notifications(open)), r.commands)
		}
		return m
	})
}

// oldestFirst returns one part of a summary, or nothing if it has no items.
func oldestFirst(title string, items []item, now time.Time, r room) []string {
	if len(items) == 0 {
		return nil
	}
	slices.SortStableFunc(items, func(a, b item) int { return a.FirstSeen.Compare(b.FirstSeen) })
	lines := []string{"*" + title + "*"}
	for _, it := range items[:min(len(items), summaryLines)] {
		entry := line(&it.Notification, r)
		if it.urgency() != wording.Ended {
			entry += " · " + age(now.Sub(it.FirstSeen))
		}
		lines = append(lines, entry)
	}
	if rest := len(items) - summaryLines; rest > 0 {
		lines = append(lines, "… and "+wording.Number(rest)+" more")
	}
	return lines
}

func age(open time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case open >= day:
		return wording.Count(int(open/day), "day")
	case open >= time.Hour:
		return wording.Count(int(open/time.Hour), "hour")
	default:
		return "under an hour"
	}
}
