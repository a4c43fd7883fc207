package catalog

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

func warningPolicies() *cluster.Cache {
	cache := cluster.New()
	cache.PutPolicy(&cluster.Policy{Engine: violation.Gatekeeper, Kind: "Owner", Name: "owner"})
	cache.PutPolicy(&cluster.Policy{Engine: violation.Kyverno, Kind: "ClusterPolicy", Name: "a.b"})
	cache.PutPolicy(&cluster.Policy{Engine: violation.Kyverno, Kind: "ImageValidatingPolicy", Name: "signed"})
	return cache
}

var warnings = map[string]string{
	`would violate PodSecurity "restricted:v1.30": runAsNonRoot != true`:                 "pod-security restricted//: runAsNonRoot != true",
	"Validation failed for ValidatingAdmissionPolicy 'p' with binding 'b': it's 'x': no": "admission-policy p//b: it's 'x': no",
	"[owner] [Implied by expand] no [owner] label":                                       "gatekeeper owner//: no [owner] label",
	"policy limits.autogen-memory: validation error: set one":                            "kyverno limits/memory/: validation error: set one",
	"policy a.b.v1.check it: no":                                                         "kyverno a.b/v1.check it/: no",
	"Policy replicas failed: too few":                                                    "kyverno replicas//: too few",
	"Policy signed error: no key":                                                        "kyverno signed/signed/: no key",

	"policy limits.memory: validation rule 'memory' passed.": "",
	"policy labels.add: mutated Pod/web in namespace shop":   "",

	"[deprecation] this is no Constraint's":                     "nobody's",
	"would violate the style guide":                             "nobody's",
	"policy is unclear: ask":                                    "nobody's",
	"spec.template.spec.nodeSelector[beta.kubernetes.io/os]: x": "nobody's",
}

func TestWarnings(t *testing.T) {
	cache := warningPolicies()
	for text, want := range warnings {
		found, known := unconfigured.Engines.ReadWarning(nil, model.Sighting{}, text, cache)
		var got string
		for _, s := range found {
			got += fmt.Sprintf("%s %s/%s/%s: %s", s.Engine, s.Policy, s.Rule, s.Binding, s.Message)
		}
		if !known {
			got += "nobody's"
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

// A policy's author writes the end of a warning, and cannot make it another policy's.
func TestAWarningsMessageDoesNotChangeItsPolicy(t *testing.T) {
	cache := warningPolicies()
	beginnings := map[string]string{
		`would violate PodSecurity "baseline:latest": `:                          "baseline",
		"Validation failed for ValidatingAdmissionPolicy 'p' with binding 'b': ": "p",
		"[owner] ": "owner", "policy a.b.r: ": "a.b", "Policy q failed: ": "q",
	}
	parts := []string{"[owner] ", "policy x.y: ", "Policy z failed: ", "': ", `": `, "' with binding '", ". ", "日本"}
	r := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var message strings.Builder
		for range 1 + r.IntN(5) {
			message.WriteString(parts[r.IntN(len(parts))])
		}
		for beginning, policy := range beginnings {
			found, _ := unconfigured.Engines.ReadWarning(nil, model.Sighting{}, beginning+message.String(), cache)
			if len(found) != 1 || found[0].Policy != policy || found[0].Message != message.String() {
				t.Fatalf("%s%s: %+v", beginning, &message, found)
			}
		}
	}
}
