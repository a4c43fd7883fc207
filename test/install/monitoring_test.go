package install_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	Alert       string            `json:"alert,omitempty"`
	Record      string            `json:"record,omitempty"`
	Expr        string            `json:"expr"`
	For         string            `json:"for,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func alerts(t *testing.T) []rule {
	t.Helper()
	var file ruleFile
	must(t, yaml.UnmarshalStrict([]byte(read(t, chart(t, "files", "alerts.yaml"))), &file))
	return file.Groups[0].Rules
}

var (
	seriesName = regexp.MustCompile(`\b(?:` + prefix + `|process_)\w+`)
	// labelUse finds labels in matchers, in groupings, and in the templates of legends and alerts.
	labelUse = regexp.MustCompile(`(\w+)(?:=~?|!=|!~)"|\b(?:by|on) \(([^)]*)\)|\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
)

// checkNames fails for a metric that does not exist, and for a label that the query's metrics do not have.
func checkNames(t *testing.T, known map[string][]string, where, query string) {
	t.Helper()
	labels := []string{"cluster", "namespace", "job", "instance"} // from the scrape
	names := seriesName.FindAllString(query, -1)
	if len(names) == 0 {
		t.Errorf("%s: no metric in %s", where, query)
	}
	for _, name := range names {
		own, ok := known[name]
		if !ok {
			t.Errorf("%s: there is no metric %s", where, name)
		}
		labels = append(labels, own...)
	}
	for _, use := range labelUse.FindAllStringSubmatch(query, -1) {
		for label := range strings.SplitSeq(use[1]+use[2]+use[3], ", ") {
			if !slices.Contains(labels, label) {
				t.Errorf("%s: there is no label %s in %v", where, label, names)
			}
		}
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	proc.Output(t, tools.Path(t, tools.Promtool), "test", "rules", "testdata/alerts_test.yaml")
}

func TestEachAlertIsRealTestedAndExplained(t *testing.T) {
	known, cases := documented(t), read(t, "testdata/alerts_test.yaml")
	var names, explained []string
	for _, alert := range alerts(t) {
		names = append(names, alert.Alert)
		checkNames(t, known, alert.Alert, alert.Expr+alert.Annotations["description"])
		if !strings.Contains(cases, "alertname: "+alert.Alert+"\n") {
			t.Errorf("testdata/alerts_test.yaml lacks %s", alert.Alert)
		}
	}
	for _, heading := range regexp.MustCompile(`(?m)^### (ViolationExporter\w+)$`).FindAllStringSubmatch(read(t, tools.Root(t, "docs", "operations.md")), -1) {
		explained = append(explained, heading[1])
	}
	if diff := cmp.Diff(explained, names); diff != "" {
		t.Errorf("-docs/operations.md +alerts.yaml:\n%s", diff)
	}
}

func TestPrometheusRuleHoldsTheAlerts(t *testing.T) {
	var got struct{ Spec ruleFile }
	must(t, yaml.Unmarshal([]byte(helm(t, templateArgs(t, read(t, "testdata/every-value.yaml"), "--show-only", "templates/prometheusrule.yaml")...)), &got))
	want := slices.DeleteFunc(alerts(t), func(r rule) bool { return r.Alert == "ViolationExporterAbsent" })
	for _, alert := range want {
		alert.Labels["team"] = "platform"
	}
	if diff := cmp.Diff(want, got.Spec.Groups[0].Rules); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestDashboardQueriesAreReal(t *testing.T) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Name, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, chart(t, "files", "dashboard.json"))), &dashboard))
	known := documented(t)
	variables := []string{"$__rate_interval", "5m"}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			checkNames(t, known, variable.Name, variable.Query)
			variables = append(variables, `"$`+variable.Name+`"`, `".*"`)
		}
	}
	group := ruleGroup{Name: "dashboard"}
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 && panel.Type != "row" {
			t.Errorf("%s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			checkNames(t, known, panel.Title, target.Expr+" "+target.LegendFormat)
			expr := strings.NewReplacer(variables...).Replace(target.Expr)
			if strings.Contains(expr, "$") {
				t.Errorf("%s: unknown variable in %s", panel.Title, expr)
			}
			group.Rules = append(group.Rules, rule{Record: fmt.Sprint("query", len(group.Rules)), Expr: expr})
		}
	}
	// As rules, the queries go through Prometheus's own parser.
	rules, err := yaml.Marshal(ruleFile{Groups: []ruleGroup{group}})
	must(t, err)
	proc.Output(t, tools.Path(t, tools.Promtool), "check", "rules", proc.WriteFile(t, "rules.yaml", string(rules)))
}
