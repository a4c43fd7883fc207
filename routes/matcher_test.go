package routes

import (
	"slices"
	"strings"
	"testing"
)

func TestEachNameSeesItsOwnValue(t *testing.T) {
	s := &Subject{
		Cluster: "c", User: "u",
		NamespaceLabels: map[string]string{"example.com/Key": "nl"}, NamespaceAnnotations: map[string]string{"example.com/Key": "na"},
		WorkloadLabels: map[string]string{"example.com/Key": "wl"},
		PolicyLabels:   map[string]string{"example.com/Key": "pl"}, PolicyAnnotations: map[string]string{"example.com/Key": "pa"},
	}
	s.Namespace, s.Workload.Name, s.Workload.Kind = "n", "w", "Wk"
	s.Engine, s.Policy, s.PolicyKind, s.Rule = "e", "p", "Pk", "r"
	s.Action, s.Blocked, s.Severity = "warn", true, "info"
	s.Workload.Group, s.Enforced = "g", true
	for pair := range strings.FieldsSeq(`cluster=c namespace=n workload=w workload_kind=Wk engine=e policy=p policy_kind=Pk rule=r
		action=warn blocked=true stuck=false severity=info user=u workload_group=g enforced=true
		namespace.labels.example.com/Key=nl namespace.annotations.example.com/Key=na workload.labels.example.com/Key=wl
		policy.labels.example.com/Key=pl policy.annotations.example.com/Key=pa`) {
		if refusing(when(t, pair), s) != nil || refusing(when(t, pair), subject(t, pair)) != nil {
			t.Errorf("%s does not match", pair)
		}
		if refusing(when(t, pair+"x"), s) == nil {
			t.Errorf("%sx matches", pair)
		}
	}
}

func TestMatcherSyntax(t *testing.T) {
	for text, want := range map[string]bool{
		`namespace=team-1`:                        true,
		` namespace = "team-1" `:                  true,
		`{namespace="team-1", policy!="other"}`:   true,
		`namespace="team-1",policy="other"`:       false,
		`namespace=~"team"`:                       false,
		`namespace=~"x|eam-1"`:                    false,
		`namespace=~"team-\d+"`:                   true,
		`namespace=~"team-\\d+"`:                  true,
		`namespace!~"(?i)TEAM.*"`:                 false,
		`namespace.labels.missing=""`:             true,
		`namespace.labels.missing!=""`:            false,
		`"namespace.labels.a.io/b"="日本語"`:         true,
		`namespace.labels.a.io/B="日本語"`:           false,
		`user="system:serviceaccount:ci:\"bot\""`: true,
	} {
		s := subject(t, `namespace=team-1 policy=p namespace.labels.a.io/b=日本語 user=system:serviceaccount:ci:"bot"`)
		if got := refusing(when(t, text), s) == nil; got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestMatcherErrors(t *testing.T) {
	for text, want := range map[string]string{
		``:                         "empty matcher",
		`{}`:                       "empty matcher",
		`namespace`:                `write name="value"`,
		`namespace='a'`:            "double quotes",
		"user=\xff":                "not UTF-8",
		`policy=“a”`:               "curly quotes",
		`namespace=="a"`:           "bad matcher",
		`namespace=~"(a"`:          "bad regular expression",
		`namespace=~"*"`:           "missing argument to repetition operator",
		`namespce="a"`:             `unknown matcher name "namespce"; did you mean "namespace"?`,
		`Namespace="a"`:            `did you mean "namespace"?`,
		`workloadKind="Pod"`:       `did you mean "workload_kind"?`,
		`namespace.label.team="a"`: `did you mean "namespace.labels.team"?`,
		`namespace.labels.="a"`:    `did you mean "namespace.labels.KEY"?`,
		`team="a"`:                 "expected one of: cluster, namespace,",
	} {
		if _, err := ParseMatchers(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestDoubt(t *testing.T) {
	for text, want := range map[string]string{
		`namespace=~"kube-*"`:      `did you mean "kube-.*"?`,
		`namespace!~"dev*|test*"`:  `did you mean "dev.*|test.*"?`,
		`namespace!="kube-*"`:      "excludes nothing",
		`action!="dry-run"`:        "action is one of dryrun, audit, warn, deny",
		`namespace=~"kube-.*"`:     "",
		`namespace=~"team-[0-9]*"`: "",
		`namespace!=""`:            "",
		`policy="a|b"`:             "needs =~ or !~",
		`user="auth0|123"`:         "",
	} {
		if got := when(t, text)[0].Doubt(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestSetTakesWordsAsPeopleWriteThem(t *testing.T) {
	s := subject(t, "stuck=Yes blocked=TRUE action=Deny namespace=no")
	if !s.Stuck || !s.Blocked || s.Action != "deny" || s.Namespace != "no" {
		t.Errorf("got %+v", s)
	}
	if err := s.Set("action", "dry-run"); err == nil || !strings.Contains(err.Error(), `did you mean "dryrun"?`) {
		t.Errorf("got %v", err)
	}
}

// FuzzMatchers checks that the index hides no match, and that String can be read back.
func FuzzMatchers(f *testing.F) {
	f.Add(`policy=~"team-(a|b)?[0-3].*"`, "team-a1x")
	f.Add(`policy=~"a)|(b"`, "ax")
	f.Add(`policy=~"(?i)k|^x$|"`, "K")
	f.Add(`policy=~"\x{fffd}a"`, "\xffa")
	f.Add(`{"policy"!="a\"\n\\", user=""}`, "")
	f.Fuzz(func(t *testing.T, text, value string) {
		matchers, err := ParseMatchers(text)
		if err != nil {
			return
		}
		s := &Subject{}
		s.Policy = value
		tree := New(Spec{Routes: []Spec{{Matchers: matchers}}}, nil)
		child := tree.Root().Children[0]
		if got, want := tree.Match(s)[0] == child, refusing(matchers, s) == nil; got != want {
			t.Errorf("the tree says %v, and the matchers say %v", got, want)
		}
		tree.Warnings()
		again, err := ParseMatchers(strings.Join(child.Matchers(), ","))
		same := func(a, b Matcher) bool {
			return a.field == b.field && a.test.Type == b.test.Type && a.test.Value == b.test.Value
		}
		if err != nil || !slices.EqualFunc(matchers, again, same) {
			t.Errorf("%v is read back as %v, %v", matchers, again, err)
		}
	})
}

// Configs that were written before these matchers existed may add labels of the same names.
func TestLaterMatchersDoNotReserveLabelNames(t *testing.T) {
	for _, name := range []string{"enforced", "workload_group"} {
		if err := (Label{Value: "x"}).Validate(name); err != nil {
			t.Error(err)
		}
	}
}
