package strict

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/violation-exporter/violation-exporter/routes"
)

// codec is the viper decoder for one file.
type codec struct {
	doc    *Document
	target reflect.Type
	fields map[reflect.Type][]Field
	// enclosing are the records around the value being read, outermost first.
	enclosing []Field
	// records counts those of each type. Once one has too many, reading is abandoned.
	records   map[reflect.Type]int
	abandoned bool
}

// verbatim is a map that viper takes for a single value, and so neither
// lower-cases nor splits at dots.
type verbatim map[string]any

// Decoder implements viper.DecoderRegistry.
func (c *codec) Decoder(string) (viper.Decoder, error) { return c, nil }

// Decode implements viper.Decoder. It leaves out each value that it reports.
func (c *codec) Decode(data []byte, into map[string]any) error {
	root := c.doc.parse(data)
	if root == nil {
		return c.doc.Err()
	}
	c.doc.root = c.place(root)
	settings, ok := c.value(root, Field{Key: "the file", Type: c.target}, c.doc.root).(map[string]any)
	if !ok || c.abandoned {
		return c.doc.Err()
	}
	maps.Copy(into, settings)
	return nil
}

func (c *codec) place(n *yaml.Node) *Place { return &Place{doc: c.doc, at: positionOf(n)} }

// value returns n in the form that f's type takes, or nil.
func (c *codec) value(n *yaml.Node, f Field, at *Place) any {
	n = resolve(n)
	shape := ShapeOf(f.Type)
	if n.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!bool", "!!seq", "!!map"}, n.Tag) {
		// The tag may be a password that lacks its quotes.
		at.fail("%s has a YAML tag, which is not supported; put quotes around text that begins with !", f.Key)
		return nil
	}
	if !c.fits(n, f.Type) {
		at.fail("%s %s", f.Key, mismatch(n, f))
		return nil
	}
	switch shape {
	case List:
		return c.list(n, f, at)
	case Record:
		return c.record(n, f, at)
	case Table:
		return c.table(n, f, at)
	default:
		return c.scalar(n.Value, f, at)
	}
}

// fits reports whether n has a shape that t can take. A lone scalar does for a
// list of them, and nothing at all for an empty collection.
func (c *codec) fits(n *yaml.Node, t reflect.Type) bool {
	shape := ShapeOf(t)
	switch {
	case isNull(n):
		_, short := c.shorthand(t)
		return shape != Scalar && !short
	case n.Kind == yaml.SequenceNode:
		return shape == List
	case n.Kind == yaml.MappingNode:
		return shape == Record || shape == Table
	case shape == List:
		item := Indirect(t).Elem()
		_, short := c.shorthand(item)
		return ShapeOf(item) == Scalar || short
	default:
		_, short := c.shorthand(t)
		return shape == Scalar || short
	}
}

func mismatch(n *yaml.Node, f Field) string {
	t := f.Type
	if strings.HasSuffix(f.Key, "matchers") {
		if matchers := matchersOf(n); matchers != "" && ShapeOf(t) == List {
			return "must be a list of texts, not keys with values; write [" + matchers + "]"
		} else if matchers != "" {
			return "must be one value, not keys with values; write " + matchers
		}
	}
	switch shape := ShapeOf(t); {
	case isNull(n) && n.Value != "":
		return "is null; remove it, or put quotes around " + n.Value + " if that is the text"
	case isNull(n):
		return "has no value; give one or remove it (text that begins with # needs quotes)"
	case shape == List && ShapeOf(Indirect(t).Elem()) == Scalar:
		return "must be text or a list of texts, not keys with values; text that begins with { needs quotes"
	case shape == List:
		return `must be a list: begin each item with "- "`
	case shape != Scalar && n.Kind == yaml.SequenceNode:
		return "must be keys with values, not a list"
	case shape != Scalar:
		return `must be keys with values, each as "key: value"`
	case n.Kind == yaml.SequenceNode:
		return "must be one value, not a list"
	default:
		return `must be one value, not keys with values; text that begins with { or holds ": " needs quotes`
	}
}

var variable = regexp.MustCompile(`^\$\{[A-Za-z_][A-Za-z0-9_]*\}$`)

func (c *codec) scalar(text string, f Field, at *Place) any {
	if known := f.Enum(); known != nil && text != "" {
		i := slices.IndexFunc(known, func(word string) bool { return strings.EqualFold(word, text) })
		if i < 0 {
			at.fail("%v", &routes.UnknownError{What: f.Key, Got: text, Known: known})
			return nil
		}
		text = known[i]
	}
	if text == "" && f.Is("required") {
		at.fail("%s must not be empty", f.Key)
		return nil
	}
	if variable.MatchString(text) {
		at.Warnf("%s is taken as it is written: environment variables are not expanded", text)
	}
	value, err := parseScalar(text, f.Type)
	if err != nil {
		at.fail("%s %v", f.Key, err)
		return nil
	}
	return value
}

// list keeps an unreadable item as a zero value, so that indexes stay true.
func (c *codec) list(n *yaml.Node, f Field, at *Place) any {
	nodes := n.Content
	if n.Kind == yaml.ScalarNode && !isNull(n) {
		nodes = []*yaml.Node{n}
	}
	if len(nodes) == 0 && f.Is("required") {
		at.fail("%s must not be empty", f.Key)
	}
	if isNull(n) {
		return nil
	}
	item := Field{Key: "an item of " + f.Key, Type: Indirect(f.Type).Elem(), Tag: f.Tag}
	values := make([]any, len(nodes))
	most, _ := strconv.Atoi(f.Tag.Get("most"))
	for i, node := range nodes {
		place := c.place(node)
		if most > 0 && c.records[item.Type] >= most && !c.abandoned {
			place.fail("there are more than %d %s", most, f.Key)
			c.abandoned = true
		}
		if c.abandoned {
			break
		}
		at.list = append(at.list, place)
		if isNull(resolve(node)) && ShapeOf(item.Type) != Scalar {
			place.fail("%s is empty", item.Key)
			continue
		}
		values[i] = c.value(node, item, place)
	}
	return values
}

func (c *codec) table(n *yaml.Node, f Field, at *Place) any {
	values := verbatim{}
	for _, e := range c.entries(n, func(key string) string { return key }) {
		name := e.key.Value
		if value := c.value(e.value, Field{Key: name, Type: Indirect(f.Type).Elem()}, c.enter(at, name, e)); value != nil {
			values[name] = value
		}
	}
	return values
}

// enter makes the place of an entry.
func (c *codec) enter(parent *Place, key string, e entry) *Place {
	place := c.place(e.key)
	if resolve(e.value).Kind == yaml.ScalarNode && !isNull(e.value) {
		place.at = positionOf(e.value)
	}
	if parent.keys == nil {
		parent.keys = map[string]*Place{}
	}
	parent.keys[key] = place
	return place
}

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, then those that "<<" adds to them.
// Two keys are the same if fold makes them so.
func (c *codec) entries(n *yaml.Node, fold func(string) string) []entry {
	var found []entry
	var merged []*yaml.Node
	seen := make(map[string]*yaml.Node, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), pair[1]
		switch first := seen[fold(key.Value)]; {
		case key.Kind != yaml.ScalarNode:
			c.place(key).fail("a key must be text; put quotes around a template or other text that begins with {")
		case key.Tag == "!!merge" && resolve(value).Kind == yaml.SequenceNode:
			merged = append(merged, resolve(value).Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case first != nil:
			c.place(key).fail("duplicate key %.100q, first given on line %d", key.Value, first.Line)
		default:
			seen[fold(key.Value)] = key
			found = append(found, entry{key, value})
		}
	}
	for _, source := range merged {
		if resolve(source).Kind != yaml.MappingNode {
			c.place(source).fail("<< takes keys with values, or a list of such")
			continue
		}
		for _, e := range c.entries(resolve(source), fold) {
			if seen[fold(e.key.Value)] == nil {
				seen[fold(e.key.Value)] = e.key
				found = append(found, e)
			}
		}
	}
	return found
}
