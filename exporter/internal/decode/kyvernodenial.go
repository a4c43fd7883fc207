package decode

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// readKyvernoDenial reads the answer of one of Kyverno's webhooks.
func readKyvernoDenial(found []Sighting, s Sighting, webhook, denial string) ([]Sighting, error) {
	s.Engine = violation.Kyverno
	family, _, _ := strings.Cut(webhook, ".")
	heading, listing, _ := strings.Cut(strings.TrimSpace(denial), "\n")
	switch {
	// Versions 1.8 and 1.9 have the second heading.
	case strings.HasPrefix(heading, "resource ") && strings.Contains(heading, " was blocked due to "),
		strings.HasPrefix(heading, "policy ") && strings.Contains(heading, " for resource "):
		return readKyvernoListing(found, s, listing)
	case strings.HasPrefix(heading, "mutation policy "), family == "mpol", family == "nmpol":
		// A mutation that could not be applied breaks no rule.
		return found, nil
	default:
		return readKyvernoVerdicts(found, s, family, denial)
	}
}

// readKyvernoListing reads the classic kinds' YAML of policies, rules and texts.
// It walks nodes, because decoding into a map takes memory by the square of the
// number of equal keys.
func readKyvernoListing(found []Sighting, s Sighting, listing string) ([]Sighting, error) {
	var document yaml.Node
	err := yaml.Unmarshal([]byte(listing), &document)
	// A message that was cut short can end inside quotes.
	if err != nil && yaml.Unmarshal([]byte(listing+"'"), &document) != nil && yaml.Unmarshal([]byte(listing+`"`), &document) != nil {
		return found, fmt.Errorf("Kyverno's list of policies: %w", err)
	}
	first := len(found)
	s.LikelyKind = "ClusterPolicy"
	for _, root := range document.Content {
		for policy, rules := range entries(root) {
			for rule, text := range entries(rules) {
				if len(found)-first < maxPerDenial {
					s.Policy, _ = kyvernoPolicyName(policy)
					s.Rule, s.Message = kyvernoRule(rule), text.Value
					found = append(found, s)
				}
			}
		}
	}
	if len(found) == first {
		return found, errors.New("Kyverno's answer names no policy")
	}
	return found, nil
}

// entries yields nothing for a node that is no mapping.
func entries(node *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i].Value, node.Content[i+1]) {
				return
			}
		}
	}
}

// A policy that cannot be evaluated stops a rollout as one that fails does.
var kyvernoVerdict = regexp.MustCompile(`(?:^|; )Policy ([a-z0-9.-]+) (?:failed|error): `)

// readKyvernoVerdicts reads the CEL kinds' "Policy NAME failed: TEXT; Policy …".
// Only the webhook's name tells their kind.
func readKyvernoVerdicts(found []Sighting, s Sighting, family, denial string) ([]Sighting, error) {
	verdicts := kyvernoVerdict.FindAllStringSubmatchIndex(denial, maxPerDenial)
	if len(verdicts) == 0 {
		return found, errors.New("Kyverno's answer names no policy")
	}
	switch family {
	case "vpol":
		s.LikelyKind = "ValidatingPolicy"
	case "nvpol":
		s.LikelyKind = "NamespacedValidatingPolicy"
	case "ivpol":
		s.LikelyKind = "ImageValidatingPolicy"
	}
	for i, verdict := range verdicts {
		end := len(denial)
		if i+1 < len(verdicts) {
			end = verdicts[i+1][0]
		}
		s.Policy, s.Message = denial[verdict[2]:verdict[3]], denial[verdict[1]:end]
		// The Events and reports of an image policy give its name as the rule's.
		if family == "ivpol" {
			s.Rule = kyvernoRule(s.Policy)
		}
		found = append(found, s)
	}
	return found, nil
}
