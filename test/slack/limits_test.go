package slack_test

import (
	"strings"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

func TestRotatingTokenIsWarnedOfAndExplainedWhenItExpires(t *testing.T) {
	const token = "xoxe.xoxb-1-rotating"
	r := newRig(t, func(r *rig) { r.config.Token = token })
	r.fake.SetToken(token)
	r.deliver(finding("a", "api"))
	r.has(r.log.String(), "will expire")
	r.pass(12 * time.Hour)
	r.fails(r.send(checkout())[0], sinks.NeedsPerson, "token_expired", "renew token_file")
	r.lacks(r.log.String(), token)
}

func TestRepliesToADigestKeepToTheBudget(t *testing.T) {
	r := newRig(t, budget(4))
	all := findings(100, 1)
	r.deliver(all...)
	for _, n := range all[:5] {
		if took := r.deliver(fixed(n)); took > time.Second {
			t.Fatalf("a reply within the budget and the digest interval waited %s", took)
		}
	}
	if took := r.deliver(fixed(all[5]), fixed(all[6])); took < 4*time.Minute {
		t.Errorf("a reply past the budget waited only %s", took)
	}
	r.has(r.thread(r.visible(1)[0], 6)[5].Shown, "2 fixed")
}

func TestReplyToADeletedDigestTakesItsPlace(t *testing.T) {
	r := newRig(t)
	all := findings(100, 1)
	r.deliver(all...)
	r.fake.Delete(team, r.visible(1)[0].TS)
	r.deliver(each(all[:30], repeated)...)
	replacement := r.visible(1)[0]
	r.has(replacement.Shown, "Digest of 30 policy violations")
	r.deliver(fixed(all[0]))
	r.thread(replacement, 1)

	r.deliver(fixed(all[99]))
	if card := r.visible(2)[1]; card.Edits != 0 || !strings.Contains(card.Shown, "closed in team-00") {
		t.Errorf("news of the deleted digest should be posted as a card at once:\n%s", card.Shown)
	}
}

func TestEnforcementShowsInTheChannel(t *testing.T) {
	r := newRig(t)
	n := finding("payments", "api")
	r.deliver(n)
	n.Enforced = true
	r.deliver(changed(n))
	r.has(r.visible(2)[1].Shown, "*Not blocked yet:*", "Changed: the policy is now enforced.", "next rollout or Pod replacement will be refused")
}

// The fake fails the test for a message that is too long, or that holds a mention.
func TestLongestDetailsFit(t *testing.T) {
	for _, size := range []int{60, 140, 290, 490, 640, 5000} {
		long := strings.Repeat("<!here>&", size/8)
		for _, all := range [][]notification{findings(8, 1), findings(100, 12)} {
			r := newRig(t)
			all = each(all, func(n notification) notification {
				n.PolicyTitle, n.PolicyDescription, n.BasisText, n.Exception, n.Workload.Group = long, long, long, long, long+"."
				n.Policy, n.Users, n.Messages, n.Release = long, []string{long, long, long}, []string{long}, violation.Release{Kind: long}
				n.URL = "https://vx.example.com/" + strings.Repeat("a", size-23)
				n.Runbook = n.URL
				return sealed(n)
			})
			r.deliver(all...)
			r.deliver(each(all, fixed)...)
			r.neverRefused()
		}
	}
}
