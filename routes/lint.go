package routes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/alertmanager/pkg/labels"
)

// maxCompared bounds the siblings that one route is compared with, so that a
// huge tree that cannot be indexed still loads in linear time.
const maxCompared = 100

// Warning is something about a route that its author is unlikely to mean.
type Warning struct {
	Route   *Route
	Message string
}

// Warnings finds routes that can never match, and routes with continue that
// keep violations from their parent's receiver. It may miss a route that
// regular expressions rule out, and never blames one that can be reached.
func (t *Tree) Warnings() []Warning { return t.root.lint(nil, nil) }

// Contradiction says why the mute can never match, or is empty.
func (m Mute) Contradiction() string { return premises(m.Matchers).contradiction(m.Matchers) }

// lint checks the children of r, which a subject reaches only if it satisfies above.
func (r *Route) lint(found []Warning, above premises) []Warning {
	warn := func(route *Route, format string, args ...any) {
		found = append(found, Warning{route, fmt.Sprintf(format, args...)})
	}
	warnedOfContinue := false
	for i, child := range r.Children {
		known := slices.Concat(above, child.matchers)
		if reason := known.contradiction(child.matchers); reason != "" {
			warn(child, "this route can never match: %s", reason)
			continue
		}
		covering := r.covering(known, i)
		if at := slices.IndexFunc(covering, func(j int) bool { return j < i && !r.Children[j].Continue }); at >= 0 {
			warn(child, "this route can never match: %s comes first and takes all that it would", r.Children[covering[at]].ID)
			continue
		}
		if child.Continue && !warnedOfContinue && r.losesTo(i, covering) {
			warnedOfContinue = true
			warn(child, "what only this route matches will not reach %q, since a matching child keeps its parent from taking a violation, even with continue; to tell both, end the list with `- receiver: %s`", r.Receiver, r.Receiver)
		}
		if child.Continue && child.Drop && len(child.Children) == 0 {
			warn(child, "drop with continue does not keep a violation from the routes after this one")
		}
		found = child.lint(found, known)
		if hidden := len(r.Children) - i - 1; hidden > 0 && len(child.matchers) == 0 && !child.Continue {
			warn(child, "this route has no matchers, so it takes everything and hides the %d after it; a route's matchers and receiver belong in one list item", hidden)
			break
		}
	}
	return found
}

// covering returns the other children of r that match all that known describes.
func (r *Route) covering(known premises, self int) []int {
	var found []int
	siblings := r.index.lookup(nil, known.sample)
	for range maxCompared {
		i := siblings.next()
		if i < 0 {
			break
		}
		if i != self && known.imply(r.Children[i].matchers) {
			found = append(found, i)
		}
	}
	return found
}

// losesTo reports whether child i may be the only reason that r's receiver is not told.
func (r *Route) losesTo(i int, covering []int) bool {
	child, last := r.Children[i], r.Children[len(r.Children)-1]
	if r.Drop || child.Drop || child.Receiver == r.Receiver || last != child && len(last.matchers) == 0 {
		return false
	}
	return !slices.ContainsFunc(covering, func(j int) bool { return j > i || r.Children[j].Receiver == r.Receiver })
}

// premises are matchers that a subject is known to satisfy.
type premises []Matcher

// values returns what f can be, if that is a finite set.
func (p premises) values(f field) (values []string, finite bool) {
	values = f.vocabulary()
	finite = values != nil
	for _, m := range p {
		if m.field == f && m.needs != nil && m.needs.whole && (!finite || len(m.needs.texts) < len(values)) {
			values, finite = m.needs.texts, true
		}
	}
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		return f.misfit(value) != "" ||
			slices.ContainsFunc(p, func(m Matcher) bool { return m.field == f && !m.test.Matches(value) })
	}), finite
}

// contradiction explains why no subject satisfies p, blaming one of own.
func (p premises) contradiction(own []Matcher) string {
	for _, m := range own {
		if values, finite := p.values(m.field); !finite || len(values) > 0 {
			continue
		}
		var clashing []string
		for _, other := range p {
			if other.field == m.field {
				clashing = append(clashing, other.String())
			}
		}
		reason := "nothing satisfies " + strings.Join(clashing, " and ")
		if misfit := m.field.misfit(m.test.Value); misfit != "" && (m.test.Type == labels.MatchEqual || len(clashing) == 1) {
			reason += "; " + misfit
		} else if len(clashing) > 1 {
			reason += `; for either value, write =~"a|b"`
		}
		return reason
	}
	return ""
}

func (p premises) imply(matchers []Matcher) bool {
	for _, m := range matchers {
		if slices.ContainsFunc(p, func(known Matcher) bool {
			return known.field == m.field && known.test.Type == m.test.Type && known.test.Value == m.test.Value
		}) {
			continue
		}
		values, finite := p.values(m.field)
		if !finite || slices.ContainsFunc(values, func(value string) bool { return !m.test.Matches(value) }) {
			return false
		}
	}
	return true
}

// sample returns a value of f, or the start of one, with which to search the index.
func (p premises) sample(f field) string {
	if values, _ := p.values(f); len(values) > 0 {
		return values[0]
	}
	for _, m := range p {
		if m.field == f && m.needs != nil && len(m.needs.texts) > 0 {
			return m.needs.texts[0]
		}
	}
	return ""
}
