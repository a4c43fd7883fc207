package slack_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

var update = flag.Bool("update", false, "write the files in testdata again")

func checkout() notification {
	n := stuck(finding("payments", "checkout"))
	n.Policy, n.PolicyKind = "trusted-registry", "TrustedRegistry"
	n.Messages = []string{"container <web> pulls <nginx:1.27> from outside registry.example.com"}
	n.Objects, n.ObjectCount = []violation.Ref{{Kind: "Pod", Name: "checkout-5d8f7c9b6-x2x4z"}}, 14
	n.Users = []string{"system:serviceaccount:kube-system:replicaset-controller"}
	n.Runbook = "https://wiki.example.com/trusted-registry"
	return sealed(n)
}

// everyKind has a violation for each way that one is worded.
func everyKind() []notification {
	service := blocked(finding("payments", "edge"))
	service.Workload.Kind, service.Users = "Service", []string{"dev@example.com"}
	service.Engine, service.PolicyKind, service.Policy, service.Rule = violation.Kyverno, "ClusterPolicy", "no-node-ports", "service-type"
	service.Messages = []string{"validation error: use a ClusterIP Service. rule service-type failed at path /spec/type/"}

	settings := finding("payments", "settings")
	settings.Workload.Kind, settings.Action = "ConfigMap", violation.Audit
	settings.Engine, settings.PolicyKind, settings.Policy = violation.Kyverno, "ValidatingPolicy", "configmap-owner"
	settings.Messages = []string{"label owner is missing"}

	wide := finding("payments", "wide")
	wide.Messages = nil
	for i := range 5 {
		wide.Messages = append(wide.Messages, fmt.Sprintf("container <c%d> sets no memory limit", i))
	}

	job := stuck(finding("locked", "migrate"))
	job.Workload.Kind, job.Engine, job.PolicyKind, job.Policy = "Job", violation.PodSecurity, "", "restricted"
	job.Messages = []string{`runAsNonRoot != true (pod or container "migrate" must set securityContext.runAsNonRoot=true)`}

	nameless := blocked(finding("search", ""))
	nameless.Workload.Kind = "Pod"

	trial := finding("search", "index")
	trial.Action, trial.Severity = violation.DryRun, violation.Info

	role := finding("", "acme:reader")
	role.Workload.Kind, role.Action, role.Policy, role.PolicyKind = "ClusterRole", violation.Deny, "clusterrole-owner", "RequiredLabels"
	role.Messages = []string{"label owner is missing"}
	return each([]notification{service, settings, wide, job, nameless, trial, role}, sealed)
}

func TestWording(t *testing.T) {
	endAll := func(r *rig) {
		all := findings(5, 1)
		r.deliver(all...)
		for i, reason := range []violation.Reason{violation.Fixed, violation.Exempted, violation.Deleted, violation.Expired, violation.Rerouted} {
			all[i] = because(reason)(all[i])
		}
		r.deliver(all...)
	}
	scenes := map[string]struct {
		via  option
		play func(*rig)
	}{
		"stuck":           {viaBot, func(r *rig) { r.deliver(checkout()) }},
		"kinds":           {viaBot, func(r *rig) { r.deliver(everyKind()...) }},
		"endings":         {viaBot, endAll},
		"endings-webhook": {viaWebhook, endAll},
		"life": {viaBot, func(r *rig) {
			n := finding("payments", "api")
			for _, step := range []notification{n, changed(stuck(n)), repeated(stuck(n)), changed(n), fixed(n)} {
				r.deliver(step)
			}
		}},
		"digest": {viaBot, func(r *rig) {
			all := findings(3000, 50)
			for i := range 600 {
				n := &all[i*5]
				n.Policy, n.Runbook, n.Messages = "trusted-registry", checkout().Runbook, checkout().Messages
			}
			all = each(all, sealed)
			r.deliver(all...)
			r.deliver(fixed(all[0]), because(violation.Deleted)(all[1]))
		}},
	}
	for name, scene := range scenes {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, scene.via)
			scene.play(r)
			var got strings.Builder
			for _, m := range r.fake.Messages(team) {
				kind := fmt.Sprintf("post, edited %d times", m.Edits)
				if m.ThreadTS != "" {
					kind = fmt.Sprintf("reply, shown in the channel: %t", m.Broadcast)
				}
				fmt.Fprintf(&got, "== %s\n%s\n--\n%s\n", kind, m.Text, m.Shown)
			}
			path := filepath.Join("testdata", name+".txt")
			if *update {
				if err := os.WriteFile(path, []byte(got.String()), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if got.String() != strings.ReplaceAll(string(want), "\r\n", "\n") {
				t.Errorf("differs from %s, which -update writes again:\n%s", path, &got)
			}
		})
	}
}

func TestPreviewsFirstLineStandsAlone(t *testing.T) {
	n := finding("payments", "api")
	for state, n := range map[string]notification{"Not blocked": n, "Blocked": blocked(n), "Rollout stuck": stuck(n)} {
		for name, rest := range map[string][]notification{
			"alone":     nil,
			"on a card": {finding("payments", "web")},
			"in digest": each(findings(500, 60), func(f notification) notification { f.Facts = n.Facts; return f }),
		} {
			t.Run(state+" "+name, func(t *testing.T) {
				r := newRig(t)
				r.deliver(append(rest, n)...)
				line, _, _ := strings.Cut(r.visible(1)[0].Text, "\n")
				r.has(line, "prod-eu", "payments", "Deployment/api", "memory-limit", state)
			})
		}
	}
}

func TestLongJapaneseMessageIsVisiblyShortened(t *testing.T) {
	bothWays(t, func(t *testing.T, via option) {
		r := newRig(t, via)
		n := finding("payments", "api")
		n.Messages = []string{strings.Repeat("検証に失敗", 1000), "a second reason"}
		r.deliver(n)
		shown := r.visible(1)[0].Shown
		r.has(shown, "検証に失敗検証に失敗", "…\n", "a second reason")
		r.lacks(shown, string(utf8.RuneError))
	})
}

func TestCommandsAreSafeToPaste(t *testing.T) {
	for _, name := range []string{"a; echo b", "$(echo a)", "--server=example.com", "a\necho b", "a`b`"} {
		r := newRig(t)
		policy := blocked(finding("b", name))
		policy.Policy = name
		r.deliver(finding("a", name), sealed(policy), finding(name, "api"))
		var commands []string
		for i, part := range strings.Split(r.fake.Transcript(team), "```") {
			if i%2 == 1 {
				commands = append(commands, part)
			}
		}
		want := "kubectl -n b get events --field-selector type=Warning\nkubectl -n a get events --field-selector type=Warning"
		if got := strings.Join(commands, "\n"); got != want {
			t.Errorf("for %q the commands are:\n%s", name, got)
		}
	}
}

func TestDigestsCommandsFitWhatItLeavesOut(t *testing.T) {
	kyverno := func(n notification) notification { n.Engine = violation.Kyverno; return n }
	for want, all := range map[string][]notification{
		"kubectl describe constraints":                               findings(30, 1),
		"kubectl get policyreports -n team-00":                       each(findings(30, 1), kyverno),
		"kubectl get policyreports -A":                               each(findings(30, 2), kyverno),
		"kubectl get clusterpolicyreports":                           each(findings(30, 1), func(n notification) notification { n.Namespace = ""; return kyverno(n) }),
		"kubectl get events --field-selector type=Warning -A":        each(findings(50, 1), blocked),
		"kubectl get events --field-selector reason=FailedCreate -A": each(findings(60, 60), stuck),
	} {
		r := newRig(t)
		r.deliver(all...)
		r.has(r.visible(1)[0].Shown, "```"+want+"```")
	}
}
