package main

import (
	"strings"
	"testing"
)

const (
	selfServiceConfig = `cluster: prod
route: {receiver: chat, team_routes: true}
receivers: [{name: chat, slack: {token: t, channel_from: {allow: '#.+', fallback: '#all'}}}]
self_service:
  receivers: [{name: chat, targets: '#{namespace}-.+'}]
  protected: [{matchers: ['stuck="true"']}]
`
	shopRoute = `apiVersion: violation-exporter.github.io/v1alpha1
kind: ViolationRoute
metadata: {name: alerts, namespace: shop}
spec:
  routes:
    - {matchers: [workload=api], receiver: chat, target: '#shop-api', minCount: 3, minCountWindow: 10m}
`
	shopSnooze = "  snoozes: [{matchers: [policy=limits], reason: resizing, until: 2100-01-20}]\n"
	deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: api}\n"
)

func TestCheckViolationRoutes(t *testing.T) {
	inFolder(t, map[string]string{
		"c.yaml": selfServiceConfig, "shop.yaml": shopRoute, "api.yaml": deployment,
		"greedy.yaml": strings.Replace(shopRoute, "#shop-api", "#bank-api", 1),
	})
	const (
		config = "c.yaml is valid: 1 route, 1 receiver\n"
		shop   = ".yaml is valid: 1 ViolationRoute, 1 route, 0 snoozes\n"
		bad    = "the config is not valid"
	)
	for args, want := range map[string]ran{
		"--config c.yaml shop.yaml api.yaml": {Stdout: config + "shop" + shop},
		"greedy.yaml":                        {Stdout: "greedy" + shop + "Receivers, targets and the length of snoozes were not checked; that needs the cluster's --config.\n"},
		"c.yaml greedy.yaml": {Err: bad, Stdout: `greedy.yaml:6:58: error: spec.routes[0].target: "#bank-api" is not offered to this namespace; ` +
			`a target of "chat" must match #shop-.+` + "\n" + config},
		"api.yaml": {Err: bad, Stdout: "api.yaml: error: this is a Kubernetes manifest, with no ViolationRoute in it; " +
			"for a config in a ConfigMap, check the file that it was made from\n"},
	} {
		t.Run(args, func(t *testing.T) { runOffline(newCheckCommand(), args).expect(t, want) })
	}
}

func TestReplayAndDiffUseTheViolationRoutesInTheirInput(t *testing.T) {
	const refusal = `apiVersion: v1
kind: Event
metadata: {name: api.1, namespace: shop}
type: Warning
reason: FailedCreate
lastTimestamp: '2040-01-01T00:00:00Z'
involvedObject: {apiVersion: apps/v1, kind: StatefulSet, namespace: shop, name: api}
message: 'create Pod api-0 in StatefulSet api failed error: pods "api-0" is forbidden: violates PodSecurity "baseline:latest": host namespaces (hostPID=true)'
`
	inFolder(t, map[string]string{
		"c.yaml": selfServiceConfig, "narrow.yaml": strings.Replace(selfServiceConfig, "-.+", "-ci", 1), "event.yaml": refusal,
		"shop.yaml": strings.Replace(shopRoute, ", minCount: 3, minCountWindow: 10m", "", 1),
	})
	if got := runOffline(newReplayCommand(), "--config c.yaml event.yaml shop.yaml"); !strings.Contains(got.Stdout, "#shop-api") {
		t.Errorf("replay: %+v", got)
	}
	got := runOffline(newRoutesCommand(), "diff c.yaml narrow.yaml event.yaml shop.yaml")
	if !strings.Contains(got.Stdout, "-      chat (#shop-api)\n") || !strings.Contains(got.Stdout, "ViolationRoute shop/alerts is not ready") {
		t.Errorf("diff: %+v", got)
	}
}

func TestRouteToolsKnowViolationRoutes(t *testing.T) {
	inFolder(t, map[string]string{
		"c.yaml": selfServiceConfig, "shop.yaml": shopRoute + shopSnooze, "routes.yaml": shopRoute,
		"test.yaml": `config: c.yaml
violation_routes: [shop.yaml]
tests:
  - {violation: {namespace: shop, workload: api}, receivers: [{name: chat, target: '#shop-api', min_count_window: 10m}]}
  - {violation: {namespace: bank, workload: api}, receivers: [{name: chat, target: '#all'}]}
  - {violation: {namespace: shop, policy: limits}, at: 2100-01-01, receivers: [{name: chat, held: true}]}
  - violation: {namespace: shop, workload: api, stuck: true}
    receivers: [{name: chat, target: '#shop-api'}, {name: chat, target: '#all'}]`,
	})
	runOffline(newRoutesCommand(), "test test.yaml").expect(t, ran{Stdout: "4 passed, 0 failed\n"})
	runOffline(newRoutesCommand(), "show --config c.yaml --violation-routes routes.yaml").expect(t, ran{Stdout: `
route: everything → chat; team_routes

VIOLATIONROUTE  NAME  MATCHERS        RECEIVER
shop/alerts     -     workload="api"  chat (#shop-api)
`})
	for args, wanted := range map[string][]string{
		"--at 2100-01-01": {
			"✓ route: everything\n└─ ✓ ViolationRoute shop/alerts routes[0]: workload=\"api\" → chat (#shop-api)\n",
			"held: snoozed by shop/alerts until 2100-01-20T00:00:00Z: resizing; min_count: 3; min_count_window: 10m",
		},
		"--at 2100-01-01 stuck=true": {"✓ route: everything → chat; protected\n", "protected from the snooze of shop/alerts"},
		"--at 2099-01-01":            {"✓ route: everything → chat\n", "shop/alerts is not ready: spec.snoozes[0].until: is more than 30d ahead"},
	} {
		got := runOffline(newRoutesCommand(), "explain --config c.yaml --violation-routes shop.yaml namespace=shop workload=api policy=limits "+args)
		for _, want := range wanted {
			if !strings.Contains(got.Stdout, want) {
				t.Errorf("%s: no %q in %+v", args, want, got)
			}
		}
	}
}
