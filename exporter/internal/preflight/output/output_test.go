package output

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/internal/preflight"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

var web = violation.Ref{Group: "apps", Kind: "Deployment", Name: "web"}

var findings = []preflight.Finding{
	{
		Verdict: preflight.Denied, Cause: preflight.Policy, File: "./my app/a,b.yaml", Line: 7, Request: "Pod", Fingerprint: "f1",
		Identity: violation.Identity{Namespace: "shop", Workload: web, Engine: "kyverno", Policy: "images", Rule: "pinned"},
		Message:  "100% [a](b) {0}\n::error::forged",
	},
	{
		Verdict: preflight.Warned, Cause: preflight.Admission, File: preflight.Stdin, Line: 40, Template: "shop/templates/web.yaml",
		Request: "Deployment", Identity: violation.Identity{Namespace: "shop", Workload: web}, Message: "old",
	},
	{Verdict: preflight.Unknown, Cause: preflight.ServerFailed, Message: "no answer"},
}

func printed(t *testing.T, format string, findings ...preflight.Finding) string {
	t.Helper()
	printer, err := For(format)
	if err != nil {
		t.Fatal(err)
	}
	report := &preflight.Report{Objects: 2, Findings: findings}
	var out bytes.Buffer
	if err := printer.Print(&out, Result{Report: report, ExitCode: report.ExitCode(false), Version: "1.0"}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

const (
	firstRefusal = "The API server stops at the first admission step that refuses, so a fix can reveal another denial.\n"
	counts       = "Checked 2 objects: 1 denial, 1 warning, could not tell in 1 case. Nothing was changed.\n"
)

func TestText(t *testing.T) {
	want := `./my app/a,b.yaml:7: Deployment/web in shop: its Pod: denied by kyverno images/pinned
  | 100% [a](b) {0}
  | ::error::forged
stdin:40 (shop/templates/web.yaml): Deployment/web in shop: warned by admission
  | old
could not tell (server)
  | no answer

Note: ` + firstRefusal + counts
	if diff := cmp.Diff(want, printed(t, "text", findings...)); diff != "" {
		t.Error(diff)
	}
}

func TestGitHub(t *testing.T) {
	want := "::error file=my app/a%2Cb.yaml,line=7,title=Deployment/web in shop%3A its Pod%3A denied by kyverno images/pinned::" +
		"./my app/a,b.yaml:7: Deployment/web in shop: its Pod: denied by kyverno images/pinned%0A100%25 [a](b) {0}%0A::error::forged\n" +
		"::warning file=shop/templates/web.yaml,title=Deployment/web in shop%3A warned by admission::" +
		"stdin:40 (shop/templates/web.yaml): Deployment/web in shop: warned by admission%0Aold\n" +
		"::error title=could not tell (server)::could not tell (server)%0Ano answer\n" +
		"::notice::" + firstRefusal + counts
	if diff := cmp.Diff(want, printed(t, "GitHub", findings...)); diff != "" {
		t.Error(diff)
	}
}

func expectJSON(t *testing.T, got, want string) {
	t.Helper()
	var values [2]any
	for i, text := range []string{want, got} {
		if err := json.Unmarshal([]byte(text), &values[i]); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(values[0], values[1]); diff != "" {
		t.Error(diff)
	}
}

func TestJSON(t *testing.T) {
	expectJSON(t, printed(t, "json"), `{"exit_code": 0, "objects": 2, "findings": [], "notes": []}`)
	expectJSON(t, printed(t, "json", findings[1]), `{"exit_code": 0, "objects": 2, "notes": [], "findings": [{
		"verdict": "warned", "cause": "admission", "file": "stdin", "line": 40, "template": "shop/templates/web.yaml",
		"namespace": "shop", "workload": {"group": "apps", "kind": "Deployment", "name": "web"},
		"engine": "", "policy_kind": "", "policy": "", "rule": "", "fingerprint": "", "request": "Deployment", "message": "old"}]}`)
}

func TestSARIF(t *testing.T) {
	expectJSON(t, printed(t, "sarif", findings[0], findings[2]), `{
	"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [{
		"tool": {"driver": {"name": "violation-exporter", "version": "1.0", "rules": [
			{"id": "kyverno/images/pinned", "shortDescription": {"text": "kyverno images/pinned"}},
			{"id": "could-not-tell/server", "shortDescription": {"text": "could not tell: server"}}]}},
		"invocations": [{"executionSuccessful": false, "exitCode": 1,
			"toolExecutionNotifications": [{"level": "note", "message": {"text": "`+strings.TrimSpace(firstRefusal)+`"}}]}],
		"results": [
			{"ruleId": "kyverno/images/pinned", "level": "error", "partialFingerprints": {"violation/v1": "f1"},
			 "message": {"text": "Deployment/web in shop: its Pod: denied by kyverno images/pinned\n100% \\[a\\](b) {{0}}\n::error::forged"},
			 "locations": [{"physicalLocation": {"artifactLocation": {"uri": "my%20app/a,b.yaml"}, "region": {"startLine": 7}}}]},
			{"ruleId": "could-not-tell/server", "level": "error", "message": {"text": "could not tell (server)\nno answer"},
			 "locations": [{"physicalLocation": {"artifactLocation": {"uri": "cluster"}, "region": {"startLine": 1}}}]}]}]}`)
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = "\x1b]0;owned\a\u009b2J\u202e\r\b\x7f\n::forged"
	f := findings[0]
	f.File, f.Template, f.Workload.Name, f.Policy, f.Message = hostile, hostile, hostile, hostile, hostile
	for _, format := range []string{"text", "json", "sarif", "github"} {
		for line := range strings.SplitSeq(printed(t, format, f), "\n") {
			if strings.HasPrefix(strings.TrimSpace(line), "::forged") || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Errorf("%s: %q", format, line)
			}
		}
	}
}
