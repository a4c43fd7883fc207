package slack_test

import (
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

func TestEndingUpdatesAndRepliesAcrossRestarts(t *testing.T) {
	r := newRig(t)
	api, web := finding("payments", "api"), finding("payments", "web")
	r.deliver(api, web)
	if receipt := r.receipt[api.Fingerprint]; receipt == "" || len(receipt) >= 100 {
		t.Errorf("the receipt is %q", receipt)
	}

	r.restart()
	r.deliver(fixed(api))
	card := r.visible(1)[0]
	r.has(card.Shown, "*Fixed:* `Deployment/api`", "*Not blocked:* `Deployment/web`")
	r.lacks(card.Shown, "closed", "describe deployment/api")
	reply := r.thread(card, 1)[0]
	r.has(reply.Shown, "*Fixed:* `Deployment/api`")
	r.lacks(reply.Shown, "Deployment/web")

	r.restart()
	r.deliver(fixed(web))
	r.has(r.visible(1)[0].Shown, "2 policy violations closed", "*Fixed:* `Deployment/api`", "*Fixed:* `Deployment/web`")
	r.thread(card, 2)
	r.neverRefused()
}

func TestReceiptsOfOtherVersions(t *testing.T) {
	for suffix, posts := range map[string]int{"/1": 1, "/1/a-later-field": 1, "": 2, "/x": 2, "/-1": 2} {
		r := newRig(t)
		n := finding("payments", "api")
		r.deliver(n)
		r.receipt[n.Fingerprint] = r.fake.AddChannel(team) + "/" + r.visible(1)[0].TS + suffix
		r.deliver(fixed(n))
		r.has(r.visible(posts)[posts-1].Shown, "*Fixed:*")
	}
}

func TestCardOwnsUpToForgottenPeers(t *testing.T) {
	r := newRig(t)
	all := findings(3, 1)
	r.deliver(all...)
	delete(r.receipt, all[0].Fingerprint)
	r.deliver(fixed(all[1]))
	r.has(r.visible(1)[0].Shown, "3 policy violations", "1 other violation here ended earlier", "app-0001", "app-0002")
}

func TestExpiryMakesNoPost(t *testing.T) {
	n := blocked(finding("payments", "api"))
	t.Run("token", func(t *testing.T) {
		r := newRig(t)
		r.deliver(n)
		r.deliver(expired(n))
		card := r.visible(1)[0]
		r.has(card.Shown, "*Expired:*", "Nothing shows that it was fixed")
		r.thread(card, 0)
	})
	t.Run("deleted message", func(t *testing.T) {
		r := newRig(t)
		r.deliver(n)
		r.fake.Delete(team, r.visible(1)[0].TS)
		r.deliver(expired(n))
		r.visible(0)
	})
	for name, all := range map[string][]notification{"webhook": {n}, "digest": findings(100, 1)} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, map[string]option{"webhook": viaWebhook, "digest": viaBot}[name])
			r.deliver(all...)
			r.deliver(each(all, expired)...)
			if calls := r.fake.Calls(); len(calls) != 1 {
				t.Errorf("calls: %v", calls)
			}
		})
	}
}

func TestBadNewsShowsInTheChannel(t *testing.T) {
	r := newRig(t, budget(2))
	n := finding("payments", "api")
	r.deliver(n)
	r.deliver(changed(blocked(n)))
	r.has(r.visible(2)[1].Shown, "now blocked")
	r.deliver(changed(n))
	r.visible(2)

	// The budget is spent, so only a stuck workload gets out of the thread.
	r.deliver(repeated(n))
	r.deliver(changed(blocked(n)))
	r.visible(2)
	r.deliver(changed(stuck(n)))
	shown := r.visible(3)
	r.has(shown[0].Shown, "*Rollout stuck:*")
	r.has(shown[2].Shown, "now stuck")
	r.thread(shown[0], 5)
}

func TestDigestIsNeverRewritten(t *testing.T) {
	r := newRig(t)
	all := findings(100, 1)
	r.deliver(all...)
	r.deliver(each(all[:60], fixed)...)
	digest := r.visible(1)[0]
	r.has(r.thread(digest, 1)[0].Shown, "60 fixed", "and 40 more")

	// What gets worse leaves the digest for a card, and goes on there.
	r.deliver(changed(blocked(all[99])))
	r.deliver(fixed(blocked(all[99])))
	card := r.visible(2)[1]
	r.has(card.Shown, "*Fixed:* `Deployment/app-0099`")
	r.thread(card, 1)

	r.deliver(each(all[60:99], repeated)...)
	shown := r.visible(3)
	r.has(shown[2].Shown, "reminder", "39 not blocked")
	if shown[0].Edits != 0 {
		t.Error("the digest was edited")
	}
}

func TestEndingOfADeletedMessageGetsItsOwnPost(t *testing.T) {
	for _, all := range [][]notification{findings(1, 1), findings(100, 1)} {
		r := newRig(t)
		r.deliver(all...)
		r.fake.Delete(team, r.visible(1)[0].TS)
		r.deliver(fixed(all[0]))
		r.has(r.visible(1)[0].Shown, "closed in team-00", "*Fixed:* `Deployment/app-0000`")
	}
}

func TestFrozenMessageStillGetsItsReply(t *testing.T) {
	r := newRig(t)
	n := finding("payments", "api")
	r.deliver(n)
	r.fake.Inject(slackfake.Fault{Method: "chat.update", Error: "edit_window_closed"})
	r.deliver(fixed(n))
	r.has(r.thread(r.visible(1)[0], 1)[0].Shown, "*Fixed:*")
	r.has(r.log.String(), "edit_window_closed")
}

func TestRetriedEndingRepliesOnce(t *testing.T) {
	for _, method := range []string{"chat.update", "chat.postMessage"} {
		r := newRig(t)
		n := finding("payments", "api")
		r.deliver(n)
		r.pass(second)
		r.fake.Inject(slackfake.Fault{Method: method, Status: 500, Times: 1})
		r.fails(r.send(fixed(n))[0], sinks.Retry, "500", team)
		r.deliver(fixed(n))
		card := r.visible(1)[0]
		r.has(card.Shown, "*Fixed:*")
		r.thread(card, 1)
	}
}

func TestEndingReachesTheFallbackOfALostChannel(t *testing.T) {
	for code, lose := range map[string]func(*slackfake.Server, string){
		"is_archived": (*slackfake.Server).Archive, "not_in_channel": (*slackfake.Server).Kick,
	} {
		r := newRig(t)
		n := finding("payments", "api")
		r.deliver(n)
		r.pass(second)
		lose(r.fake, team)
		r.fails(r.send(fixed(n))[0], sinks.NoTarget, code)
		if result := r.sendTo(other, fixed(n))[0]; result.Err != nil || !strings.Contains(r.fake.Transcript(other), "*Fixed:*") {
			t.Errorf("the fallback was not told: %v", result.Err)
		}
	}
}
