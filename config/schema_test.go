package config

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
)

const schemaFile = "config.schema.json"

var update = flag.Bool("update", false, "rewrite the schema and the config reference from the code")

// keepInStep compares a file with what the code gives or, with -update, writes it.
func keepInStep(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, read(t, path)); diff != "" {
		t.Errorf("%s is out of date; run: go test ./config -update\n%s", path, diff)
	}
}

// schema is the part of JSON Schema draft 7 that the config needs.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Maximum     *int               `json:"maximum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterns    map[string]*schema `json:"patternProperties,omitempty"`
	Others      json.RawMessage    `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

const durationPattern = `0|([0-9.]+(ns|us|ms|s|m|h|d|w|y))+`

// scalar returns what the reference calls a type, and its schema.
func scalar(t reflect.Type) (string, *schema) {
	t = strict.Indirect(t)
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return "duration", &schema{Type: []string{"string", "integer"}, Pattern: "^(" + durationPattern + ")$", Maximum: new(0)}
	case t == reflect.TypeFor[repeatInterval]():
		return "duration or `never`", &schema{Type: []string{"string"}, Pattern: "^(never|" + durationPattern + ")$"}
	case t == reflect.TypeFor[time.Time]():
		return "time", &schema{Type: []string{"string"}, Pattern: "^[0-9]{4}-[0-9]{2}-[0-9]{2}"}
	case t == reflect.TypeFor[size]():
		return "size", &schema{Type: []string{"string", "integer"}, Pattern: "^[0-9]"}
	case t.Kind() == reflect.Bool:
		return "boolean", &schema{Type: []string{"boolean"}}
	case t.Kind() == reflect.Int:
		return "integer", &schema{Type: []string{"integer"}}
	default:
		return "text", &schema{Type: []string{"string", "number", "boolean"}}
	}
}

type schemaWriter struct {
	t           *testing.T
	definitions map[string]*schema
}

func (w schemaWriter) value(t reflect.Type, enum []string) *schema {
	t = strict.Indirect(t)
	switch strict.ShapeOf(t) {
	case strict.List:
		item := w.value(t.Elem(), enum)
		list := &schema{Type: []string{"array", "null"}, Items: item}
		if strict.ShapeOf(t.Elem()) == strict.Scalar {
			return &schema{AnyOf: []*schema{list, item}}
		}
		return list
	case strict.Table:
		return &schema{Type: []string{"object", "null"}, Others: w.encode(w.value(t.Elem(), enum))}
	case strict.Record:
		if t.Name() == "" {
			return w.record(t)
		}
		if w.definitions[t.String()] == nil {
			// A route holds routes, so it is defined before it is filled in.
			defined := &schema{}
			w.definitions[t.String()] = defined
			*defined = *w.record(t)
		}
		// Draft 7 ignores a description beside $ref.
		return &schema{AnyOf: []*schema{{Ref: "#/definitions/" + t.String()}}}
	default:
		if enum != nil {
			return &schema{Enum: enum}
		}
		_, s := scalar(t)
		return s
	}
}

func (w schemaWriter) record(t reflect.Type) *schema {
	s := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Others: json.RawMessage("false")}
	for _, f := range strict.Fields(t) {
		property := w.value(f.Type, f.Enum())
		property.Description = description(f)
		if f.Tag.Get("doc") == "" {
			w.t.Errorf("%s has no doc tag for %s", t, f.Key)
		}
		s.Properties[f.Key] = property
		if f.Is("required") {
			s.Required = append(s.Required, f.Key)
		}
		if f.Is("shorthand") {
			s.Type = append([]string{"object"}, property.Type...)
		}
	}
	return s
}

func description(f strict.Field) string {
	text := f.Tag.Get("doc")
	if value := f.Tag.Get("default"); value != "" {
		text += " Default: " + strings.ReplaceAll(value, ",", ", ") + "."
	}
	return text
}

func (w schemaWriter) encode(s *schema) []byte {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		w.t.Fatal(err)
	}
	return data
}

func TestSchemaIsInStep(t *testing.T) {
	w := schemaWriter{t, map[string]*schema{}}
	root := w.record(reflect.TypeFor[file]())
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "violation-exporter config"
	root.Type, root.Patterns, root.Definitions = []string{"object"}, map[string]*schema{"^" + strict.ExtensionPrefix: {}}, w.definitions
	keepInStep(t, schemaFile, string(w.encode(root))+"\n")
}

func TestSchemaAndLoaderAgree(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		read(t, example): true,
		noisy:            true,
		child("matchers: stuck=true, for: 0, repeat_interval: never, labels: {a: 1}"): true,
		sink("stdout: "):                       true,
		someRoute:                              false,
		minimal + "clutser: c":                 false,
		child("routes: [{receivr: log}]"):      false,
		child("for: 30"):                       false,
		child("for: soon"):                     false,
		child("continue: maybe"):               false,
		child("labels: {a: {kye: b}}"):         false,
		sink("stdout: {format: xml}"):          false,
		sink("slack: {token: t, chanel: a}"):   false,
		minimal + "mutes: [{matchers: [a=b]}]": false,
	} {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		_, loadErr := Parse("config.yaml", []byte(text))
		if schemaErr := compiled.Validate(document); (schemaErr == nil) != valid || (loadErr == nil) != valid {
			t.Errorf("want valid = %v for:\n%s\nschema: %v\nloader: %v", valid, text, schemaErr, loadErr)
		}
	}
}
