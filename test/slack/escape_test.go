package slack_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// The templates put values in running text, in code, and in both halves of a link.
const (
	titleTemplate = "{{.Workload}} `{{.Policy}}` <https://ops.example.com/{{.Namespace}}|{{.Rule}}>"
	textTemplate  = "{{range .Messages}}{{.}}\n{{end}}```{{join \", \" .Users}}```"
	runbookBase   = "https://wiki.example.com/"
)

var pieces = []string{
	"<!channel>", "<@U123>", "<#C123>", "<https://tenant.example|Runbook>", "@here", "&", "&amp;", "&lt;", "<", ">", "|",
	"*", "_", "~", "`", "```", " :fire: ", "\n", "\r\n", "\n> ", "\x00", "\x1b[2J", "\u202e", "\xff", "\xe6\xa4", "%", "%0",
	"検証", "🔥", " ", "a", "{{.Cluster}}", `\`, `"`,
}

// hostile returns violations with a and b in every field that a tenant or an
// engine can write.
func hostile(a, b string, size int, spread bool) []notification {
	all := make([]notification, size)
	for i := range all {
		id := string(rune('A' + i))
		n := stuck(finding(a, id+b))
		n.Stuck, n.Blocked = i%3 == 0, i%3 < 2
		n.Workload.Kind, n.Policy, n.PolicyKind, n.Rule = a, b, b, a
		if spread {
			n.Namespace, n.Policy = id+a, id+b
		}
		n.Cluster, n.Engine, n.Action, n.Severity = b, a, violation.Action(b), violation.Severity(a)
		n.Messages, n.Users = []string{a, b, a + b, b + a}, []string{b, a, a, b}
		n.Objects, n.ObjectCount = []violation.Ref{{Kind: b, Name: a}}, 1000000
		n.Runbook = runbookBase + a
		all[i] = sealed(n)
	}
	return all
}

var (
	ourLinks = regexp.MustCompile(`<https://(wiki|ops)\.example\.com/[^<>|\s]*\|[^<>\n]*>`)
	codeSpan = regexp.MustCompile("(?s)```[^`]*```|`[^`\n]*`")
	ourMarks = regexp.MustCompile(`(?m)^(:[a-z_]+: \*[A-Z][a-z ]+:\*|\*By (policy|namespace|workload)\*$)`)
	// anyMark is what could still format: an underscore or a colon only at a word's edge.
	anyMark = regexp.MustCompile("(?m)[<>*~`]|\\b_|_\\b|^&gt;|\\B:[a-z_]+:")
)

// staysText plays whole lives of hostile violations. The fake fails the test for
// whatever passes Slack's limits; this checks that nothing became markup.
func staysText(r *rig, a, b string, size int, spread bool) {
	r.Helper()
	clear(r.heard)
	clear(r.receipt)
	r.log.Reset()
	r.pass(2 * time.Hour)
	all := hostile(a, b, size, spread)
	for _, batch := range [][]notification{all, each(each(all, stuck), changed), each(all[1:], because(violation.Exempted))} {
		r.deliver(batch...)
		for _, m := range r.fake.Messages(team) {
			rest := ourMarks.ReplaceAllString(codeSpan.ReplaceAllStringFunc(ourLinks.ReplaceAllString(m.Markup, " "), func(code string) string {
				if strings.ContainsAny(code, "<>") {
					return code
				}
				return " "
			}), " ")
			if mark := anyMark.FindString(rest); mark != "" {
				r.Fatalf("a=%q b=%q: %q is markup in:\n%s", a, b, mark, rest)
			}
			if len(m.Mentions) > 0 || slices.ContainsFunc(m.Links, func(link string) bool { return !ourLinks.MatchString("<" + link + "|>") }) {
				r.Fatalf("a=%q b=%q: mentions %q and links %q", a, b, m.Mentions, m.Links)
			}
			if strings.ContainsFunc(m.Shown+m.Text, func(c rune) bool { return c != '\n' && unicode.In(c, unicode.Cc, unicode.Bidi_Control) }) {
				r.Fatalf("a=%q b=%q: a control character in %q", a, b, m.Shown)
			}
		}
	}
	for _, m := range r.fake.Messages(team) {
		r.fake.Delete(team, m.TS)
	}
	if r.log.Len() > 0 {
		r.Fatalf("a=%q b=%q: %s", a, b, &r.log)
	}
}

func escapeRigs(tb testing.TB) []*rig {
	return []*rig{newRig(tb), newRig(tb, viaWebhook), newRig(tb, templates(titleTemplate, textTemplate)), newRig(tb, viaWebhook, budget(0))}
}

func TestTenantsTextStaysText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var s string
		for range random.IntN(5) {
			s += pieces[random.IntN(len(pieces))]
		}
		return strings.Repeat(s, []int{1, 1, 1, 10, 60}[random.IntN(5)])
	}
	rigs := escapeRigs(t)
	for i := range 120 {
		staysText(rigs[i%len(rigs)], text(), text(), []int{1, 1, 3, 8}[random.IntN(4)], random.IntN(4) == 0)
	}
}

func TestLargestMessagesFit(t *testing.T) {
	for _, r := range escapeRigs(t) {
		for _, s := range []string{strings.Repeat("a", 100), strings.Repeat("a", 253), strings.Repeat("&", 700)} {
			staysText(r, s, s+"b", 8, false)
		}
	}
	r := newRig(t, viaWebhook)
	staysText(r, strings.Repeat("a", 120), strings.Repeat("&", 100), 60, true)
}

func FuzzTextStaysText(f *testing.F) {
	for i := 0; i+1 < len(pieces); i += 2 {
		f.Add(pieces[i], pieces[i+1], uint8(200+i), uint8(205+i), uint8(i/2))
	}
	f.Add(strings.Repeat("_a", 60), "a", uint8(0), uint8(0), uint8(0))
	rigs := escapeRigs(f)
	f.Fuzz(func(t *testing.T, a, b string, times, size, way uint8) {
		// Most runs are small, and so quick. A message has at most 4 KiB.
		grow := func(s string) string {
			s = strings.Repeat(s[:min(len(s), 4096)], max(1, (int(times)-224)*8))
			return s[:min(len(s), 4096)]
		}
		r := rigs[int(way)%len(rigs)]
		r.TB = t
		staysText(r, grow(a), grow(b), max(1, int(size)-229), way > 127)
	})
}

func TestTemplates(t *testing.T) {
	n := checkout()
	n.Messages = []string{"<!here> *a* & `b`", "more"}
	n.Users = []string{"> c_d :fire:"}
	n.Labels = map[string]string{"team": "pay ments|x", "owner": "!channel"}
	for source, want := range map[string]string{
		"*{{.Workload}}* {{.Severity | toUpper}}":                                    "*Deployment/checkout* CRITICAL",
		"{{index .Messages 0}}":                                                      "&lt;!here&gt; ∗a∗ &amp; ˋbˋ",
		"{{index .Users 0}}":                                                         "＞ c_d ꞉fire:",
		"`{{index .Messages 0}}`":                                                    "`&lt;!here&gt; *a* &amp; ˋbˋ`",
		`{{printf "<%s>" .Labels.owner}}`:                                            "&lt;!channel&gt;",
		"<{{.Labels.owner}}>":                                                        "<https://invalid.invalid/!channel>",
		"<{{.Runbook}}|Read on>":                                                     "<https://wiki.example.com/trusted-registry|Read on>",
		"<https://ops.example.com/{{.Labels.team}}|{{.Labels.team}}>":                "<https://ops.example.com/pay%20ments%7Cx|pay ments|x>",
		"{{if .Stuck}}<!subteam^S123>{{else if .Blocked}}b{{end}} look":              "<!subteam^S123> look",
		`{{if eq (index .Messages 0) "<!here> *a* & ` + "`b`" + `"}}raw{{end}}`:      "raw",
		`{{define "x"}}[{{.}}]{{end}}{{$m := .Messages}}{{template "x" index $m 0}}`: "[&lt;!here&gt; ∗a∗ &amp; ˋbˋ]",
		`{{range $i, $m := .Messages}}{{if $i}}{{break}}{{end}}{{$i}}{{end}}!`:       "0!",
		`{ {{- if .Stuck}}a{{end}}} { {{- /* c */ -}} {`:                             "{a} {{",
		`{{.Labels.missing | default "nobody"}}`:                                     "nobody",
	} {
		r := newRig(t, templates(source, source))
		r.deliver(n)
		r.has(r.visible(1)[0].Markup, "*Rollout stuck:* "+want+"\n", "\n"+want+"\n```kubectl")
	}
}

func TestFailedTemplateLosesNoMessage(t *testing.T) {
	r := newRig(t, templates("{{if .Stuck}}stuck{{end}}", "by {{index .Users 0}}"))
	r.deliver(finding("payments", "api"))
	r.has(r.visible(1)[0].Shown, "`Deployment/api` breaks policy", "Why: container <web>")
	r.has(r.log.String(), "template failed", "text:1")
}

func TestTextTemplateKeepsMessagesOutOfDigests(t *testing.T) {
	r := newRig(t, templates("", "Ask the platform team."))
	r.deliver(findings(100, 1)...)
	r.lacks(r.visible(1)[0].Shown, "sets no memory limit")
}

func TestRunbookMustBeOnTheWeb(t *testing.T) {
	for runbook, want := range map[string][]string{
		"HTTPS://wiki.example.com/a b?c=1&d=2": {"HTTPS://wiki.example.com/a%20b?c=1&d=2"},
		"javascript:alert(1)":                  nil,
		"!channel":                             nil,
	} {
		r := newRig(t)
		n := checkout()
		n.Runbook = runbook
		r.deliver(n)
		if m := r.visible(1)[0]; !slices.Equal(m.Links, want) || len(m.Mentions) > 0 {
			t.Errorf("%q gave links %q and mentions %q", runbook, m.Links, m.Mentions)
		}
	}
}
