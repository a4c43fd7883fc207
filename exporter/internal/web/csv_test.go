package web

import (
	"encoding/csv"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

func TestCSV(t *testing.T) {
	w := get(New(smallCluster(), nil), "/api/v1/violations.csv?workload_kind=Deployment&sort=count&limit=1&offset=1")
	const tail = ",route.routes[1],false,,payments,prod,money\r\n"
	want := "\ufeffcluster,namespace,workload,workload_kind,engine,policy,policy_kind,rule,action,blocked,stuck,severity,status,reason," +
		"count,first_seen,last_seen,resolved_at,fingerprint,message," +
		"routes,enforced,workload_group,namespace.labels.Team,namespace.labels.env,route.labels.pager\r\n" +
		"prod-eu,payments,checkout,Deployment,gatekeeper,trusted-registry,Constraint,,deny,true,true,critical,firing,," +
		"14,2026-01-02T09:00:00Z,2026-01-02T11:58:00Z,," + checkout().Fingerprint + ",container <web> pulls from an Untrusted registry" + tail +
		"prod-eu,payments,api,Deployment,gatekeeper,memory-limit,Constraint,,warn,true,false,critical,resolved,fixed," +
		"1,2026-01-02T09:00:00Z,2026-01-02T11:00:00Z,2026-01-02T11:50:00Z," + smallCluster().rows[3].Fingerprint + ",container <web> has no memory limit" + tail
	if diff := cmp.Diff(want, w.Body.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if h := w.Header(); h.Get("Content-Type") != "text/csv; charset=utf-8" || !strings.HasPrefix(h.Get("Content-Disposition"), "attachment") {
		t.Errorf("headers: %v", h)
	}
}

func TestCellsStayText(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1":            "'=1+1",
		"+1":              "'+1",
		"-1":              "'-1",
		"@SUM(A1)":        "'@SUM(A1)",
		"＝1+1":            "'＝1+1",
		"\t=1+1":          "' =1+1",
		`"=1+1"`:          `'"=1+1"`,
		"a;=1+1":          "a;'=1+1",
		"a\r\n=1+1":       "a  =1+1",
		"a\x1b[2J\xff":    "a [2J\ufffd",
		`a,=1+1 "quoted"`: `a,=1+1 "quoted"`,
		"team=a; 日本語 - b": "team=a; 日本語 - b",
	} {
		if got := messageCell(t, text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}

func TestNoCellIsAFormula(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	alphabet := []rune("=+-@;,\"' \t\r\n\x00\u00a0\u2028a1日")
	for range 1000 {
		text := make([]rune, random.IntN(8))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		messageCell(t, string(text))
	}
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"", "=1+1", `a";"=1`, "\r\n@a", "\xff;-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { messageCell(t, text) })
}

var formula = regexp.MustCompile(`^[\s"]*[=+\-@]`)

// messageCell downloads a violation that has text in every free field, checks
// that no cell is a formula whether commas or semicolons separate them, and returns the message.
func messageCell(t *testing.T, text string) string {
	t.Helper()
	source := sourceOf(row(text, text, text, text, func(r *status.Row) {
		r.Engine, r.PolicyKind, r.Rule, r.Message = text, text, text, text
		r.Routing = &status.Routing{NamespaceLabels: map[string]string{text: text}}
	}))
	source.overview.Cluster = text
	body := strings.TrimPrefix(get(New(source, nil), "/api/v1/violations.csv").Body.String(), byteOrderMark)
	records, err := csv.NewReader(strings.NewReader(body)).ReadAll()
	if err != nil || len(records) != 2 || strings.Count(body, "\n") != 2 {
		t.Fatalf("%q gives %q: %v", text, body, err)
	}
	bySemicolon := strings.FieldsFunc(body, func(r rune) bool { return strings.ContainsRune(";\t\r\n", r) })
	for _, cell := range append(bySemicolon, records[1]...) {
		if formula.MatchString(cell) {
			t.Fatalf("%q gives the formula %q", text, cell)
		}
	}
	return records[1][slices.Index(records[0], "message")]
}
