package main

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func TestRoutesDiffOverARecording(t *testing.T) {
	recording, err := os.ReadFile("../../test/recordings/gatekeeper-own-namespace/timeline.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	const base = "cluster: c\nreceivers: [{name: log, stdout: {}}]\n"
	inFolder(t, map[string]string{
		"saved.jsonl": string(recording),
		"old.yaml":    base + "route: {receiver: log}",
		"new.yaml":    base + "route: {receiver: log, routes: [{matchers: [namespace.labels.env=dev, stuck=true], drop: true}]}",
		"wary.yaml":   base + "route: {receiver: log}\nsources: {gatekeeper: {namespaces: []}}",
	})
	diff := func(args string) ran {
		cmd := newRoutesCommand()
		cmd.SetIn(bytes.NewReader(recording))
		return runOffline(cmd, "diff "+args)
	}
	const changed = `
NAMESPACE  WORKLOAD           POLICY            GAINS  LOSES
search     StatefulSet/index  trusted-registry  -      log

NAMESPACE  WORKLOAD           POLICY            REACHES NOBODY
search     StatefulSet/index  trusted-registry  new: dropped by route.routes[0]

RECEIVER  BEFORE  AFTER
log       11      10

11 open violations: 1 changed, 1 reaching nobody (1 new)
`
	diff("old.yaml new.yaml saved.jsonl").expect(t, ran{Stdout: changed})
	diff("old.yaml new.yaml - --strict").expect(t, ran{Stdout: changed, Err: "1 violation would no longer reach anybody"})

	type destination struct{ Receiver string }
	type change struct {
		Namespace    string
		Gains, Loses []destination
	}
	back := diff("new.yaml old.yaml saved.jsonl --strict -o json")
	expectJSON(t, back, struct{ Changes []change }{[]change{{"search", []destination{{"log"}}, []destination{}}}})
	if back.Err != "" {
		t.Errorf("a gain fails --strict: %s", back.Err)
	}

	// Only Gatekeeper's own Events tell of a Pod that a person's request failed to create.
	wary := diff("old.yaml wary.yaml -")
	if !strings.Contains(strings.Join(strings.Fields(wary.Stdout), " "), "search Pod/debug trusted-registry new: its source is no longer believed") {
		t.Errorf("got %+v", wary)
	}
	if got := diff("old.yaml new.yaml missing.json"); !strings.Contains(got.Err, "missing.json") || got.Stdout != "" {
		t.Errorf("got %+v", got)
	}
}
