package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

const recordingsFolder = "../../test/recordings/"

// stuckIn has, for each recording, the workloads whose controller a policy's FailedCreate names.
var stuckIn = map[string][]string{
	"gatekeeper-own-namespace":      {"checkout", "index"},
	"gatekeeper-involved-namespace": {"checkout", "index"},
	"gatekeeper-expansion":          nil,
	"kyverno":                       {"oldie"},
	"no-engine-events":              {"agent", "checkout", "index", "migrate", "worker"},
}

func replayWith(stdin, args string) ran {
	cmd := newReplayCommand()
	cmd.SetIn(strings.NewReader(stdin))
	return runOffline(cmd, args)
}

// replayRecords returns the records of a replay that must succeed, and its log.
func replayRecords(t *testing.T, stdin, args string) (records []violation.Notification, log string) {
	t.Helper()
	r := replayWith(stdin, "--output json "+args)
	if r.Err != "" {
		t.Fatal(r.Err)
	}
	for line := range strings.Lines(r.Stdout) {
		var n violation.Notification
		if err := json.Unmarshal([]byte(line), &n); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		records = append(records, n)
	}
	return records, r.Stderr
}

func mustReadText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// replayGives checks a replay against a recording's expected.tsv. Without inTheEnd, nothing may have ended.
func replayGives(t *testing.T, recording string, inTheEnd bool, stdin, args string) {
	t.Helper()
	records, log := replayRecords(t, stdin, args)
	if log != "" {
		t.Errorf("it logged %s", log)
	}
	rows, stuck := map[string]string{}, map[string]bool{}
	for _, n := range records {
		if _, known := rows[n.Fingerprint]; known == (n.Reason == violation.New) || n.PolicyKind == "" {
			t.Errorf("announced twice or never, or with no kind of policy: %+v", n)
		}
		state := string(n.Status)
		if n.Status == violation.Resolved {
			state = string(n.Reason)
		}
		rows[n.Fingerprint] = strings.Join([]string{
			cmp.Or(n.Namespace, "-"), n.Workload.Kind, n.Workload.Name, n.Engine, n.Policy, cmp.Or(n.Rule, "-"), string(n.Action), fmt.Sprint(n.Blocked), state,
		}, "\t")
		if n.Stuck {
			stuck[n.Workload.Name] = true
		}
	}
	want := strings.Split(strings.TrimSpace(mustReadText(t, recordingsFolder+recording+"/expected.tsv")), "\n")[1:]
	for i, row := range want {
		if !inTheEnd {
			want[i] = row[:strings.LastIndexByte(row, '\t')] + "\tfiring"
		}
	}
	if diff := gocmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(maps.Values(rows))); diff != "" {
		t.Error(diff)
	}
	if diff := gocmp.Diff(stuckIn[recording], slices.Sorted(maps.Keys(stuck))); diff != "" {
		t.Error("stuck:", diff)
	}
}

func eachRecording(t *testing.T, test func(t *testing.T, name, timeline string)) {
	timelines, err := filepath.Glob(recordingsFolder + "*/timeline.jsonl")
	if err != nil || len(timelines) != len(stuckIn) {
		t.Fatalf("found %q: %v", timelines, err)
	}
	for _, timeline := range timelines {
		name := filepath.Base(filepath.Dir(timeline))
		t.Run(name, func(t *testing.T) { test(t, name, timeline) })
	}
}

func TestReplayOfTheRecordings(t *testing.T) {
	eachRecording(t, func(t *testing.T, name, timeline string) {
		replayGives(t, name, false, "", timeline)
		// As a shell expands *.jsonl, which puts the later file first.
		both, err := filepath.Glob(recordingsFolder + name + "/*.jsonl")
		if err != nil {
			t.Fatal(err)
		}
		replayGives(t, name, true, "", strings.Join(both, " "))
		first := replayWith("", "--output json "+strings.Join(both, " "))
		slices.Reverse(both)
		replayWith("", "--output json "+strings.Join(both, " ")).expect(t, first)
	})
}

// watchEvent is a recording's line without its time, as kubectl get --watch --output-watch-events prints it.
type watchEvent struct {
	Type   string                     `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

// readTimeline returns the events, and the objects that stand at the end in order of name.
func readTimeline(t *testing.T, path string) (events []watchEvent, standing []*unstructured.Unstructured) {
	t.Helper()
	last := map[string]*unstructured.Unstructured{}
	for line := range strings.Lines(mustReadText(t, path)) {
		var e watchEvent
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		key := e.Object.GetName() + " " + string(e.Object.GetUID())
		events, last[key] = append(events, e), e.Object
		if e.Type == "DELETED" {
			delete(last, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(last)) {
		standing = append(standing, last[key])
	}
	return events, standing
}

// printed returns the values as kubectl prints them, one after another.
func printed[T any](t *testing.T, format string, values ...T) string {
	t.Helper()
	var out strings.Builder
	for _, value := range values {
		data, err := json.MarshalIndent(value, "", "    ")
		if err == nil && format == "yaml" {
			out.WriteString("---\n")
			data, err = yaml.JSONToYAML(data)
		}
		if err != nil {
			t.Fatal(err)
		}
		out.Write(append(data, '\n'))
	}
	return out.String()
}

func listOf(objects []*unstructured.Unstructured) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("v1")
	list.SetKind("List")
	for _, o := range objects {
		list.Items = append(list.Items, *o)
	}
	return list
}

// inTheNewerAPI returns the objects with each Event as events.k8s.io shows it.
func inTheNewerAPI(objects []*unstructured.Unstructured) (converted []*unstructured.Unstructured) {
	for _, o := range objects {
		if o.GetKind() == "Event" {
			o = o.DeepCopy()
			o.SetAPIVersion("events.k8s.io/v1")
			for older, newer := range map[string]string{
				"involvedObject": "regarding", "message": "note", "reportingComponent": "reportingController", "source": "deprecatedSource",
				"count": "deprecatedCount", "firstTimestamp": "deprecatedFirstTimestamp", "lastTimestamp": "deprecatedLastTimestamp",
			} {
				o.Object[newer] = o.Object[older]
				delete(o.Object, older)
			}
		}
		converted = append(converted, o)
	}
	return converted
}

func TestReplayOfWhatKubectlSaves(t *testing.T) {
	eachRecording(t, func(t *testing.T, name, timeline string) {
		events, standing := readTimeline(t, timeline)
		var added []watchEvent
		for _, o := range standing {
			added = append(added, watchEvent{"ADDED", o})
		}
		for form, text := range map[string]string{
			"a JSON list":        printed(t, "json", listOf(standing)),
			"a YAML list":        printed(t, "yaml", listOf(standing)),
			"JSON objects":       printed(t, "json", standing...),
			"YAML objects":       printed(t, "yaml", standing...),
			"a JSON watch":       printed(t, "json", events...),
			"a YAML watch":       printed(t, "yaml", events...),
			"a watch's start":    printed(t, "json", added...),
			"the newer Events":   printed(t, "json", inTheNewerAPI(standing)...),
			"both Events' forms": printed(t, "json", slices.Concat(standing, inTheNewerAPI(standing))...),
		} {
			t.Run(form, func(t *testing.T) { replayGives(t, name, false, text, "-") })
		}
		t.Run("a watch for each kind", func(t *testing.T) {
			byKind := map[string][]watchEvent{}
			for _, e := range events {
				byKind[e.Object.GetKind()] = append(byKind[e.Object.GetKind()], e)
			}
			folder, args := t.TempDir(), ""
			for _, kind := range slices.Sorted(maps.Keys(byKind)) {
				path := filepath.Join(folder, kind+".json")
				if err := os.WriteFile(path, []byte(printed(t, "json", byKind[kind]...)), 0o600); err != nil {
					t.Fatal(err)
				}
				args += " " + path
			}
			replayGives(t, name, false, "", args)
		})
	})
}

func TestReplayOfEventsAlone(t *testing.T) {
	_, standing := readTimeline(t, recordingsFolder+"gatekeeper-own-namespace/timeline.jsonl")
	events := slices.DeleteFunc(standing, func(o *unstructured.Unstructured) bool { return o.GetKind() != "Event" })
	records, log := replayRecords(t, printed(t, "json", listOf(events)), "-")
	var got []string
	for _, n := range records {
		if n.Policy == "trusted-registry" {
			got = append(got, fmt.Sprint(n.Workload, " ", n.Reason, " stuck=", n.Stuck))
		}
	}
	want := []string{
		"ReplicaSet/checkout-7f88844d4 new stuck=true", "Pod/ci-check new stuck=false", "Pod/debug new stuck=false",
		"Pod/legacy new stuck=false", "StatefulSet/index new stuck=true",
	}
	if diff := gocmp.Diff(want, got); diff != "" || !strings.Contains(log, "each object stands alone") {
		t.Errorf("%s\n%s", diff, log)
	}
}
