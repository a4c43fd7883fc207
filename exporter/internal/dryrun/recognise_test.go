package dryrun_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/dryrun"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/saved"
	"github.com/violation-exporter/violation-exporter/sinks"
)

const (
	ci       = "system:serviceaccount:violation-exporter-preflight:ci"
	settings = "{users: ['" + ci + "'], reserved_names: true}"
)

func event(reason, kind, name, message string) *corev1.Event {
	return &corev1.Event{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Event"}, ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "e"},
		InvolvedObject: corev1.ObjectReference{Namespace: "shop", Kind: kind, Name: name},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message, Count: 1,
	}
}

func gatekeeper(reason, kind, name, user string, count int32) *corev1.Event {
	e := event(reason, kind, name, "Constraint: owner, Message: m")
	e.Annotations, e.Count = map[string]string{"request_username": user}, count
	return e
}

func kyverno(kind, name string) *corev1.Event {
	return event("PolicyViolation", "Policy", "images", fmt.Sprintf("%s shop/%s: [pinned] fail (blocked); m", kind, name))
}

// play returns what the daemon makes of an Event: whom it tells of, and what it counts as preflight's.
func play(t *testing.T, preflight string, e *corev1.Event) string {
	t.Helper()
	cfg, err := config.Parse("config", []byte("route: {receiver: r}\nreceivers: [{name: r, stdout: {}}]\nsources: {preflight: "+preflight+"}"))
	if err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(e)
	if err != nil {
		t.Fatal(err)
	}
	var in saved.Input
	if err := in.Read("event", strings.NewReader(string(data))); err != nil {
		t.Fatal(err)
	}
	var told string
	m := metrics.New(prometheus.NewRegistry())
	_, err = in.Play(cfg, m, slog.New(slog.DiscardHandler), func(_, _ string, batch []sinks.Message) []sinks.Result {
		for _, message := range batch {
			told += fmt.Sprintf("told of %s by %v, ", message.Workload.Kind, message.Users)
		}
		return sinks.All(len(batch), nil)
	})
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(told, "ignored ", testutil.ToFloat64(m.Ignored.WithLabelValues("preflight")))
}

func TestTheDaemonIgnoresOnlyWhatIsSurelyADryRun(t *testing.T) {
	pod := dryrun.Name("web-")
	const refused, ignored = "FailedAdmission", "ignored 1"
	for _, c := range []struct {
		name, settings string
		event          *corev1.Event
		want           string
	}{
		{"a listed account's refusal", settings, gatekeeper(refused, "Deployment", "web", ci, 1), ignored},
		{"its warning", settings, gatekeeper("WarningAdmission", "Service", "web", ci, 1), ignored},
		{"a reserved name, with no requester", settings, kyverno("Pod", pod), ignored},
		{"a reserved name, repeated", settings, gatekeeper(refused, "Pod", pod, ci, 2), ignored},

		{"no settings", "{}", gatekeeper(refused, "Pod", pod, ci, 1), "told of Pod by [" + ci + "], ignored 0"},
		{"a name that is not reserved here", "{users: ['" + ci + "']}", kyverno("Pod", pod), "told of Pod by [], ignored 0"},
		{"another account", settings, gatekeeper(refused, "Deployment", "web", ci+"2", 1), "told of Deployment by [" + ci + "2], ignored 0"},
		{"a repeat, which can be the real apply", settings, gatekeeper(refused, "Deployment", "web", ci, 2), "told of Deployment by [], ignored 0"},
		{"a workload named like a dry run", settings, kyverno("Deployment", pod), "told of Deployment by [], ignored 0"},
		{"an audit of what exists", settings, gatekeeper("AuditViolation", "Pod", pod, "", 1), "told of Pod by [], ignored 0"},
		{
			"a controller's refusal", settings, event("FailedCreate", "Job", pod, `pods "p" is forbidden: violates PodSecurity "baseline:latest": m`),
			"told of Job by [], ignored 0",
		},
	} {
		if got := play(t, c.settings, c.event); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	for _, own := range []string{"db-0", "web-5c9f7d6b8-", strings.Repeat("a", 45) + "-" + strings.Repeat("b", 200)} {
		name := dryrun.Name(own)
		if len(validation.IsDNS1123Label(name)) > 0 || !strings.HasPrefix(name, own[:min(len(own), 45)]) || name == dryrun.Name(own) {
			t.Errorf("%s: %s", own, name)
		}
	}
}
