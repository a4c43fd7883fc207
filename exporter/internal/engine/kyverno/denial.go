package kyverno

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// ReadDenial reads the answer of one of Kyverno's webhooks.
func (Engine) ReadDenial(found []model.Sighting, s model.Sighting, d engine.Denial) ([]model.Sighting, error) {
	family, _, _ := strings.Cut(d.Webhook, ".")
	// The likes of validate-policy.kyverno.svc guard Kyverno's own kinds, and apply no policy.
	if !strings.Contains(d.Webhook, ".kyverno.svc") || strings.Contains(family, "-") {
		return found, engine.ErrNotMine
	}
	s.Engine = violation.Kyverno
	heading, listing, _ := strings.Cut(strings.TrimSpace(d.Text), "\n")
	switch {
	// Versions 1.8 and 1.9 have the second heading.
	case strings.HasPrefix(heading, "resource ") && strings.Contains(heading, " was blocked due to "),
		strings.HasPrefix(heading, "policy ") && strings.Contains(heading, " for resource "):
		return readListing(found, s, listing)
	case strings.HasPrefix(heading, "mutation policy "), family == "mpol", family == "nmpol":
		return found, mutationNotApplied
	default:
		return readVerdicts(found, s, family, d.Text)
	}
}

var headingPattern = regexp.MustCompile(`^\s*(?:resource|policy) (\w+)/([^/\s]*)/(\S*) (?:was blocked|for resource) `)

// RefusedObject reads the heading of the classic kinds' answer, which has KIND/NAMESPACE/NAME.
func (Engine) RefusedObject(d engine.Denial) (engine.Refused, bool) {
	match := headingPattern.FindStringSubmatch(d.Text)
	if match == nil || !strings.Contains(d.Webhook, ".kyverno.svc") {
		return engine.Refused{}, false
	}
	return engine.Refused{Key: model.KeyOf(match[2], model.GuessKind(match[1]), match[3]), GroupGuessed: true}, true
}

// readListing reads the classic kinds' YAML of policies, rules and texts.
// It walks nodes, because decoding into a map takes memory by the square of the
// number of equal keys.
func readListing(found []model.Sighting, s model.Sighting, listing string) ([]model.Sighting, error) {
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
				if len(found)-first < engine.MaxPerDenial {
					s.Policy, _ = policyName(policy)
					s.Rule, s.Message = baseRule(rule), text.Value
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
var verdictPattern = regexp.MustCompile(`(?:^|; )Policy ([a-z0-9.-]+) (?:failed|error): `)

// readVerdicts reads the CEL kinds' "Policy NAME failed: TEXT; Policy …".
// Only the webhook's name tells their kind.
func readVerdicts(found []model.Sighting, s model.Sighting, family, denial string) ([]model.Sighting, error) {
	verdicts := verdictPattern.FindAllStringSubmatchIndex(denial, engine.MaxPerDenial)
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
		s.Rule = celRule(s.LikelyKind, s.Policy)
		found = append(found, s)
	}
	return found, nil
}
