package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var replayStart = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// savedRefusal is Gatekeeper's Event for a Service that it refused, in its own namespace.
func savedRefusal(id, namespace, name, text string) *corev1.Event {
	return &corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{Name: id, Namespace: "gatekeeper-system"},
		InvolvedObject: corev1.ObjectReference{
			Kind: "Service", Name: name, Namespace: "gatekeeper-system", UID: types.UID("Service/" + namespace + "/" + name + "/Ports//ports"),
		},
		Type: corev1.EventTypeWarning, Reason: "FailedAdmission", Count: 1, FirstTimestamp: metav1.NewTime(replayStart), LastTimestamp: metav1.NewTime(replayStart),
		Message: `Admission webhook "validation.gatekeeper.sh" denied request, Resource Namespace: ` + namespace + ", Constraint: ports, Message: " + text,
	}
}

// watchLine is a line of a recording, some time after the start.
func watchLine(t *testing.T, after time.Duration, change string, e *corev1.Event) string {
	return fmt.Sprintf(`{"time": %q, "type": %q, "object": %s}`, replayStart.Add(after).Format(time.RFC3339), change, printed(t, "json", e))
}

const savedNamespace = `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}` + "\n"

func replayTells(t *testing.T, input string, want ...string) (log string) {
	t.Helper()
	records, log := replayRecords(t, savedNamespace+input, "-")
	var got []string
	for _, n := range records {
		got = append(got, fmt.Sprintf("%s %s %s %s %s/%s %s x%d", n.Time.Sub(replayStart), n.Reason, n.Namespace, n.Workload, n.PolicyKind, n.Policy, n.Action, n.Count))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	return log
}

func TestReplayOfAnAuditEventWithoutAnnotations(t *testing.T) {
	const constraint = `{"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "Ports", "metadata": {"name": "ports"}, "spec": {"enforcementAction": "warn"}}`
	own := savedRefusal("e", "shop", "edge", "")
	own.Reason, own.Message = "AuditViolation", "Resource Namespace: shop, Constraint: ports, Message: m"
	involved := own.DeepCopy()
	involved.Namespace, involved.InvolvedObject.Namespace, involved.InvolvedObject.UID = "shop", "shop", "7d4e"
	involved.Message = "Constraint: ports, Message: m"
	for _, bare := range []*corev1.Event{own, involved} {
		annotated := bare.DeepCopy()
		annotated.Name = "f"
		annotated.Annotations = map[string]string{"constraint_kind": "Ports", "constraint_action": "warn", "resource_namespace": "shop"}
		replayTells(t, constraint+printed(t, "json", bare), "0s new shop Service/edge Ports/ports warn x1")
		replayTells(t, printed(t, "json", annotated, bare), "0s new shop Service/edge Ports/ports warn x2")
		replayTells(t, printed(t, "json", bare, annotated), "0s new shop Service/edge Ports/ports warn x2")
	}
}

func TestReplayOfRefusalsWithNoName(t *testing.T) {
	input := printed(t, "json", savedRefusal("other", "search", "", "m"))
	for i := range 50 {
		input += printed(t, "json", savedRefusal(fmt.Sprint("e", i), "shop", "", "m"))
	}
	replayTells(t, input, "0s new search Service Ports/ports deny x1", "0s new shop Service Ports/ports deny x50")
}

func TestReplayOfAnUnknownKyvernoKindAndForm(t *testing.T) {
	known := savedRefusal("e", "", "", "")
	known.Namespace, known.Reason, known.Message = "default", "PolicyViolation", "Service shop/edge: fail (blocked); m"
	known.InvolvedObject = corev1.ObjectReference{Kind: "QuotaPolicy", Name: "quota"}
	unknown := known.DeepCopy()
	unknown.Name, unknown.Message = "strange", "something new"
	log := replayTells(t, printed(t, "json", unknown, known), "0s new shop Service/edge QuotaPolicy/quota deny x1")
	if !strings.Contains(log, `msg="unreadable object ignored" kind=Event namespace=default name=strange`) {
		t.Error(log)
	}
}

func TestReplayOfAnEventThatRepeats(t *testing.T) {
	e, input := savedRefusal("e", "shop", "edge", "m"), ""
	for i, count := range []int32{1, 2, 40} {
		after := time.Duration(i) * time.Minute
		e.Count, e.LastTimestamp = count, metav1.NewTime(replayStart.Add(after))
		input += watchLine(t, after, "MODIFIED", e)
	}
	// A relist, and then the Event's expiry.
	input += watchLine(t, 30*time.Minute, "ADDED", e) + watchLine(t, 62*time.Minute, "DELETED", e)
	replayTells(t, input, "0s new shop Service/edge Ports/ports deny x1")

	input += watchLine(t, 24*time.Hour, "DELETED", savedRefusal("f", "shop", "other", "m"))
	replayTells(t, input, "0s new shop Service/edge Ports/ports deny x1", "2h2m0s expired shop Service/edge Ports/ports deny x40")
}

func TestReplayDiscardsNothingAsTooOld(t *testing.T) {
	var input strings.Builder
	for i := range 2000 {
		input.WriteString(watchLine(t, 20*time.Minute, "ADDED", savedRefusal(fmt.Sprint("e", i), "shop", fmt.Sprint("s", i), "m")))
	}
	if records, _ := replayRecords(t, input.String(), "-"); len(records) != 2000 {
		t.Errorf("%d records", len(records))
	}
}

func TestReplayShortensALongMessage(t *testing.T) {
	records, _ := replayRecords(t, printed(t, "json", savedRefusal("e", "shop", "edge", strings.Repeat("違", 5000))), "-")
	if len(records) != 1 {
		t.Fatal(records)
	}
	if text := records[0].Messages[0]; len(text) > 4096 || !strings.HasSuffix(text, "違…") || strings.ContainsRune(text, utf8.RuneError) {
		t.Errorf("%d bytes: %s", len(text), text)
	}
}

func TestReplayNamesTheSettingThatWouldTrustAnEvent(t *testing.T) {
	e := savedRefusal("e", "shop", "edge", "m")
	e.Namespace = "opa"
	if log := replayTells(t, printed(t, "json", e)); !strings.Contains(log, "sources.gatekeeper.namespaces") {
		t.Error(log)
	}
	inFolder(t, map[string]string{"c.yaml": "{cluster: c, sources: {gatekeeper: {namespaces: [opa]}}, route: {receiver: r}, receivers: [{name: r, stdout: {}}]}"})
	if records, _ := replayRecords(t, printed(t, "json", e), "--config c.yaml -"); len(records) != 1 {
		t.Error(records)
	}
}

func TestReplayText(t *testing.T) {
	inFolder(t, map[string]string{"c.yaml": `
cluster: c
route:
  receiver: platform
  routes:
    - {matchers: ['namespace="sandbox"'], drop: true}
    - {matchers: ['namespace="shop"'], receiver: shop}
receivers:
  - {name: shop, slack: {token_file: /absent, channel: '#shop', group_wait: 10m}}
  - {name: platform, kafka: {brokers: ['localhost:1'], topic: all}}
`})
	input := savedNamespace + printed(t, "json",
		savedRefusal("a", "shop", "edge", "no\n  NodePorts"), savedRefusal("b", "shop", "", strings.Repeat("long ", 30)), savedRefusal("c", "sandbox", "toy", "m"))
	replayWith(input, "--config c.yaml -").expect(t, ran{Stdout: `
shop (slack #shop) would get 2 notifications:
  TIME      TOLD  NAMESPACE  WORKLOAD      POLICY  ACTION         MESSAGE
  03:04:05  new   shop       Service       ports   deny, blocked  ` + strings.Repeat("long ", 19) + `long…
  03:04:05  new   shop       Service/edge  ports   deny, blocked  no NodePorts

platform would get nothing.

Nobody would hear of 1 violation, dropped or held back:
  NAMESPACE  WORKLOAD     POLICY  ACTION         MESSAGE
  sandbox    Service/toy  ports   deny, blocked  m

3 violations: 3 open. Times are UTC, on 2026-01-02. Nothing was sent.
`})
	replayWith(savedNamespace, "-").expect(t, ran{Stdout: "No violations. Nothing was sent.\n"})
}

func TestReplayRedactsAsTheReceiverWouldSeeIt(t *testing.T) {
	inFolder(t, map[string]string{"c.yaml": "{cluster: c, route: {receiver: r}, receivers: [{name: r, stdout: {}, redact: {key_file: /absent, users: true}}]}"})
	e := savedRefusal("e", "shop", "edge", "alice may not")
	e.Annotations = map[string]string{"request_username": "alice"}
	r := replayWith(printed(t, "json", e), "--config c.yaml --output json -")
	if r.Err != "" || !strings.Contains(r.Stdout, " may not") || strings.Contains(r.Stdout, "alice") || !strings.Contains(r.Stderr, "redaction key cannot be read") {
		t.Errorf("%+v", r)
	}
}

func TestReplayKeepsHostileTextAsText(t *testing.T) {
	const hostile = "\x1b]0;owned\a\u009b2J\u202e\r\b\x7f\nforged"
	input := printed(t, "json",
		savedRefusal("a", "shop", "edge\u202e", hostile), savedRefusal(hostile, "shop", hostile, "m"), savedRefusal("c", hostile, "edge", "m"))
	for _, args := range []string{"-", "--output json -"} {
		r := replayWith(input, args)
		if r.Err != "" || !strings.Contains(r.Stdout, "forged") || strings.Count(r.Stderr, "is no name") != 2 {
			t.Errorf("%s: %+v", args, r)
		}
		for line := range strings.SplitSeq(r.Stdout+r.Stderr, "\n") {
			if strings.HasPrefix(line, "forged") || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Errorf("%s: %q", args, line)
			}
		}
	}
}

func TestReplayErrors(t *testing.T) {
	inFolder(t, map[string]string{"good.json": savedNamespace, "bad.json": savedNamespace + "{]", "bad.yaml": "apiVersion: v1\nkind: List\nitems:\n- 7\n"})
	for args, want := range map[string]string{
		"":                   "name the files to replay, or - for standard input; see replay --help",
		"absent.json":        "open absent.json: no such file or directory",
		".":                  ".: is a folder; name the files in it",
		"-":                  "stdin: the file is empty",
		"good.json bad.json": "bad.json:2: not JSON: invalid character ']' looking for beginning of object key string",
		"bad.yaml":           "bad.yaml:4: not a Kubernetes object or a list of them; save one with kubectl get -o json or -o yaml",
	} {
		replayWith("", args).expect(t, ran{Err: want})
	}
}

func TestReplayGoesOnPastAnObjectThatItCannotRead(t *testing.T) {
	log := replayTells(t, `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"}, "spec": {"replicas": "two"}}
{"apiVersion": "v1", "kind": "Pod"}
`+printed(t, "json", savedRefusal("e", "shop", "edge", "m")), "0s new shop Service/edge Ports/ports deny x1")
	if !strings.Contains(log, "stdin:2: json: cannot unmarshal string") || !strings.Contains(log, "stdin:3: it has no metadata.name") {
		t.Error(log)
	}
}

func TestReplayDoesNotPassOffWhatItLeftOutAsClean(t *testing.T) {
	forged := savedRefusal("e", "shop", "edge", "m")
	forged.Namespace = "evil"
	r := replayWith(strings.Repeat(`{"apiVersion": "v1", "kind": "Event", "count": "many"}`, 9)+printed(t, "json", forged), "-")
	r.expect(t, ran{Stderr: r.Stderr, Stdout: `
Not every Event could be read. Left out 9 times, last in Event. The log says why.
Namespace "evil" spoke for objects outside it, and is not trusted to. Left out 1 time, last in Event evil/e. If the engine writes its Events there, add it to sources.gatekeeper.namespaces.
9 objects could not be read, so this may be incomplete; the log says why.
1 object left out for speaking for another namespace; the log says which.
No violations. Nothing was sent.
`})
}

func TestReplayShowsWhatASummaryWouldHold(t *testing.T) {
	inFolder(t, map[string]string{"c.yaml": `
cluster: c
route: {receiver: weekly}
receivers: [{name: weekly, slack: {token_file: /absent, channel: '#shop', summary: {schedule: '0 9 1 6 *'}}}]
`})
	got := replayWith(savedNamespace+printed(t, "json", savedRefusal("a", "shop", "edge", "no NodePorts")), "--config c.yaml -")
	if !strings.HasPrefix(got.Stdout, "weekly (slack #shop) would get 1 notification, gathered into its scheduled summaries:\n") {
		t.Errorf("%+v", got)
	}
}
