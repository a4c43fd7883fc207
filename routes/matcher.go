package routes

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/alertmanager/matcher/parse"
	"github.com/prometheus/alertmanager/pkg/labels"
)

// Matcher is one condition on a Subject. It comes from ParseMatchers.
type Matcher struct {
	field field
	test  *labels.Matcher
	// needs is what a value must be, or begin with, to match. It is nil where
	// that is not known.
	needs *literals
}

// ParseMatchers reads one or more matchers in Alertmanager's syntax, such as
// `namespace=~"team-.*", stuck="true"`. An unknown name is an *UnknownError.
func ParseMatchers(text string) ([]Matcher, error) {
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("bad matcher %q: it is not UTF-8", text)
	}
	parsed, err := parse.Matchers(keepBackslashes.Replace(text))
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		expression := strings.TrimSuffix(strings.TrimPrefix(bad.Expr, "^(?:"), ")$")
		return nil, fmt.Errorf("bad regular expression in %#q: %s: %#q", text, bad.Code, expression)
	}
	if err != nil {
		return nil, fmt.Errorf(`bad matcher %#q (%w); write name="value", with =, !=, =~ or !~ and double quotes`, text, err)
	}
	if len(parsed) == 0 {
		return nil, errors.New(`empty matcher; write name="value"`)
	}
	matchers := make([]Matcher, len(parsed))
	for i, test := range parsed {
		f, err := parseField(test.Name)
		if err != nil {
			return nil, err
		}
		// The parser takes these for part of a value without quotes.
		if curly.MatchString(test.Value) && !strings.Contains(text, `"`+test.Value) {
			return nil, fmt.Errorf("bad matcher %#q: replace the curly quotes with plain double quotes", text)
		}
		matchers[i] = Matcher{field: f, test: test}
		switch test.Type {
		case labels.MatchEqual:
			matchers[i].needs = &literals{texts: []string{test.Value}, whole: true}
		case labels.MatchRegexp:
			matchers[i].needs = literalsOf(test.Value)
		case labels.MatchNotEqual, labels.MatchNotRegexp:
		}
	}
	return matchers, nil
}

var curly = regexp.MustCompile(`^[“”„‘’]`)

// keepBackslashes escapes each backslash that begins none of \\, \" and \n.
// Alertmanager reads "\d" and "\b" that way by falling back to its classic
// parser, which cannot read our dotted names.
var keepBackslashes = strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `\n`, `\n`, `\`, `\\`)

// String returns the matcher in a form that ParseMatchers reads.
func (m Matcher) String() string { return m.test.String() }

// Doubt says why a valid matcher is unlikely to do what was meant, or is empty.
func (m Matcher) Doubt() string {
	value := m.test.Value
	isRegexp := m.test.Type == labels.MatchRegexp || m.test.Type == labels.MatchNotRegexp
	if isRegexp && glob.MatchString(value) {
		return fmt.Sprintf("in a regular expression * repeats only the character before it; did you mean %q?", strings.ReplaceAll(value, "*", ".*"))
	}
	misfit := m.field.misfit(value)
	if m.test.Type == labels.MatchNotEqual && misfit != "" {
		return fmt.Sprintf("%s excludes nothing: %s", m, misfit)
	}
	freeText := m.field.kind == user || m.field.kind == namespaceAnnotation || m.field.kind == policyAnnotation || m.field.kind == rule
	if !isRegexp && !freeText && misfit == "" && strings.ContainsAny(value, "*|") {
		return fmt.Sprintf("%s compares the text as it stands; a regular expression needs =~ or !~", m)
	}
	return ""
}

// glob matches shell patterns such as kube-* and dev*|test*.
var glob = regexp.MustCompile(`^[\w|/:*-]*\*[\w|/:*-]*$`)

// refusing returns the first matcher that s does not satisfy, or nil.
func refusing(matchers []Matcher, s *Subject) *Matcher {
	for i := range matchers {
		if m := &matchers[i]; !m.test.Matches(s.value(m.field)) {
			return m
		}
	}
	return nil
}
