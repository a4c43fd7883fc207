package config

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/alertmanager"
)

const example = "../deploy/examples/config.yaml"

func parse(tb testing.TB, text string) *Config {
	tb.Helper()
	cfg, err := Parse("config.yaml", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return cfg
}

func read(tb testing.TB, path string) string {
	tb.Helper()
	data, err := Read(path)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func TestDefault(t *testing.T) {
	cfg := Default()
	want := Config{
		Lifecycle: Lifecycle{
			ResolveDelay: time.Minute, ExpireDenialsAfter: 2 * time.Hour, ExpireFindingsAfter: 6 * time.Hour,
			OwnerWait: 5 * time.Second, RememberEndedFor: 24 * time.Hour,
		},
		Limits: Limits{
			Violations: 200_000, ViolationsPerNamespace: 20_000, UndeliveredEndings: 200_000,
			StateBytes: 64 << 20, MessageBytes: 4 << 10, MetricSeries: 2000,
		},
	}
	want.Sources.Gatekeeper.Namespaces = []string{"gatekeeper-system", "cattle-gatekeeper-system", "openshift-gatekeeper-system"}
	want.Sources.Gatekeeper.AuditLog = true
	want.Sources.Kyverno.Namespaces = []string{"default"}
	want.Sources.Flux.Namespaces = []string{"flux-system"}
	want.Sources.ArgoCD.Namespaces, want.Sources.ArgoCD.Clusters = []string{"argocd", "openshift-gitops"}, []string{"in-cluster"}
	got := Config{Sources: cfg.Sources, Lifecycle: cfg.Lifecycle, Limits: cfg.Limits, Warnings: cfg.Warnings}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if len(cfg.Receivers) != 1 || cfg.Receivers[0].Sink != "stdout" || cfg.Tree.Root().Receiver != cfg.Receivers[0].Name {
		t.Errorf("got receivers %+v", cfg.Receivers)
	}
}

func TestOneSettingLeavesTheOtherDefaults(t *testing.T) {
	cfg := parse(t, minimal+"lifecycle: {resolve_delay: 0, owner_wait: 250ms}\nlimits:\nsources: {kyverno: {namespaces: []}, gatekeeper: }")
	want := Default()
	want.Lifecycle.ResolveDelay, want.Lifecycle.OwnerWait = 0, 250*time.Millisecond
	if cfg.Lifecycle != want.Lifecycle || cfg.Limits != want.Limits || !reflect.DeepEqual(cfg.Sources.Gatekeeper, want.Sources.Gatekeeper) {
		t.Errorf("got %+v", cfg)
	}
	if trusted := cfg.Sources.Kyverno.Namespaces; len(trusted) > 0 {
		t.Errorf("an empty list trusts %v", trusted)
	}
	zero := "lifecycle: {resolve_delay: 0s, owner_wait: 0, expire_denials_after: 0, expire_findings_after: 0, remember_ended_for: 0}"
	if got := parse(t, minimal+zero).Lifecycle; got != (Lifecycle{}) {
		t.Errorf("got %+v", got)
	}
}

func TestValuesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1d": 24 * time.Hour, "1w": 168 * time.Hour, "1h30m": 90 * time.Minute, "1.5h": 90 * time.Minute,
		"1H": time.Hour, "' 5m '": 5 * time.Minute, "500us": 500 * time.Microsecond, "0": 0,
	} {
		if got := parse(t, child("for: "+text)).Tree.Root().Children[0].For; got != want {
			t.Errorf("for: %s is %v", text, got)
		}
	}
	for text, want := range map[string]bool{"true": true, "True": true, "'true'": true, "yes": true, "ON": true, "no": false, "FALSE": false} {
		if got := parse(t, child("continue: "+text)).Tree.Root().Children[0].Continue; got != want {
			t.Errorf("continue: %s is %v", text, got)
		}
	}
	for text, want := range map[string]int{"'10'": 10, "010": 10, "20_000": 20_000, "1e+06": 1_000_000, "5.0": 5} {
		if got := parse(t, minimal+"limits: {violations: "+text+"}").Limits.Violations; got != want {
			t.Errorf("violations: %s is %d", text, got)
		}
	}
	for text, want := range map[string]int{"4096": 4096, "4KiB": 4096, "4 kib": 4096, "64Mi": 64 << 20, "1MB": 1e6, "1.5GiB": 3 << 29, "6.7108864e+07": 64 << 20} {
		if got := parse(t, minimal+"limits: {state_bytes: "+text+"}").Limits.StateBytes; got != want {
			t.Errorf("state_bytes: %s is %d", text, got)
		}
	}
	for text, want := range map[string]string{
		"2999-01-31": "2999-01-31T00:00:00Z", "2999-01-31 17:00": "2999-01-31T17:00:00Z", "'2999-01-31T17:00:00+02:00'": "2999-01-31T15:00:00Z",
	} {
		mutes := parse(t, minimal+"mutes: [{matchers: stuck=true, comment: c, expires: "+text+"}]").Tree.Mutes()
		if got := mutes[0].Expires.Format(time.RFC3339); got != want {
			t.Errorf("expires: %s is %s", text, got)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	cfg := parse(t, `
cluster: 1.10
sources: {gatekeeper: {namespaces: [no, 123, 0x1f, 1e3]}, kyverno: {namespaces: true}}
route:
  receiver: 007
  labels: {Team: no, team: 1.10, a_list: 'a,b', nothing: 'null'}
  routes: [{matchers: namespace=no}, {matchers: [namespace=123]}]
receivers:
  - name: 007
    alertmanager:
      urls: http://a/x,y
      headers: {X-Scope-OrgID: 0123, X.Dotted.Name: true}
      annotations: {Summary: s, summary: ''}
`)
	settings, _ := cfg.Receivers[0].Settings.(*alertmanager.Config)
	root := cfg.Tree.Root()
	for _, diff := range []string{
		cmp.Diff([]string{"1.10", "007"}, []string{cfg.Cluster, root.Receiver}),
		cmp.Diff([]string{"no", "123", "0x1f", "1e3", "true"}, slices.Concat(cfg.Sources.Gatekeeper.Namespaces, cfg.Sources.Kyverno.Namespaces)),
		cmp.Diff(map[string]string{"Team": "no", "team": "1.10", "a_list": "a,b", "nothing": "null"}, root.Labels(&routes.Subject{})),
		cmp.Diff([]string{`namespace="no"`, `namespace="123"`}, slices.Concat(root.Children[0].Matchers(), root.Children[1].Matchers())),
		cmp.Diff([]string{"http://a/x,y"}, settings.URLs),
		cmp.Diff(map[string]sinks.Secret{"X-Scope-OrgID": "0123", "X.Dotted.Name": "true"}, settings.HTTP.Headers),
		cmp.Diff(map[string]string{"Summary": "s", "summary": ""}, settings.Annotations),
	} {
		if diff != "" {
			t.Error(diff)
		}
	}
}

func describe(r *routes.Route) string {
	text := fmt.Sprintln(r.ID, r.Name, r.Matchers(), r.Receiver, r.Drop, r.Continue, r.RepeatInterval, r.For, r.MinCount, r.SendResolved,
		slices.Sorted(maps.Keys(r.LabelSources())), r.Labels(&routes.Subject{}))
	for _, child := range r.Children {
		text += describe(child)
	}
	return text
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	plain := strings.Replace(read(t, example), "system namespaces", "système\u00a0👩\u200d🚀", 1)
	compact, err := yaml.YAMLToJSON([]byte(plain))
	if err != nil {
		t.Fatal(err)
	}
	tabbed, err := json.MarshalIndent(json.RawMessage(compact), "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	wide := func(order binary.ByteOrder) string {
		data, err := binary.Append(nil, order, utf16.Encode([]rune("\ufeff"+plain)))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	want := parse(t, plain)
	for name, text := range map[string]string{
		"BOM":              "\ufeff" + plain,
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16LE":         wide(binary.LittleEndian),
		"UTF-16BE":         wide(binary.BigEndian),
		"document markers": "---\n" + plain + "...\n---\n",
		"trailing space":   strings.ReplaceAll(plain, "\n", "  \n"),
		"indented":         "  " + strings.ReplaceAll(plain, "\n", "\n  "),
		"capital keys":     strings.NewReplacer("route:", "Route:", "receiver:", "RECEIVER:", "slack:", "Slack:").Replace(plain),
		"JSON":             string(compact),
		"JSON with tabs":   "\ufeff" + string(tabbed),
		"JSON escapes":     strings.NewReplacer("/", `\/`, "è", `\u00e8`, "🚀", `\ud83d\ude80`).Replace(string(compact)),
		"anchors": "x-bot: &bot {token_file: /secrets/slack/token, channel: overridden}\n" +
			strings.ReplaceAll(plain, "token_file: /secrets/slack/token", "<<: *bot"),
	} {
		t.Run(name, func(t *testing.T) {
			got := parse(t, text)
			if diff := cmp.Diff(describe(want.Tree.Root()), describe(got.Tree.Root())); diff != "" {
				t.Error(diff)
			}
			if got.Cluster != want.Cluster || !reflect.DeepEqual(got.Receivers, want.Receivers) || len(got.Warnings) > 0 {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestMutesByDefaultLeaveFeedsWhole(t *testing.T) {
	mutes := parse(t, read(t, example)+`
mutes:
  - {matchers: namespace=a, comment: c, expires: 2999-01-01}
  - {matchers: namespace=b, comment: c, expires: 2999-01-01, receivers: archive}
`).Tree.Mutes()
	if diff := cmp.Diff([][]string{{"pager", "payments", "search", "platform"}, {"archive"}}, [][]string{mutes[0].Receivers, mutes[1].Receivers}); diff != "" {
		t.Error(diff)
	}
}

func TestNoiseControls(t *testing.T) {
	root := parse(t, someReceivers+`
time_intervals:
  - name: office
    time_intervals: [{weekdays: Monday:Friday, times: [{start_time: 9:00, end_time: 17:00}], location: Asia/Tokyo}]
route:
  receiver: log
  for: 10m
  min_count: 3
  send_resolved: false
  repeat_interval: 7d
  active_time_intervals: office
  routes:
    - {matchers: stuck=true, for: 0, min_count: 0, send_resolved: true, repeat_interval: never, active_time_intervals: []}
    - {matchers: stuck=false}
`).Tree.Root()
	urgent, rest := root.Children[0], root.Children[1]
	if rest.For != 10*time.Minute || rest.MinCount != 3 || rest.SendResolved || rest.RepeatInterval != 168*time.Hour {
		t.Errorf("inherited: %+v", rest)
	}
	if urgent.For != 0 || urgent.MinCount != 0 || !urgent.SendResolved || urgent.RepeatInterval != 0 {
		t.Errorf("reset: %+v", urgent)
	}
	// It is 9:00 on a Monday in Tokyo.
	opening := time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC)
	for offset, want := range map[time.Duration]bool{0: false, -time.Minute: true, 8 * time.Hour: true, -24 * time.Hour: true} {
		if now := opening.Add(offset); rest.Quiet(now) != want || urgent.Quiet(now) {
			t.Errorf("at %v, quiet is %v and %v", now, rest.Quiet(now), urgent.Quiet(now))
		}
	}
}
