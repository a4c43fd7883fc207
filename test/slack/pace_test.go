package slack_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

const second = time.Second

func TestGroupsByNamespaceAtAPostASecond(t *testing.T) {
	bothWays(t, func(t *testing.T, via option) {
		r := newRig(t, via)
		all := findings(9, 3)
		all[8] = stuck(all[8])
		if took := r.deliver(all...); took != 2*second {
			t.Errorf("three posts took %s", took)
		}
		shown := r.visible(3)
		for i, namespace := range []string{"team-02", "team-00", "team-01"} {
			r.has(shown[i].Shown, "3 policy violations in "+namespace)
		}
		for _, n := range all {
			if got := strings.Count(r.fake.Transcript(team), "`"+n.Workload.String()+"`"); got != 1 {
				t.Errorf("%s is told %d times", n.Workload, got)
			}
		}
		r.neverRefused()
	})
}

func TestChannelsArePacedApart(t *testing.T) {
	r := newRig(t, func(r *rig) { r.config.PostInterval = new(3 * second) })
	all := findings(3, 3)
	r.deliver(all[0])
	if wait := r.fails(r.sendTo("Team", all[1])[0], sinks.Later); wait != 3*second {
		t.Errorf("another spelling of the channel waits %s", wait)
	}
	if err := r.sendTo(other, all[2])[0].Err; err != nil {
		t.Errorf("another channel: %v", err)
	}
}

func TestUnpacedChannelStillGivesUpItsTurn(t *testing.T) {
	r := newRig(t, func(r *rig) {
		r.fake = slackfake.New(r, slackfake.Options{Channels: []string{team}, Now: r.now, Burst: 100})
		r.config.APIURL, r.config.PostInterval = r.fake.APIURL(), new(time.Duration(0))
	})
	later, _ := r.offer(each(findings(25, 25), stuck)...)
	r.visible(10)
	r.deliver(later...)
	r.visible(25)
}

func TestRetryAfterHoldsEveryChannel(t *testing.T) {
	bothWays(t, func(t *testing.T, via option) {
		r := newRig(t, via)
		all := findings(2, 2)
		r.fake.Inject(slackfake.Fault{Status: 429, RetryAfter: 30 * second, Times: 1})
		for _, result := range r.send(all...) {
			if wait := r.fails(result, sinks.Retry, "429"); wait != 30*second {
				t.Errorf("the wait is %s", wait)
			}
		}
		r.pass(10 * second)
		if wait := r.fails(r.sendTo(other, all[0])[0], sinks.Later); wait != 20*second {
			t.Errorf("another channel waits %s", wait)
		}
		r.deliver(all...)
		r.visible(2)
		if calls := r.fake.Calls(); len(calls) != 3 {
			t.Errorf("calls: %v", calls)
		}
	})
}

func TestUpdatesKeepToFiftyAMinute(t *testing.T) {
	r := newRig(t, budget(1000))
	all := findings(120, 120)
	for _, n := range all {
		r.deliver(n)
	}
	if took := r.deliver(each(all, expired)...); took < 2*time.Minute || took > 3*time.Minute {
		t.Errorf("120 updates took %s", took)
	}
	for _, m := range r.visible(120) {
		r.has(m.Shown, "*Expired:*")
	}
	r.neverRefused()
}

func TestFirstAuditIsADigestAndTheNextOneIsPrompt(t *testing.T) {
	bothWays(t, func(t *testing.T, via option) {
		r := newRig(t, via)
		r.deliver(append(findings(3000, 50), checkout())...)
		if took := r.deliver(finding("payments", "late")); took > second {
			t.Errorf("the new one took %s", took)
		}
		shown := r.visible(3)
		r.has(shown[0].Shown, "*Rollout stuck:* `Deployment/checkout`", "kubectl -n payments")
		r.has(shown[1].Shown, "Digest of 3,000 policy violations", "In 50 namespaces")
		r.has(shown[2].Shown, "Deployment/late", "kubectl -n payments")
		r.neverRefused()
	})
}

func TestHugeBacklogDoesNotWaitForTheDigestInterval(t *testing.T) {
	r := newRig(t)
	var took time.Duration
	for batch := range slices.Chunk(findings(4000, 100), 1000) {
		took += r.deliver(batch...)
	}
	r.visible(4)
	if took > 3*second {
		t.Errorf("took %s", took)
	}
}

func TestWhereABacklogBegins(t *testing.T) {
	for name, c := range map[string]struct {
		all   []notification
		posts int
	}{
		"findings in 10 namespaces": {findings(10, 10), 10},
		"findings in 11":            {findings(11, 11), 1},
		"24 findings":               {findings(24, 1), 3},
		"25 findings":               {findings(25, 1), 1},
		"40 blocked":                {each(findings(40, 1), blocked), 5},
		"41 blocked":                {each(findings(41, 1), blocked), 1},
		"stuck in 50 namespaces":    {each(findings(50, 50), stuck), 50},
		"stuck in 51":               {each(findings(51, 51), stuck), 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.deliver(c.all...)
			if digest := strings.Contains(r.visible(c.posts)[0].Shown, "Digest"); digest != (c.posts == 1) {
				t.Errorf("digest: %t", digest)
			}
		})
	}
}

func TestTrickleFoldsPastTheBudget(t *testing.T) {
	r := newRig(t, budget(5))
	all := findings(90, 90)
	var held []notification
	for i, n := range all {
		held, _ = r.offer(append(held, n)...)
		if i == 50 {
			if took := r.deliver(checkout()); took > second {
				t.Errorf("a stuck workload took %s", took)
			}
		}
		r.pass(10 * second)
	}
	if took := r.deliver(held...); took > 5*time.Minute {
		t.Errorf("the last took %s", took)
	}
	// The budget, the stuck one, and two digests for each five minutes begun.
	if got := len(r.fake.Visible(team)); got > 5+1+2*4 {
		t.Errorf("%d messages in a quarter of an hour", got)
	}
	r.has(r.fake.Transcript(team), "Digest of 29 policy violations", "kubectl -n payments describe deployment/checkout")

	r.pass(time.Hour)
	before := len(r.fake.Visible(team))
	r.deliver(finding("a", "api"), finding("b", "api"))
	r.visible(before + 2)
	r.neverRefused()
}

func TestBudgetIsPerChannel(t *testing.T) {
	r := newRig(t, budget(1))
	r.deliver(finding("a", "api"))
	r.deliver(finding("a", "web"), finding("a", "db"), stuck(finding("a", "queue")))
	shown := r.visible(3)
	r.has(shown[1].Shown, "Policy violation in a", "Deployment/queue")
	r.has(shown[2].Shown, "Digest of 2", "Deployment/web", "Deployment/db", "sets no memory limit")
	r.sendTo(other, finding("b", "web"), finding("b", "db"))
	r.has(r.fake.Transcript(other), "2 policy violations in b")
}

// Whatever happens to a few violations, in whatever batches, Slack refuses
// nothing and each card ends up telling the truth.
func TestRandomLives(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			r := newRig(t, budget(1000))
			all := findings(20, 1+random.IntN(4))
			last := map[string]string{}
			for range 15 {
				var batch []notification
				for _, n := range all {
					was := last[n.Workload.Name]
					if was == "Fixed" || was == "Expired" || random.IntN(3) > 0 {
						continue
					}
					next, label := n, "Not blocked"
					switch pick := random.IntN(6); {
					case was == "":
					case pick == 0:
						next, label = fixed(n), "Fixed"
					case pick == 1:
						next, label = expired(n), "Expired"
					case pick == 2:
						next, label = changed(stuck(n)), "Rollout stuck"
					default:
						next, label = changed(blocked(n)), "Blocked"
					}
					batch, last[n.Workload.Name] = append(batch, next), label
				}
				r.deliver(batch...)
				r.pass(time.Duration(random.IntN(20)) * second)
				if random.IntN(4) == 0 {
					r.pass(time.Minute)
					r.restart()
				}
			}
			var cards string
			for _, m := range r.fake.Messages(team) {
				if m.ThreadTS == "" {
					cards += m.Shown
				}
			}
			for name, label := range last {
				r.has(cards, "*"+label+":* `Deployment/"+name+"`")
				if strings.Count(cards, "`Deployment/"+name+"`") != 1 {
					t.Errorf("%s is not on exactly one card", name)
				}
			}
			r.neverRefused()
		})
	}
}

func BenchmarkDigest(b *testing.B) {
	r := newRig(b, viaWebhook)
	all := findings(5000, 200)
	for b.Loop() {
		r.deliver(all...)
	}
}
