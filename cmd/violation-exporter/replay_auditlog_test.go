package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// cutOffConstraint counts three findings at 12:01, and lists one.
const cutOffConstraint = `apiVersion: constraints.gatekeeper.sh/v1beta1
kind: OwnerLabel
metadata: {name: owner, creationTimestamp: "2026-03-04T11:00:00Z"}
status:
  auditTimestamp: "2026-03-04T12:01:00Z"
  totalViolations: 3
  violations: [{group: "", kind: Service, namespace: shop, name: a, message: no owner}]
`

// auditLogAt returns the log of an audit that found some Services, in a minute after noon.
func auditLogAt(minute int, services ...string) string {
	var log strings.Builder
	line := func(event, fields string) {
		fmt.Fprintf(&log, `{"ts":%d.5,"msg":"no owner","process":"audit","audit_id":"2026-03-04T12:%02d:00Z","event_type":%q,`+
			`"constraint_kind":"OwnerLabel","constraint_name":"owner","constraint_action":"deny"%s}`+"\n", 1772625600+60*minute, minute, event, fields)
	}
	line("audit_started", "")
	for _, name := range services {
		line("violation_audited", fmt.Sprintf(`,"resource_kind":"Service","resource_namespace":"shop","resource_name":%q`, name))
	}
	line("constraint_audited", fmt.Sprintf(`,"constraint_violations":"%d"`, len(services)))
	line("audit_finished", "")
	return log.String()
}

func TestReplayOfAnAuditLog(t *testing.T) {
	const constraint = "constraint.yaml"
	inFolder(t, map[string]string{
		constraint: cutOffConstraint,
		"off.yaml": "cluster: eu\nroute: {receiver: log}\nreceivers: [{name: log, stdout: {}}]\nsources: {gatekeeper: {audit_log: false}}",
	})
	whole := auditLogAt(1, "a", "b", "c")
	lines := strings.SplitAfter(whole, "\n")
	powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(whole, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ log, args, told, warning string }{
		"whole":                  {whole, constraint, "a b c", ""},
		"after plain text":       {"I0304 starting\n" + whole, constraint, "a b c", ""},
		"as PowerShell saves it": {powerShell, constraint, "a b c", ""},
		"with history":           {auditLogAt(0, "a", "gone") + whole, constraint, "a b c", ""},
		"saved before the rest":  {auditLogAt(0, "a", "b", "c"), constraint, "a b c", ""},
		"saved during an audit":  {whole + strings.SplitAfter(auditLogAt(2, "a"), "\n")[0], constraint, "a b c", ""},
		"alone":                  {whole, "", "a b c", "no Pod, controller or Namespace"},
		"only its tail":          {strings.Join(lines[3:], ""), constraint, "a c", "--tail=-1"},
		"with a line cut":        {strings.Replace(whole, `"b"}`, `"b`, 1), constraint, "a c", "log=stdin:3"},
		"turned off":             {whole, "--config off.yaml " + constraint, "a", "sources.gatekeeper.audit_log"},
		"quoted in an object":    {"apiVersion: v1\nkind: ConfigMap\ndata:\n  log: |\n    " + lines[2], constraint, "a", "OwnerLabel owner has 3 findings, 1 known."},
	} {
		t.Run(name, func(t *testing.T) {
			records, log := replayRecords(t, c.log, c.args+" -")
			var told []string
			for _, n := range records {
				told = append(told, n.Workload.Name)
			}
			if diff := gocmp.Diff(strings.Fields(c.told), slices.Sorted(slices.Values(told))); diff != "" {
				t.Error(diff)
			}
			if !strings.Contains(log, c.warning) || strings.Contains(log, "an audit is not whole") == (c.told == "a b c") {
				t.Errorf("it logged %q, want %q", log, c.warning)
			}
		})
	}
}

func TestReplayOfTheRecordedAuditLog(t *testing.T) {
	const name = "gatekeeper-audit-log"
	objects := recordingsFolder + name + "/cluster.jsonl"
	log := mustReadText(t, recordingsFolder+name+"/audit.log")
	head := regexp.MustCompile(`(?m)^(\[\S+\] )(\S+ )`)
	for flags, kept := range map[string]string{"none": "", "--prefix": "$1", "--timestamps": "$2", "both": "$1$2"} {
		t.Run(flags, func(t *testing.T) { replayGives(t, name, true, head.ReplaceAllString(log, kept), objects+" -") })
	}

	_, warnings := replayRecords(t, "", objects)
	if want := "MemoryLimit memory-limit has 28 findings"; !strings.Contains(warnings, want) {
		t.Errorf("without the log it says %q, want %q", warnings, want)
	}
}
