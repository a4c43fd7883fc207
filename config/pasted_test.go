package config

import "testing"

func TestPastedConfigsAreToldWhatToWrite(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{child("matchers: [»{name: policy, value: limits}]"), `write 'policy="limits"'`},
		{child("matchers: [»{name: policy, value: 'a|b', regex: true}]"), `write 'policy=~"a|b"'`},
		{child("matchers: [»{name: policy, value: \"it's\", matchType: '!='}]"), `write 'policy!="it''s"'`},
		{child("matchers: [»{name: policy, value: a, isRegex: true, isEqual: false}]"), `write 'policy!~"a"'`},
		{child("matchers: [»{key: namespace, operator: NotIn, values: [a.b, c]}]"), `write 'namespace!~"a\\.b|c"'`},
		{child("matchers: [»{key: rule, operator: Exists}]"), `write 'rule!=""'`},
		{child("»matchers: {stuck: true, namespace: shop}"), `write ['stuck="true"', 'namespace="shop"']`},
		{child(`matchers: [»{stuck="true"}]`), "needs quotes"},
		{child("»match_re: {namespace: a}"), `['namespace=~"shop-.*"']`},
		{child("»group_wait: 30s"), "set group_wait in a slack or msteams receiver"},
		{someRoute + "receivers: [»{name: log}]", "write drop: true"},
		{sink("»msteamsv2_configs: [{webhook_url: a}]"), `did you mean "msteams"?`},
		{sink("»pagerduty_configs: [{routing_key: a}]"), "through Alertmanager"},
		{minimal + "»inhibit_rules: []", "Alertmanager's own config"},
		{"»```yaml\n" + minimal + "```\n", "Markdown code fence"},
		{"Save this as your config:\n\n  »~~~\n" + minimal, "Markdown code fence"},
		{minimal + "»```\n", "Markdown code fence"},
	} {
		t.Run(c.want, func(t *testing.T) {
			text, places := unmark(c.file)
			expect(t, problemsOf(t, text), places, c.want)
		})
	}
}

func TestFenceInATemplateIsText(t *testing.T) {
	parse(t, "cluster: c\n"+someRoute+"receivers:\n- name: log\n  slack:\n    token: t\n    channel: a\n    text: |\n      ```\n\n      {{.Policy}}\n      ```\n")
}

func TestLastRouteSplitInTwo(t *testing.T) {
	const start = "cluster: c\nreceivers: [{name: log, stdout: {}}, {name: a, stdout: {}}]\nroute:\n  receiver: log\n  routes:\n"
	text, places := unmark(start + "  - matchers: [stuck=true]\n  - »receiver: a\n")
	expect(t, parse(t, text).Warnings, places, "the matchers on line 6 do not match")
	if got := parse(t, start+"  - {matchers: [stuck=true], receiver: log}\n  - receiver: a\n").Warnings; len(got) > 0 {
		t.Errorf("a catch-all after a whole route: %v", got)
	}
}
