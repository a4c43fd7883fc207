package routes

import (
	"math"
	"regexp/syntax"

	"github.com/prometheus/alertmanager/pkg/labels"
)

// Cost bounds the work that the matcher does for each character of a value: the
// instructions of its regular expression, after any fixed text that it begins
// with. It is zero for a comparison, and for a list of whole values such as a|b.
func (m Matcher) Cost() int {
	if m.test.Type != labels.MatchRegexp && m.test.Type != labels.MatchNotRegexp {
		return 0
	}
	if values := literalsOf(m.test.Value); values != nil && values.whole {
		return 0
	}
	// An expression such as "a)|(b" parses only inside the group that the matcher puts it in.
	parsed, err := syntax.Parse("(?:"+m.test.Value+")", syntax.Perl)
	if err != nil {
		return math.MaxInt32
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return math.MaxInt32
	}
	prefix, _ := program.Prefix()
	// Every program has one instruction that fails and one that matches.
	return len(program.Inst) - len([]rune(prefix)) - 2
}
