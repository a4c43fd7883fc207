package docs_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// object is a YAML mapping of a kind that is not yet known.
type object = map[string]any

var fileName = regexp.MustCompile(`^# ([\w.-]+\.ya?ml)\b`)

func (f folder) checkYAML(t *testing.T, b block, later []block) {
	name := ""
	if match := fileName.FindStringSubmatch(b.text); match != nil {
		name = match[1]
		f.save(t, name, b.text)
	}
	var document object
	if err := yaml.Unmarshal([]byte(b.text), &document); err != nil {
		t.Fatalf("an example must show its top-level keys: %v", err)
	}
	switch {
	case name != "" && len(later) > 0 && strings.Contains(later[0].text, name) && strings.Contains(later[0].text, "$ echo $?"):
		// The file is faulty on purpose, and the next block checks how.
	case name == "alertmanager.yml":
		amtest.StartWithConfig(t, b.text)
	case document["tests"] != nil:
		f.save(t, "example_test.yaml", b.text)
		if output, status := f.run(t, "routes", "test", "example_test.yaml"); status != 0 {
			t.Error(output)
		}
	case document["apiVersion"] != nil, name == "kustomization.yaml":
		// Kubernetes's own formats only have to parse.
	case name == "values.yaml":
		checkValues(t, document)
	default:
		checkConfig(t, b.text, document)
	}
}

func compile(t *testing.T, path ...string) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(tools.Root(t, path...))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func checkValues(t *testing.T, values object) {
	schema := compile(t, "deploy", "chart", "values.schema.json")
	for key, value := range values {
		if property := schema.Properties[key]; property == nil {
			t.Errorf("the chart has no value %s", key)
		} else if err := property.Validate(value); err != nil {
			t.Error(err)
		}
	}
	if inline, ok := values["config"].(object); ok {
		checkConfig(t, "", inline)
	}
}

// checkConfig wants no warning from a whole config. A fragment is given what it
// lacks, and must then be valid.
func checkConfig(t *testing.T, text string, document object) {
	schema := compile(t, "config", "config.schema.json")
	whole := text != "" && document["cluster"] != nil && document["route"] != nil && document["receivers"] != nil
	if !whole {
		document = complete(document, schema)
		completed, err := yaml.Marshal(document)
		if err != nil {
			t.Fatal(err)
		}
		text = string(completed)
	}
	cfg, err := config.Parse("example", []byte(text))
	if err != nil {
		t.Fatalf("%v\nA block that is no config needs a first line such as \"# values.yaml\". It was read as:\n%s", err, text)
	}
	if whole && len(cfg.Warnings) > 0 {
		t.Error(cfg.Warnings)
	}
	if err := schema.Validate(document); err != nil {
		t.Error(err)
	}
}

// complete makes a config of some top-level keys, or of the keys of one route or
// receiver, and defines each receiver that the fragment only names.
func complete(fragment object, schema *jsonschema.Schema) object {
	has := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return fragment[key] != nil })
	}
	whole := object{"route": object{"drop": true}}
	switch {
	case has(slices.Collect(maps.Keys(schema.Properties))...):
		maps.Copy(whole, fragment)
	case has("matchers", "routes", "receiver"):
		whole["route"] = object{"receiver": "parent", "routes": []any{fragment}}
	default:
		receiver := object{"name": "example"}
		if !has("alertmanager", "slack", "kafka", "webhook", "stdout") {
			receiver["stdout"] = object{}
		}
		maps.Copy(receiver, fragment)
		whole["receivers"] = []any{receiver}
	}
	if whole["receivers"] != nil {
		return whole
	}
	names := map[any]bool{"example": true}
	collectReceivers(whole["route"], names)
	collectReceivers(whole["mutes"], names)
	var receivers []any
	for name := range names {
		receivers = append(receivers, object{"name": name, "stdout": object{}})
	}
	whole["receivers"] = receivers
	return whole
}

func collectReceivers(value any, into map[any]bool) {
	switch value := value.(type) {
	case string:
		into[value] = true
	case []any:
		for _, item := range value {
			collectReceivers(item, into)
		}
	case object:
		for _, key := range []string{"receiver", "receivers", "routes"} {
			collectReceivers(value[key], into)
		}
	}
}

// checkJSON also holds an example of the record to the record's own fields.
func checkJSON(t *testing.T, b block) {
	if !json.Valid([]byte(b.text)) {
		t.Fatal("not valid JSON")
	}
	var document object
	if json.Unmarshal([]byte(b.text), &document) != nil {
		return
	}
	if document["route"] != nil && document["receivers"] != nil {
		checkConfig(t, b.text, document)
	}
	if document["fingerprint"] != nil && document["sequence"] != nil {
		decoder := json.NewDecoder(bytes.NewBufferString(b.text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(new(violation.Notification)); err != nil {
			t.Error(err)
		}
	}
}
