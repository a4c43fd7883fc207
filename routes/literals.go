package routes

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxProduct bounds the texts that character classes and concatenations may
// multiply into. A plain alternation is as long as its author made it.
const maxProduct = 64

// literals describes the values that an expression can match: each is one of
// texts if whole, and else begins with one.
type literals struct {
	texts []string
	whole bool
}

// literalsOf returns nil if a matching value may begin with anything.
func literalsOf(expression string) *literals {
	re, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		// Such as "a)|(b", which is valid only between its anchors.
		return nil
	}
	found := expand(re)
	if !found.whole && slices.Contains(found.texts, "") {
		return nil
	}
	slices.Sort(found.texts)
	found.texts = slices.Compact(found.texts)
	return &found
}

// expand may allow more values than re matches, and never fewer.
func expand(re *syntax.Regexp) literals {
	anything := literals{texts: []string{""}}
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginText, syntax.OpEndText:
		return literals{texts: []string{""}, whole: true}
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase != 0 || slices.ContainsFunc(re.Rune, inexact) {
			return anything
		}
		return literals{texts: []string{string(re.Rune)}, whole: true}
	case syntax.OpCharClass:
		class := literals{whole: true}
		for bounds := range slices.Chunk(re.Rune, 2) {
			for r := bounds[0]; r <= bounds[1]; r++ {
				if inexact(r) || len(class.texts) == maxProduct {
					return anything
				}
				class.texts = append(class.texts, string(r))
			}
		}
		return class
	case syntax.OpCapture:
		return expand(re.Sub[0])
	case syntax.OpQuest:
		optional := expand(re.Sub[0])
		optional.texts = append(optional.texts, "")
		return optional
	case syntax.OpAlternate:
		union := literals{whole: true}
		for _, sub := range re.Sub {
			branch := expand(sub)
			union = literals{append(union.texts, branch.texts...), union.whole && branch.whole}
		}
		return union
	case syntax.OpConcat:
		return concatenate(re.Sub)
	default:
		return anything
	}
}

// inexact reports whether r can match bytes other than its own encoding.
func inexact(r rune) bool { return r == utf8.RuneError || !utf8.ValidRune(r) }

func concatenate(parts []*syntax.Regexp) literals {
	heads := []string{""}
	for _, part := range parts {
		tails := expand(part)
		if len(heads) > 1 && len(tails.texts) > 1 && len(heads)*len(tails.texts) > maxProduct {
			return literals{texts: heads}
		}
		joined := make([]string, 0, len(heads)*len(tails.texts))
		for _, head := range heads {
			for _, tail := range tails.texts {
				joined = append(joined, head+tail)
			}
		}
		heads = joined
		if !tails.whole {
			return literals{texts: heads}
		}
	}
	return literals{texts: heads, whole: true}
}
