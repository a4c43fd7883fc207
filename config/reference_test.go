package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
)

const (
	referenceFile = "../docs/configuration.md"
	// referenceMark begins the part of the page that is made from the struct tags.
	referenceMark = "<!-- The rest of this page is written by: go test ./config -update -->\n"
)

// section is a part of the reference: one struct, under all the keys that hold it.
type section struct {
	record reflect.Type
	keys   []string
}

type reference []*section

func (r *reference) find(t reflect.Type) *section {
	if i := slices.IndexFunc(*r, func(s *section) bool { return s.record == t }); i >= 0 {
		return (*r)[i]
	}
	return nil
}

// ownFields leaves out squashed structs, which several sinks share.
func ownFields(t reflect.Type) (own []strict.Field, shared []reflect.Type) {
	for f := range t.Fields() {
		if key := f.Tag.Get("mapstructure"); key == ",squash" {
			shared = append(shared, f.Type)
		} else if key != "" {
			own = append(own, strict.Field{Key: key, Type: f.Type, Tag: f.Tag})
		}
	}
	return own, shared
}

func (r *reference) add(t reflect.Type, key string) {
	t = strict.Indirect(t)
	switch strict.ShapeOf(t) {
	case strict.List, strict.Table:
		r.add(t.Elem(), key)
	case strict.Record:
		if known := r.find(t); known != nil {
			if !slices.Contains(known.keys, key) {
				known.keys = append(known.keys, key)
			}
			return
		}
		if slices.ContainsFunc(*r, func(s *section) bool { return s.keys[0] == key }) {
			key = t.Name()
		}
		*r = append(*r, &section{t, []string{key}})
		own, shared := ownFields(t)
		for _, f := range own {
			r.add(f.Type, f.Key)
		}
		for _, part := range shared {
			r.add(part, strings.Replace(part.Name(), "Config", "HTTP", 1)+" settings")
		}
	case strict.Scalar:
	}
}

func (s *section) title() string { return strings.Join(s.keys, ", ") }

func (s *section) link(text string) string {
	anchor := strings.NewReplacer(",", "", " ", "-").Replace(strings.ToLower(s.title()))
	return fmt.Sprintf("[%s](#%s)", text, anchor)
}

// describeType returns what the reference calls a type, and the section of the
// object that it holds, if any. Text and a plain object need no word.
func (r *reference) describeType(t reflect.Type, enum []string) (string, *section) {
	t = strict.Indirect(t)
	switch strict.ShapeOf(t) {
	case strict.List:
		item, holds := r.describeType(t.Elem(), enum)
		return strings.TrimSuffix("list of "+item, " of "), holds
	case strict.Table:
		item, holds := r.describeType(t.Elem(), enum)
		return strings.TrimSuffix("map of "+item, " of "), holds
	case strict.Record:
		return "", r.find(t)
	default:
		if enum != nil {
			return "`" + strings.Join(enum, "`, `") + "`", nil
		}
		name, _ := scalar(t)
		return strings.TrimPrefix(name, "text"), nil
	}
}

// fileSuffix ends a key that names a file with the value of the key without it.
const fileSuffix = "_file"

func hasKey(fields []strict.Field, key string) bool {
	return slices.ContainsFunc(fields, func(f strict.Field) bool { return f.Key == key })
}

var markup = regexp.MustCompile(`[*<~]`)

// entry returns the line of a key, which its _file twin shares.
func (r *reference) entry(f strict.Field, siblings []strict.Field) string {
	typeName, holds := r.describeType(f.Type, f.Enum())
	head := "`" + f.Key + "`"
	if holds != nil {
		head = holds.link(head)
	}
	if hasKey(siblings, f.Key+fileSuffix) {
		head += ", `" + f.Key + fileSuffix + "`"
	}
	if typeName != "" {
		head += " (" + typeName + ")"
	}
	meaning := markup.ReplaceAllString(description(f), `\$0`)
	if f.Is("required") {
		meaning += " Required."
	}
	return fmt.Sprintf("- %s: %s\n", head, meaning)
}

func (r *reference) markdown() string {
	var b strings.Builder
	for _, s := range *r {
		fmt.Fprintf(&b, "\n### %s\n\n", s.title())
		own, shared := ownFields(s.record)
		for _, f := range own {
			inline, isFile := strings.CutSuffix(f.Key, fileSuffix)
			if !isFile || !hasKey(own, inline) {
				b.WriteString(r.entry(f, own))
			}
		}
		for _, part := range shared {
			fmt.Fprintf(&b, "- The keys of %s.\n", r.find(part).link(r.find(part).title()))
		}
	}
	return b.String()
}

func TestReferenceIsInStep(t *testing.T) {
	prose, _, found := strings.Cut(read(t, referenceFile), referenceMark)
	if !found {
		t.Fatalf("%s lacks the line %s", referenceFile, referenceMark)
	}
	var r reference
	r.add(reflect.TypeFor[file](), "Top level")
	keepInStep(t, referenceFile, prose+referenceMark+r.markdown())
}
