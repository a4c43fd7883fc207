package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

func TestDryRunWritesNothingAnywhere(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	all, proxy, state := startEverySink(t), s.Proxy(t), t.TempDir()
	// A real run would report this fallback in an Event.
	config := strings.Replace(all.config(""), "channel: '#all'", "channel_from: {allow: 'team-.*', fallback: '#all'}", 1)
	var want []string
	for _, sink := range sinkNames {
		want = append(want, sink+" new shop/api")
	}

	records := s.listen(config, "--kubeconfig", proxy.Kubeconfig, "--dry-run", "--output", "json", "--state-namespace", "shop")
	records.hears(want...)
	records.AwaitLog(t, "would create an Event")
	records.Stop(t)

	text := s.run(config, "--kubeconfig", proxy.Kubeconfig, "--dry-run", "--state", state+"/new")
	text.Await(t, func() error {
		if lines := strings.Count(text.Stdout(), "Deployment/api"); lines != len(sinkNames) {
			return fmt.Errorf("%d lines", lines)
		}
		return nil
	})
	text.Stop(t)
	contains(t, "the output", text.Stdout(), "slack (#all)", "kafka ("+all.topic+")", "deny, blocked", "trusted-registry")

	for sink, got := range all.got(text) {
		if sink != "stdout" && got != "" {
			t.Errorf("%s got %s", sink, got)
		}
	}
	if calls, writes := all.slack.Calls(), proxy.Count(kube.Request.Writes); len(calls) > 0 || writes > 0 || len(proxy.Requests()) == 0 {
		t.Errorf("calls to Slack: %v; writes to the API server: %d of %d requests", calls, writes, len(proxy.Requests()))
	}
	if files, err := os.ReadDir(state); err != nil || len(files) > 0 {
		t.Errorf("the state's folder has %v, %v", files, err)
	}
}

func TestDryRunBesideARealRunDisturbsNothing(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	state := t.TempDir()
	live := s.listen(routeTo("a"), "--state", state)
	live.hears("a new shop/api")
	// It needs neither the state's lock nor the secret files, and tells everything afresh.
	dry := s.listen(preamble+`route: {receiver: a}
receivers: [{name: a, slack: {token_file: /nonexistent/token, channel: '#shop', group_wait: 0, api_url: '`+slackfake.New(t, slackfake.Options{}).APIURL()+`'}, redact: {key_file: /nonexistent/key}}]`,
		"--state", state, "--dry-run", "-o", "json")
	lacks(t, "the rehearsal", dry.hears("a new shop/api")[0].Messages[0], "nginx")
	s.refuse("shop", "web")
	dry.hears("a new shop/web")
	live.hears("a new shop/web")
}
