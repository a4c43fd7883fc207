package slack_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/slack"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

func withSummary(keys string) (*slack.Config, error) {
	cfg, err := config.Parse("config.yaml", []byte("{route: {receiver: a}, receivers: [{name: a, slack: {token: t, channel: a, summary: {"+keys+"}}}]}"))
	if err != nil {
		return nil, err
	}
	return cfg.Receivers[0].Settings.(*slack.Config), nil
}

func daily(r *rig) {
	parsed, err := withSummary("schedule: '@daily'")
	if err != nil {
		r.Fatal(err)
	}
	r.config.Summary = parsed.Summary
}

func TestSummarySchedule(t *testing.T) {
	settings, err := withSummary("schedule: '0 9 * * MON-FRI', location: Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	// The clocks go forward on the Sunday between the two.
	friday, monday := time.Date(2026, 3, 27, 8, 0, 0, 0, time.UTC), time.Date(2026, 3, 30, 7, 0, 0, 0, time.UTC)
	if got := settings.Traits().Summary.Next(friday); !got.Equal(monday) {
		t.Errorf("the summary after %v is at %v, want %v", friday, got, monday)
	}
	for keys, want := range map[string]string{
		"":                                       `needs the key "schedule"`,
		"schedule: '09:00'":                      "write minute, hour",
		"schedule: '0 9 30 2 *'":                 "never comes",
		"schedule: 'TZ=UTC'":                     "belongs in location",
		"schedule: '@daily', location: Atlantis": "unknown time zone",
	} {
		if _, err := withSummary(keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want %q", keys, err, want)
		}
	}
}

func TestSummaryWording(t *testing.T) {
	bothWays(t, func(t *testing.T, via option) {
		r := newRig(t, via, daily)
		older, old, mended := finding("shop", "web"), stuck(finding("shop", "api")), finding("shop", "cart")
		older.FirstSeen = start.AddDate(0, 0, -11)
		r.deliver(old, older, mended)
		r.pass(24 * time.Hour)
		fresh := finding("shop", "search")
		fresh.FirstSeen = r.now().Add(-3 * time.Hour)
		r.deliver(fresh, repeated(old), fixed(mended), repeated(older))
		got := r.visible(2)[1]
		if diff := cmp.Diff(strings.ReplaceAll(`[prod-eu] Summary of policy violations: 3 open, 1 of them new; 1 fixed
Summary of policy violations · prod-eu
Since 2 Jan 03:04 UTC: 3 open, 1 of them new; 1 fixed.
Of those open: 1 stuck, 2 not blocked.
*Still open*
:warning: *Not blocked:* 'Deployment/web' in 'shop' breaks policy 'memory-limit' · 12 days
:rotating_light: *Rollout stuck:* 'Deployment/api' in 'shop' is blocked by policy 'memory-limit' · 1 day
*New*
:warning: *Not blocked:* 'Deployment/search' in 'shop' breaks policy 'memory-limit' · 3 hours
*Closed*
:white_check_mark: *Fixed:* 'Deployment/cart' in 'shop' no longer breaks policy 'memory-limit'`, "'", "`"), got.Text+"\n"+strings.TrimSpace(got.Shown)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestSummaryOfThousandsIsOneMessageOrNone(t *testing.T) {
	r, long := newRig(t, daily), strings.Repeat("<!here>", 500)
	all := each(findings(3000, 50), func(n notification) notification {
		n.Policy, n.Namespace, n.BasisText, n.Workload.Kind, n.Enforced = long, long, long, long, true
		return n
	})
	r.deliver(all[:2000]...)
	r.pass(time.Hour)
	all = append(each(all[:1000], because(violation.Exempted)), all[1000:]...)
	r.fake.Inject(slackfake.Fault{Error: "msg_too_long"})
	for _, result := range r.send(all...) {
		r.fails(result, sinks.NeedsPerson)
	}
	r.fake.Heal()
	r.deliver(all...)
	r.has(r.visible(2)[1].Shown, "2,000 open, 1,000 of them new; 1,000 exempted", "… and 990 more")
}
