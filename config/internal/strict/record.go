package strict

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/violation-exporter/violation-exporter/routes"
)

// ExtensionPrefix begins the top-level keys that are ignored, so that they can
// hold anchors.
const ExtensionPrefix = "x-"

func (c *codec) record(n *yaml.Node, f Field, at *Place) any {
	if short, ok := c.shorthand(f.Type); ok && n.Kind == yaml.ScalarNode {
		return map[string]any{short.Key: c.scalar(n.Value, short, at)}
	}
	c.records[f.Type]++
	c.enclosing = append(c.enclosing, f)
	defer func() { c.enclosing = c.enclosing[:len(c.enclosing)-1] }()

	values := map[string]any{}
	read := func(field Field, e entry) {
		if value := c.value(e.value, field, c.enter(at, field.Key, e)); value != nil {
			values[field.Key] = value
		}
	}
	var unknown []entry
	for _, e := range c.entries(n, strings.ToLower) {
		key := strings.ToLower(e.key.Value)
		if field, ok := c.field(f.Type, key); ok {
			read(field, e)
		} else if len(c.enclosing) > 1 || !strings.HasPrefix(key, ExtensionPrefix) {
			unknown = append(unknown, e)
		}
	}
	// A misspelt key is read as the one that was meant, so that its faults show
	// in the same run and its absence causes no more errors.
	for _, e := range unknown {
		meant, ok := c.field(f.Type, c.unknownKey(e.key, f.Type))
		if !ok || at.Has(meant.Key) {
			continue
		}
		if value := resolve(e.value); c.fits(value, meant.Type) && !isNull(value) {
			read(meant, e)
		} else {
			c.enter(at, meant.Key, e).failed = true
		}
	}
	for _, field := range c.fieldsOf(f.Type) {
		if field.Is("required") && !at.Has(field.Key) {
			c.doc.errors.add(at.at, "%s needs the key %q", f.Key, field.Key)
			c.enter(at, field.Key, entry{n, n}).failed = true
		}
	}
	return values
}

// unknownKey reports a key that record t lacks, and returns the one that was
// probably meant, if any.
func (c *codec) unknownKey(key *yaml.Node, t reflect.Type) string {
	at, name := c.place(key), strings.ToLower(key.Value)
	// What follows the colon may be a secret.
	if i := strings.IndexAny(name, ":="); i >= 0 {
		at.fail("write a colon and a space after the key %.100q", name[:i])
		return name[:i]
	}
	if advice, meant := advise(t, name); advice != "" {
		at.fail("unknown key %q; %s", key.Value, advice)
		return meant
	}
	unknown := &routes.UnknownError{What: "key", Got: key.Value}
	var homes []string
	for _, field := range c.fieldsOf(t) {
		unknown.Known = append(unknown.Known, field.Key)
		if _, ok := c.field(field.Type, name); ok {
			homes = append(homes, field.Key)
		}
	}
	for _, outer := range slices.Backward(c.enclosing) {
		if _, ok := c.field(outer.Type, name); ok && len(homes) == 0 {
			homes = append(homes, outer.Key)
		}
	}
	if len(homes) == 0 {
		at.fail("%v", unknown)
		return unknown.Nearest()
	}
	hint := ""
	if nearest := unknown.Nearest(); nearest != "" {
		hint = `, or did you mean "` + nearest + `"?`
	}
	home := strings.Replace(strings.Join(homes, " or "), "the file", "the top level", 1)
	at.fail("unknown key %q here; it belongs in %s, so check its indentation%s", key.Value, home, hint)
	return unknown.Nearest()
}

func (c *codec) fieldsOf(t reflect.Type) []Field {
	fields, ok := c.fields[t]
	if !ok {
		if ShapeOf(t) == Record {
			fields = Fields(t)
		}
		c.fields[t] = fields
	}
	return fields
}

func (c *codec) field(t reflect.Type, key string) (Field, bool) {
	return c.find(t, func(f Field) bool { return f.Key == key })
}

func (c *codec) shorthand(t reflect.Type) (Field, bool) {
	return c.find(t, func(f Field) bool { return f.Is("shorthand") })
}

func (c *codec) find(t reflect.Type, wanted func(Field) bool) (Field, bool) {
	fields := c.fieldsOf(t)
	if i := slices.IndexFunc(fields, wanted); i >= 0 {
		return fields[i], true
	}
	return Field{}, false
}
