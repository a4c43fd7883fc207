package wording

import (
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
)

func TestSummary(t *testing.T) {
	n := tmpl.Sample()
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() {}, "Deployment/checkout in prod-eu/payments is stuck: its Pods are refused by kyverno policy trusted-registry, rule from-our-registry"},
		{func() { n.Stuck, n.Rule, n.Namespace = false, "", "" }, "Deployment/checkout in prod-eu was blocked by kyverno policy trusted-registry"},
		{func() { n.Blocked, n.Cluster, n.Workload.Name = false, "", "" }, "Deployment violates kyverno policy trusted-registry"},
	} {
		step.change()
		if got := Summary(&n); got != step.want {
			t.Errorf("Summary = %q, want %q", got, step.want)
		}
	}
}

func TestParagraph(t *testing.T) {
	const subject = "Deployment/checkout in prod-eu/payments "
	finding := violation.Facts{Action: violation.Audit, Severity: violation.Warning}
	end := func(m *sinks.Message, reason violation.Reason, basis, exception string) {
		m.Status, m.Reason, m.BasisText, m.Exception = violation.Resolved, reason, basis, exception
	}
	for want, change := range map[string]func(*sinks.Message){
		"Not blocked: " + subject + "breaks policy limits. An audit found this. Nothing was refused. Why: no limit": func(*sinks.Message) {},
		"Not blocked yet: " + subject + "breaks policy limits. Changed: the policy is now enforced. " +
			"The policy is enforced, so its next rollout or Pod replacement will be refused. Why: no limit": func(m *sinks.Message) {
			m.Reason, m.Enforced, m.Heard = violation.Changed, true, &sinks.Heard{Facts: finding}
		},
		"Not blocked yet: Route.route.openshift.io/shop in prod-eu/payments breaks policy limits. " +
			"The policy is enforced, so its next change will be refused. Why: no limit": func(m *sinks.Message) {
			m.Enforced, m.Objects, m.Workload = true, nil, violation.Ref{Kind: "Route", Name: "shop", Group: "route.openshift.io"}
		},
		"Blocked: " + subject + "was refused by policy limits. A request to create or change it did not go through. " +
			"Applied by HelmRelease flux-system/shop. Why: no limit": func(m *sinks.Message) {
			m.Blocked, m.Enforced, m.Release = true, true, violation.Release{Kind: "HelmRelease", Namespace: "flux-system", Name: "shop"}
		},
		"Exempted: " + subject + "is no longer held to policy limits. An exception applies. Exception: payments/legacy.": func(m *sinks.Message) {
			m.Enforced = true
			end(m, violation.Exempted, "An exception applies", "payments/legacy")
		},
		"Exempted: " + subject + "is no longer held to policy limits. The exception payments/legacy applies.": func(m *sinks.Message) {
			end(m, violation.Exempted, "The exception payments/legacy applies.", "payments/legacy")
		},
		"Rerouted: " + subject + "still breaks policy limits. It is no longer reported here.": func(m *sinks.Message) {
			end(m, violation.Rerouted, "A newer check passed.", "")
		},
	} {
		m := sinks.Message{Notification: tmpl.Sample()}
		m.Facts, m.Policy, m.Rule, m.Messages = finding, "limits", "", []string{"no limit"}
		change(&m)
		if got := Paragraph(&m); got != want {
			t.Errorf("Paragraph = %q\nwant        %q", got, want)
		}
	}
}

func TestCommandsNameTheGroupOfACustomResource(t *testing.T) {
	for group, want := range map[string]string{
		"": "describe service/shop", "networking.k8s.io": "describe service/shop",
		"serving.knative.dev": "describe service.serving.knative.dev/shop", "a.b; rm": "get events",
	} {
		n := violation.Notification{Identity: violation.Identity{Workload: violation.Ref{Kind: "Service", Name: "shop", Group: group}}}
		if got := Commands(&n); len(got) != 1 || !strings.HasPrefix(got[0], "kubectl "+want) {
			t.Errorf("group %q: commands = %q, want kubectl %s", group, got, want)
		}
	}
}
