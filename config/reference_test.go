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

// section is a table of the reference: one struct, under all the keys that hold it.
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
	switch t = strict.Indirect(t); strict.ShapeOf(t) {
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

func (r *reference) typeName(t reflect.Type, enum []string) string {
	switch t = strict.Indirect(t); strict.ShapeOf(t) {
	case strict.List:
		return "list of " + r.typeName(t.Elem(), enum)
	case strict.Table:
		return "map of " + r.typeName(t.Elem(), enum)
	case strict.Record:
		return r.find(t).link("object")
	default:
		if enum != nil {
			return "`" + strings.Join(enum, "`, `") + "`"
		}
		name, _ := scalar(t)
		return name
	}
}

var markup = regexp.MustCompile(`[|*<~]`)

func (r *reference) markdown() string {
	var b strings.Builder
	for _, s := range *r {
		fmt.Fprintf(&b, "\n### %s\n\n| Key | Type | Meaning |\n| --- | --- | --- |\n", s.title())
		own, shared := ownFields(s.record)
		for _, f := range own {
			meaning := markup.ReplaceAllString(description(f), `\$0`)
			if f.Is("required") {
				meaning += " Required."
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", f.Key, r.typeName(f.Type, f.Enum()), meaning)
		}
		for _, part := range shared {
			fmt.Fprintf(&b, "\nThe %s go beside these keys.\n", r.find(part).link(r.find(part).title()))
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
