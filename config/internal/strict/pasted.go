package strict

import (
	"bytes"
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Adviser is a record type that knows keys of other programs' files.
type Adviser interface {
	// Advise says what to write in place of an unknown key, or returns no advice.
	// Meant is the record's own key for the purpose, if it has one.
	Advise(key string) (advice, meant string)
}

func advise(t reflect.Type, key string) (advice, meant string) {
	if adviser, ok := reflect.New(Indirect(t)).Interface().(Adviser); ok {
		return adviser.Advise(key)
	}
	return "", ""
}

var fence = regexp.MustCompile("^[ \t]*(```+|~~~+)[ \t]*[A-Za-z]*[ \t]*$")

// checkFences refuses a file that was copied with the Markdown around it. A
// fence inside a block of text, as in a template, is left alone.
func (d *Document) checkFences(data []byte) bool {
	blockIndent := -1
	for i, line := range bytes.Split(data, []byte("\n")) {
		text := bytes.TrimLeft(line, " \t")
		indent := len(line) - len(text)
		switch {
		case len(text) == 0 || (blockIndent >= 0 && indent > blockIndent):
		case fence.Match(line):
			d.errors.add(position{i + 1, indent + 1}, "this is a Markdown code fence, not YAML; remove each fence line and any prose outside them")
			return false
		case blockScalar.Match(line):
			blockIndent = indent
		default:
			blockIndent = -1
		}
	}
	return true
}

var blockScalar = regexp.MustCompile(`[:-][ \t]+[|>][-+0-9]*[ \t]*(#.*)?$`)

// matchersOf returns the matchers that a mapping stands for, as a list to paste
// in its place, or "". It knows the objects of Alertmanager's API, of the
// Prometheus Operator and of Kubernetes' selectors, and plain names with values.
func matchersOf(n *yaml.Node) string {
	var object struct {
		Name      string   `yaml:"name"`
		Value     string   `yaml:"value"`
		MatchType string   `yaml:"matchType"`
		Regex     bool     `yaml:"regex"`
		IsRegex   bool     `yaml:"isRegex"`
		IsEqual   *bool    `yaml:"isEqual"`
		Key       string   `yaml:"key"`
		Operator  string   `yaml:"operator"`
		Values    []string `yaml:"values"`
	}
	if n.Kind != yaml.MappingNode || n.Decode(&object) != nil {
		return ""
	}
	switch {
	case object.Name != "":
		negated := object.IsEqual != nil && !*object.IsEqual
		return quoteMatcher(object.Name, cmp.Or(object.MatchType, operator(negated, object.Regex || object.IsRegex)), object.Value)
	case object.Key != "" && (object.Operator == "Exists" || object.Operator == "DoesNotExist"):
		return quoteMatcher(object.Key, operator(object.Operator == "Exists", false), "")
	case object.Key != "" && len(object.Values) > 0:
		for i, value := range object.Values {
			object.Values[i] = regexp.QuoteMeta(value)
		}
		return quoteMatcher(object.Key, operator(object.Operator == "NotIn", true), strings.Join(object.Values, "|"))
	}
	var matchers []string
	for pair := range slices.Chunk(n.Content, 2) {
		name, value := resolve(pair[0]), resolve(pair[1])
		if name.Kind != yaml.ScalarNode || value.Kind != yaml.ScalarNode || isNull(value) {
			return ""
		}
		matchers = append(matchers, quoteMatcher(name.Value, "=", value.Value))
	}
	return strings.Join(matchers, ", ")
}

func operator(negated, regex bool) string {
	switch {
	case negated && regex:
		return "!~"
	case negated:
		return "!="
	case regex:
		return "=~"
	default:
		return "="
	}
}

// quoteMatcher returns a matcher in YAML's single quotes.
func quoteMatcher(name, operator, value string) string {
	return "'" + strings.ReplaceAll(name+operator+strconv.Quote(value), "'", "''") + "'"
}
