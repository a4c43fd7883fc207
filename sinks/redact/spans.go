package redact

import (
	"cmp"
	"regexp"
	"slices"
)

// The kinds, with which a replacement begins.
const (
	kindUser    = "user"
	kindImage   = "image"
	kindPattern = "redacted"
)

// span is a stretch of a text that must be hidden.
type span struct {
	from, to int
	kind     string
}

type spans []span

func (s *spans) add(kind string, from, to int) {
	if from < to {
		*s = append(*s, span{from, to, kind})
	}
}

func (s *spans) addMatches(kind string, pattern *regexp.Regexp, text string) {
	for _, at := range pattern.FindAllStringIndex(text, -1) {
		s.add(kind, at[0], at[1])
	}
}

func (s *spans) addPatterns(patterns []*regexp.Regexp, text string) {
	for _, pattern := range patterns {
		s.addMatches(kindPattern, pattern, text)
	}
}

// addGroups adds the first group of each match.
func (s *spans) addGroups(kind string, pattern *regexp.Regexp, text string) {
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		s.add(kind, at[2], at[3])
	}
}

// merged returns the spans in order, with those that overlap joined. Of equal
// spans, the first that was added gives the kind.
func (s spans) merged() spans {
	slices.SortStableFunc(s, func(a, b span) int { return cmp.Or(a.from-b.from, b.to-a.to) })
	var out spans
	for _, next := range s {
		if last := len(out) - 1; last >= 0 && next.from < out[last].to {
			out[last].to = max(out[last].to, next.to)
		} else {
			out = append(out, next)
		}
	}
	return out
}

// without cuts the kept ranges, which are in order, out of merged spans.
func (s spans) without(kept [][]int) spans {
	var out spans
	for _, next := range s {
		for _, at := range kept {
			if at[0] < next.to && next.from < at[1] {
				out.add(next.kind, next.from, at[0])
				next.from = at[1]
			}
		}
		out.add(next.kind, next.from, next.to)
	}
	return out
}
