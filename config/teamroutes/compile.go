package teamroutes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/internal/strict"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/routes"
)

// The limits of one object. The CRD's schema has those that it can express too,
// but a file, or a cluster with an older CRD, has not been through it.
const (
	maxSpecBytes = 16 << 10
	maxRoutes    = 20
	maxSnoozes   = 50
	// maxItems bounds a rule's matchers, and a snooze's receivers.
	maxItems = 10
	// maxText bounds a matcher, and a snooze's reason.
	maxText = 256
	// maxCost bounds the sum of the matchers' costs, since they run where other teams' violations wait.
	maxCost = 100
)

// remark is a fault or a warning.
type remark struct {
	// path is such as spec.routes[0].receiver, and empty for the object as a whole.
	path    string
	message string
}

func (r remark) String() string {
	if r.path == "" {
		return r.message
	}
	return r.path + ": " + r.message
}

// compiled is a spec as routes and mutes, which may be used if it has no faults.
type compiled struct {
	rules            routes.TeamRules
	faults, warnings []remark
	// recheck is when the first snooze that ends too far ahead will no longer do so.
	recheck time.Time
	// destinations are the compiler's, and then those that this spec adds.
	destinations []destination
}

// compiler turns one spec into rules.
type compiler struct {
	// offered is nil to check only what does not depend on a config.
	offered *config.SelfService
	// namespace is empty for a manifest that leaves it to kubectl.
	namespace, name string
	now             time.Time
	// destinations are those that the namespace's older objects use.
	destinations []destination

	out  *compiled
	cost int
}

// compile works on a copy of the compiler, so one serves for several specs.
func (c compiler) compile(spec *v1alpha1.Spec) *compiled {
	c.out = &compiled{rules: routes.TeamRules{Source: source(c.namespace, c.name)}, destinations: slices.Clone(c.destinations)}
	// These types always encode.
	encoded, _ := json.Marshal(spec)
	if len(encoded) > maxSpecBytes {
		c.fail("spec", "is larger than the limit of %d KiB; move some rules to another %s", maxSpecBytes>>10, v1alpha1.Kind)
		return c.out
	}
	if c.atMost("spec.routes", len(spec.Routes), maxRoutes) {
		for i := range spec.Routes {
			c.out.rules.Routes = append(c.out.rules.Routes, c.route(&spec.Routes[i], fmt.Sprintf("spec.routes[%d]", i)))
		}
		c.warnOfHiddenRoutes(spec.Routes)
	}
	if c.atMost("spec.snoozes", len(spec.Snoozes), maxSnoozes) {
		for i := range spec.Snoozes {
			c.out.rules.Mutes = append(c.out.rules.Mutes, c.snooze(&spec.Snoozes[i], fmt.Sprintf("spec.snoozes[%d]", i)))
		}
	}
	return c.out
}

func (c *compiler) fail(path, format string, args ...any) {
	c.out.faults = append(c.out.faults, remark{path, fmt.Sprintf(format, args...)})
}

func (c *compiler) warn(path, format string, args ...any) {
	c.out.warnings = append(c.out.warnings, remark{path, fmt.Sprintf(format, args...)})
}

func (c *compiler) atMost(path string, items, limit int) bool {
	if items > limit {
		c.fail(path, "has %d items, and the limit is %d", items, limit)
	}
	return items <= limit
}

// line returns text as one line, since it ends up in terminals and on the page.
func (c *compiler) line(text, path string, limit int) string {
	if utf8.RuneCountInString(text) > limit {
		c.fail(path, "is longer than the limit of %d characters", limit)
	}
	text = strings.Join(strings.Fields(text), " ")
	if strings.ContainsFunc(text, unicode.IsControl) {
		c.fail(path, "has a control character")
	}
	return text
}

// matchers parses those of the rule at path.
func (c *compiler) matchers(texts []v1alpha1.Matcher, path string) []routes.Matcher {
	if !c.atMost(path+".matchers", len(texts), maxItems) {
		return nil
	}
	var all []routes.Matcher
	for i, text := range texts {
		all = append(all, c.matcher(string(text), fmt.Sprintf("%s.matchers[%d]", path, i))...)
	}
	premises := all
	if c.namespace != "" {
		// A namespace that does not parse only loses this warning.
		own, _ := routes.ParseMatchers(fmt.Sprintf("namespace=%q", c.namespace))
		premises = slices.Concat(all, own)
	}
	if reason := (routes.Mute{Matchers: all}).Contradiction(); reason != "" {
		c.warn(path, "can never match: %s", reason)
	} else if (routes.Mute{Matchers: premises}).Contradiction() != "" {
		c.warn(path, "can never match: a %s applies only to its own namespace, %s", v1alpha1.Kind, c.namespace)
	}
	return all
}

func (c *compiler) matcher(text, path string) []routes.Matcher {
	if utf8.RuneCountInString(text) > maxText {
		c.fail(path, "is longer than the limit of %d characters", maxText)
		return nil
	}
	if c.cost > maxCost {
		// That has been reported, and compiling more such expressions would be costly too.
		return nil
	}
	parsed, err := routes.ParseMatchers(text)
	if err != nil {
		c.fail(path, "%v", err)
	}
	for _, matcher := range parsed {
		c.cost += matcher.Cost()
		if doubt := matcher.Doubt(); doubt != "" {
			c.warn(path, "%s", doubt)
		}
	}
	if c.cost > maxCost {
		c.fail(path, `the regular expressions up to here cost %d, and the limit is %d; a list such as "a|b" costs nothing, and a prefix such as "api-.*" costs 2`, c.cost, maxCost)
		return nil
	}
	return parsed
}

// duration returns nil for a setting that is left out, or has a fault.
func (c *compiler) duration(text, path string) *time.Duration {
	if text == "" {
		return nil
	}
	duration, err := strict.ParseDuration(text)
	if err == nil && !durationForm.MatchString(text) {
		err = fmt.Errorf("must be whole numbers with the units s, m, h, d or w, such as 1h30m, not %.40q", text)
	}
	if err != nil {
		c.fail(path, "%v", err)
		return nil
	}
	return &duration
}

// unknown reports a name that is not among those that teams may use.
func (c *compiler) unknown(path, name string, known []string) {
	c.fail(path, "%.100q is not offered to teams; the choices are: %s", name, cmp.Or(strings.Join(known, ", "), "none"))
}
