package exporter_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// story is a recording that a test writes, object by object, and then replays.
type story struct {
	t *testing.T
	// sources is the config's key of that name.
	sources string
	now     time.Time
	lines   []string
}

// newStory begins with the Namespace shop.
func newStory(t *testing.T) *story {
	s := &story{t: t, sources: "{}", now: time.Date(2031, time.May, 6, 9, 0, 0, 0, time.UTC)}
	s.put(`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`)
	return s
}

// wait lets time pass. A replay's clock moves only with its input, so it adds an object that means nothing.
func (s *story) wait(d time.Duration) {
	s.now = s.now.Add(d)
	s.put(`{apiVersion: v1, kind: Event, metadata: {namespace: shop, name: tick}}`)
}

// put writes an object, given as YAML in which NOW and SECONDS stand for the time.
func (s *story) put(format string, args ...any) { s.write("MODIFIED", fmt.Sprintf(format, args...)) }

func (s *story) delete(object string) { s.write("DELETED", object) }

func (s *story) write(change, object string) {
	s.t.Helper()
	now := s.now.Format(time.RFC3339)
	object = strings.NewReplacer("NOW", `"`+now+`"`, "SECONDS", fmt.Sprint(s.now.Unix())).Replace(object)
	data, err := yaml.YAMLToJSON([]byte(object))
	if err != nil {
		s.t.Fatalf("%v in %s", err, object)
	}
	s.lines = append(s.lines, fmt.Sprintf(`{"time": %q, "type": %q, "object": %s}`, now, change, data))
}

// warn writes a Warning Event. about is the fields of the object that it is about.
func (s *story) warn(namespace, about, reason, message string) {
	s.put(`{apiVersion: v1, kind: Event, type: Warning, metadata: {namespace: %s, name: e%d}, lastTimestamp: NOW,
  involvedObject: {%s}, reason: %s, message: %q}`, namespace, len(s.lines), about, reason, message)
}

// deployment writes the Deployment cart, as edited now.
func (s *story) deployment(image string) {
	s.put(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: cart, uid: d, creationTimestamp: "2031-01-01T00:00:00Z",
  managedFields: [{time: NOW}]}, spec: {template: {spec: {containers: [{image: %s}]}}}}`, image)
}

// replicaSet is how an Event names what rollout writes.
const replicaSet = "apiVersion: apps/v1, kind: ReplicaSet, namespace: shop, name: cart-7c9d"

// rollout writes the Deployment cart and a ReplicaSet that has no Pod yet.
func (s *story) rollout(status string) {
	s.deployment("v1")
	s.put(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: shop, name: cart-7c9d, uid: r, creationTimestamp: "2031-01-01T00:00:00Z",
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: cart, uid: d, controller: true}]}, status: {%s}}`, status)
}

// report writes the one report on the Deployment cart.
func (s *story) report(result string) {
	s.put(`{apiVersion: wgpolicyk8s.io/v1alpha2, kind: PolicyReport, metadata: {namespace: shop, name: cart},
  scope: {apiVersion: apps/v1, kind: Deployment, name: cart}, results: [{timestamp: {seconds: SECONDS}, %s}]}`, result)
}

func (s *story) replay(asJSON bool) string {
	s.t.Helper()
	cfg, err := config.Parse("config.yaml", []byte("{route: {receiver: r}, receivers: [{name: r, stdout: {}}], sources: "+s.sources+"}"))
	if err != nil {
		s.t.Fatal(err)
	}
	var out strings.Builder
	err = exporter.Replay(s.t.Context(), exporter.ReplayOptions{
		Config: cfg, Files: []string{"-"}, Stdin: strings.NewReader(strings.Join(s.lines, "\n")), Stdout: &out, JSON: asJSON, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return out.String()
}

// tells checks all that the story has told so far, and returns it.
func (s *story) tells(want ...string) []violation.Notification {
	s.t.Helper()
	var records []violation.Notification
	var got []string
	for line := range strings.Lines(s.replay(true)) {
		var n violation.Notification
		if err := json.Unmarshal([]byte(line), &n); err != nil {
			s.t.Fatal(err)
		}
		records, got = append(records, n), append(got, summary(&n))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Fatal(diff)
	}
	return records
}

func summary(n *violation.Notification) string {
	text := fmt.Sprintf("%s %s %s %s", n.Reason, n.Namespace, n.Workload, strings.TrimSuffix(n.Policy+"/"+n.Rule, "/"))
	switch {
	case n.Status == violation.Resolved:
		return text + " by " + n.Basis
	case n.Stuck:
		text += " stuck"
	case n.Blocked:
		text += " blocked"
	case n.Enforced:
		text += " enforced"
	}
	if n.Release.Name != "" {
		text += fmt.Sprintf(" in %s %s/%s", n.Release.Kind, n.Release.Namespace, n.Release.Name)
	}
	return text
}

// shows checks that replay's text has each of some phrases.
func (s *story) shows(phrases ...string) {
	s.t.Helper()
	text := s.replay(false)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			s.t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

func deniedBy(webhook string) string {
	return `admission webhook "` + webhook + `" denied the request: `
}

var byGatekeeper = deniedBy("validation.gatekeeper.sh")
