package pipeline_test

import (
	"fmt"
	"testing"
	"time"
)

func TestRowsShareTheirLabelsAndKeepThemAfterTheEnd(t *testing.T) {
	w := newWorld(t, `
route:
  receiver: log
  routes:
    - {receiver: archive, continue: true, labels: {tier: archived, kept: 'yes'}}
    - {matchers: ['namespace.labels.team="a"'], labels: {tier: gold, owner: alice}}
receivers: [{name: log, stdout: {}}, {name: archive, stdout: {}}]
`)
	w.put(w.refusal("Pod", "x"), w.refusal("Pod", "y"))
	w.pass(0)
	const want = "map[kept:yes owner:alice tier:archived] [route.routes[0] route.routes[1]]"
	check := func(when string) {
		t.Helper()
		rows := w.Violations()
		equal(t, when+", the labels and routes", fmt.Sprint(rows[0].RouteLabels, " ", rows[0].Routes), want)
		equal(t, when+", the second row's", rows[1].Routing, rows[0].Routing)
	}
	check("while open")
	equal(t, "the namespace's label", w.Violations()[0].NamespaceLabels["team"], "a")
	equal(t, "the violations below the root, which each stop twice", w.Routes().Below, 2)

	// The label that they were routed by goes with the namespace.
	w.delete(w.namespace("shop"))
	w.pass(settled)
	check("after the end")
	w.restart()
	check("after a restart")
}

func TestAListedViolationIsFoundOpenOrEnded(t *testing.T) {
	w := newWorld(t, oneReceiver)
	w.put(w.refusal("Pod", "x"), w.refusal("Pod", "y"))
	w.pass(settled)
	w.put(w.pod("x"))
	w.pass(settled)
	rows := w.Violations()
	equal(t, "rows", len(rows), 2)
	for _, row := range rows {
		detail, found := w.Listed(&row)
		equal(t, "found", found, true)
		equal(t, "what was found", detail.Fingerprint+string(detail.Status), row.Fingerprint+string(row.Status))
	}
	w.pass(3 * day)
	_, found := w.Listed(&rows[0])
	equal(t, "found once it is forgotten", found, false)
}

func TestEndingsAreKeptForADay(t *testing.T) {
	w := newWorld(t, oneReceiver)
	began := w.now
	equal(t, "the start of what is known", w.Retention().Since.Equal(began), true)
	w.put(w.refusal("Pod", "x"))
	w.pass(0)
	w.delete(w.namespace("shop"))
	w.pass(23 * time.Hour)
	equal(t, "endings after 23 hours", len(w.Violations()), 1)
	w.pass(2 * time.Hour)
	equal(t, "endings after 25 hours", len(w.Violations()), 0)
	equal(t, "the start, once the window is past it", w.Retention().Since.IsZero(), true)
	equal(t, "namespaces that were cut", len(w.Retention().Cut), 0)
}

func TestALimitOnEndingsIsTold(t *testing.T) {
	for _, limits := range []string{"{violations: 2, violations_per_namespace: 2}", "{violations_per_namespace: 2}"} {
		w := newWorld(t, oneReceiver+"limits: "+limits+"\n")
		for i := range 3 {
			equal(t, limits+": namespaces that were cut", len(w.Retention().Cut), 0)
			w.put(w.refusal("Pod", fmt.Sprint("pod-", i)))
			w.pass(3 * time.Hour) // It expires.
		}
		equal(t, limits+": endings", len(w.Violations()), 2)
		equal(t, limits+": told", w.Retention().Cut["shop"].IsZero(), false)
		for _, row := range w.Violations() {
			equal(t, limits+": the list is whole after the cut", row.ResolvedAt.After(w.Retention().Cut["shop"]), true)
		}
		w.restart()
		equal(t, limits+": told after a restart", w.Retention().Cut["shop"].IsZero(), false)
		w.pass(25 * time.Hour)
		equal(t, limits+": namespaces that are cut a day later", len(w.Retention().Cut), 0)
	}
}
