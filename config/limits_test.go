package config

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/routes"
)

func manyRoutes(n int) string {
	var b strings.Builder
	b.WriteString("cluster: c\n" + someReceivers + "route:\n  receiver: log\n  routes:\n")
	for i := range n - 1 {
		fmt.Fprintf(&b, "    - matchers: ['namespace=\"team-%d\"']\n", i)
	}
	return b.String()
}

func nested(levels int) string {
	return someReceivers + "route: " + strings.Repeat("{receiver: log, routes: [", levels) + strings.Repeat("]}", levels)
}

// bomb has ten times as many values at each level.
func bomb(leaf, open, end string, levels int) string {
	text := "x-0: &a0 " + leaf + "\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d %s%s%s\n", i, open, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10), end)
	}
	return text + someReceivers + fmt.Sprintf("route: *a%d\n", levels)
}

func padded(size int) string { return minimal + "#" + strings.Repeat("x", size-len(minimal)-1) }

func TestInputAtTheLimitsLoads(t *testing.T) {
	if got := len(parse(t, manyRoutes(20_000)).Tree.Root().Children); got != 19_999 {
		t.Errorf("got %d routes below the root", got)
	}
	parse(t, nested(32))
	parse(t, padded(4<<20))
}

func TestInputPastTheLimitsIsRefused(t *testing.T) {
	var labels []string
	for i := range 65 {
		labels = append(labels, fmt.Sprintf("l%d: v", i))
	}
	for name, c := range map[string]struct{ file, want string }{
		"routes":           {manyRoutes(20_001), "more than 20000 routes"},
		"routes by alias":  {bomb("{}", "{receiver: log, routes: [", "]}", 5), "more than 20000 routes"},
		"levels":           {nested(33), "more than 32 levels"},
		"bytes":            {padded(4<<20 + 1), "limit of 4 MiB"},
		"labels":           {child("labels: {" + strings.Join(labels, ", ") + "}"), "at most 64 labels"},
		"alias bomb":       {bomb("lol", "[", "]", 40), "with its aliases written out"},
		"merge bomb":       {bomb("{receiver: log}", "{<<: [", "]}", 40), "with its aliases written out"},
		"bomb of one text": {bomb(strings.Repeat("x", 1<<20), "[", "]", 2), "with its aliases written out"},
		"nesting":          {"route: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "nested more than 200 deep"},
		"endless nesting":  {"route: " + strings.Repeat("[", 1<<20), "exceeded max depth"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := problemsOf(t, c.file); len(got) != 1 || !strings.Contains(got[0].Message, c.want) {
				t.Errorf("got %.300q, want %s", got, c.want)
			}
		})
	}
}

func TestAFloodOfErrorsIsCutAndCounted(t *testing.T) {
	got := problemsOf(t, strings.ReplaceAll(manyRoutes(1001), "namespace=", "namespce="))
	if len(got) != 201 || got[200].Message != "and 800 more" {
		t.Errorf("got %d problems, ending in %q", len(got), got[len(got)-1])
	}
}

func TestLoadNamesAFileThatItCannotRead(t *testing.T) {
	dir := t.TempDir()
	huge := filepath.Join(dir, "huge.yaml")
	if err := os.WriteFile(huge, []byte(padded(4<<20+1)), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{huge: "limit of 4 MiB", dir: "is a directory", dir + "/missing": "no such file"} {
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

const noisy = `cluster: c
x-bot: &bot {token: t, group_wait: 1s}
time_intervals: [{name: t, time_intervals: [{weekdays: ['monday:friday'], times: [{start_time: '09:00', end_time: '17:00'}], location: UTC}]}]
mutes: [{matchers: ['namespace="a"'], comment: c, expires: 2999-01-01, receivers: [chat]}]
limits: {state_bytes: 1Mi, violations: 10}
route:
  receiver: chat
  labels: {a: b, team: {key: team, allow: '.+', fallback: none}}
  routes:
    - {matchers: 'stuck="true"', receiver: hook, for: 1m, min_count: 2, repeat_interval: 1d, mute_time_intervals: [t]}
receivers:
  - name: chat
    slack: {<<: *bot, title: '{{ .Policy }}', channel_from: {allow: 'team-.*', fallback: all}}
  - name: hook
    previous_names: [old]
    redact: {key_file: k, patterns: [a]}
    webhook: {url: 'http://a', headers: {A: b}, tls_config: {min_version: TLS13}}
`

// checkAnyInput demands either a config that can route, or errors with a place.
func checkAnyInput(t *testing.T, data []byte) {
	cfg, err := Parse("config.yaml", data)
	if err == nil {
		for _, stop := range cfg.Tree.Match(new(routes.Subject)) {
			if !stop.Drop && !slices.ContainsFunc(cfg.Receivers, func(r Receiver) bool { return r.Name == stop.Receiver && r.Settings != nil }) {
				t.Fatalf("%s goes to %q, which is no receiver, in:\n%s", stop.ID, stop.Receiver, data)
			}
		}
		return
	}
	invalid, ok := errors.AsType[*InvalidError](err)
	if !ok || len(invalid.Problems) == 0 {
		t.Fatalf("got %v, which has no place, for:\n%s", err, data)
	}
	for _, p := range invalid.Problems {
		if p.Message == "" || strings.ContainsAny(p.Message, "\n\x1b") || (p.Line == 0) != (p.Column == 0) {
			t.Fatalf("got %#v for:\n%s", p, data)
		}
	}
}

func TestRandomEditsLoadOrFailCleanly(t *testing.T) {
	parse(t, noisy)
	words := regexp.MustCompile(`'[^']*'|[\w.-]+|\[[^][]*\]|\{[^{}]*\}`)
	stand := []string{"", "null", "[]", "{}", "[[]]", "[{}]", "[null]", "{a: }", "''", "*bot", "-1", "true", "name", "drop", "<<", "!!binary a", "\t"}
	for seed := range uint64(600) {
		r, text := rand.New(rand.NewPCG(seed, 0)), noisy
		for range 1 + r.IntN(2) {
			from := r.IntN(len(text))
			if at := words.FindStringIndex(text[from:]); at != nil {
				text = text[:from+at[0]] + stand[r.IntN(len(stand))] + text[from+at[1]:]
			}
		}
		checkAnyInput(t, []byte(text))
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{minimal, noisy, read(f, example), nested(3), `{"route": {"drop": true}, "receivers": [{"name": "\/", "stdout": null}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(checkAnyInput)
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{500, 5000, 20_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			text := manyRoutes(n)
			b.ReportAllocs()
			for b.Loop() {
				parse(b, text)
			}
		})
	}
}
