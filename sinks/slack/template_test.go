package slack

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
)

var templateParts = []string{
	"a", " ", "\n", "{ ", "}", "`", "```", "<", "|", ">", "*", "<https://example.com/", "{{- /* c */ -}}",
	"{{.Namespace}}", "{{- .Workload -}}", "{{.Rule}}", "{{$x := .Policy}}{{$x}}", "{{.Messages}}", "{{.FirstSeen}}",
	"{{range .Messages}}{{.}}{{else}}b{{end}}", "{{- if .Stuck}}{{.Policy}}{{else if .Blocked}}c{{end}}",
	"{{with .Users}}{{join `,` .}}{{end}}", `{{block "b" .Policy}}{{.}}{{end}}`, `{{printf "%s\x00" .Policy}}`,
}

// longLoop would spend a fuzz run on counting.
var longLoop = regexp.MustCompile(`[\d_]{3}|0[xX]|\d\.?[eE]|'|%.*\*`)

// checkTemplate holds that fencing values refuses no valid template, and that
// whatever its source, the output fits and has none of a value's own markup.
func checkTemplate(t *testing.T, source string, size, limit int) {
	t.Helper()
	parsed, err := parseTemplate("text", source)
	if _, plain := tmpl.Parse("text", source, tmpl.Sample()); err != nil && plain == nil && !strings.Contains(source, fence) {
		t.Fatalf("%q: %v", source, err)
	}
	if parsed == nil {
		return
	}
	n := tmpl.Sample()
	value := strings.Repeat("<!tenant> 検&\x00`", size)
	n.Namespace, n.Workload.Name, n.Policy, n.Rule, n.Messages, n.Users = value, value, value, "", []string{value, value}, []string{"!tenant"}
	out, err := parsed.execute(&n, limit)
	if err != nil {
		return
	}
	leaked := strings.Contains(out, "<!tenant") && !strings.Contains(source, "!")
	if leaked || len(out) > limit || !utf8.ValidString(out) || strings.Contains(out, fence) {
		t.Fatalf("%q within %d bytes gave %d: %q", source, limit, len(out), out)
	}
}

func TestRandomTemplates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		var source string
		for range 1 + random.IntN(8) {
			source += templateParts[random.IntN(len(templateParts))]
		}
		checkTemplate(t, source, []int{1, 1, 20, 250}[random.IntN(4)], 120+random.IntN(2880))
	}
}

func FuzzTemplate(f *testing.F) {
	for _, part := range templateParts {
		f.Add(part+"{{.Policy}}", uint8(1), uint8(0))
	}
	f.Fuzz(func(t *testing.T, source string, size, limit uint8) {
		if !longLoop.MatchString(source) {
			checkTemplate(t, source, int(size), 120+int(limit)*11)
		}
	})
}
