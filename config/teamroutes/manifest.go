package teamroutes

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
	kubejson "sigs.k8s.io/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/internal/strict"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
)

const apiVersion = v1alpha1.Group + "/" + v1alpha1.Version

// ErrNoManifest is the error for a file that holds no Kubernetes object at all.
var ErrNoManifest = errors.New("not a Kubernetes manifest: it has no apiVersion and kind")

// Manifest is a ViolationRoute from a file.
type Manifest struct {
	Object *v1alpha1.ViolationRoute
	File   string
	node   *yaml.Node
}

// Load returns the ViolationRoutes in some files, of which there must be at least one.
func Load(paths []string) ([]Manifest, error) {
	var all []Manifest
	for _, path := range paths {
		data, err := config.Read(path)
		if err != nil {
			return nil, err
		}
		manifests, err := Parse(path, data)
		if err != nil {
			return nil, err
		}
		all = append(all, manifests...)
	}
	if len(all) == 0 && len(paths) > 0 {
		return nil, fmt.Errorf("no %s in %s", v1alpha1.Kind, strings.Join(paths, ", "))
	}
	return all, nil
}

// Parse returns the ViolationRoutes among the manifests of a file, which
// problems call name. It is as strict about their fields as the API server. The
// error for a file with faults is a *config.InvalidError.
func Parse(name string, data []byte) ([]Manifest, error) {
	documents, err := strict.Documents(name, data)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(documents, func(n *yaml.Node) bool { return field(n, "kind") != nil || field(n, "apiVersion") != nil }) {
		return nil, fmt.Errorf("%s: %w", name, ErrNoManifest)
	}
	var manifests []Manifest
	var problems []config.Problem
	for _, document := range documents {
		objects := []*yaml.Node{document}
		if items := field(document, "items"); items != nil && strings.HasSuffix(text(document, "kind"), "List") {
			objects = items.Content
		}
		for _, node := range objects {
			// A slip in either of the two is an error, and not another kind to pass over.
			if !strings.EqualFold(text(node, "kind"), v1alpha1.Kind) && !strings.HasPrefix(text(node, "apiVersion"), v1alpha1.Group) {
				continue
			}
			m := Manifest{Object: &v1alpha1.ViolationRoute{}, File: name, node: node}
			problems = append(problems, m.place(m.decode())...)
			manifests = append(manifests, m)
		}
	}
	if len(problems) > 0 {
		return nil, &config.InvalidError{Problems: problems}
	}
	return manifests, nil
}

// decode fills in the object as kubectl and the API server would.
func (m Manifest) decode() []remark {
	if faults := slips(m.node, ""); len(faults) > 0 {
		return faults
	}
	data, err := yaml.Marshal(withoutAliases(m.node))
	if err == nil {
		data, err = kubeyaml.YAMLToJSONStrict(data)
	}
	if err != nil {
		return []remark{{message: err.Error()}}
	}
	unknown, err := kubejson.UnmarshalStrict(data, m.Object)
	if err != nil {
		return []remark{typeFault(data, err)}
	}
	var faults []remark
	for _, err := range unknown {
		fault := remark{message: err.Error()}
		if named, ok := errors.AsType[kubejson.FieldError](err); ok {
			fault = remark{named.FieldPath(), "unknown field; `kubectl explain violationroute --recursive` lists them"}
		}
		faults = append(faults, fault)
	}
	if m.Object.APIVersion != apiVersion {
		faults = append(faults, remark{"apiVersion", "must be " + apiVersion})
	}
	if m.Object.Kind != v1alpha1.Kind {
		faults = append(faults, remark{"kind", "must be " + v1alpha1.Kind})
	}
	if len(validation.IsDNS1123Subdomain(m.Object.Name)) > 0 {
		faults = append(faults, remark{"metadata.name", "must be given, in lower-case letters, digits, dashes and dots"})
	}
	return faults
}

// slips finds what YAML lets pass and would lose a value: a key that is given
// twice, and a channel whose # has turned it into a comment.
func slips(n *yaml.Node, path string) []remark {
	var faults []remark
	if n.Kind == yaml.SequenceNode {
		for i, item := range n.Content {
			faults = append(faults, slips(item, fmt.Sprintf("%s[%d]", path, i))...)
		}
	}
	if n.Kind != yaml.MappingNode {
		return faults
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		below := strings.TrimPrefix(path+"."+key.Value, ".")
		if seen[key.Value] {
			faults = append(faults, remark{below, fmt.Sprintf("is given again on line %d", key.Line)})
		}
		seen[key.Value] = true
		if key.Value == "target" && value.Tag == "!!null" {
			faults = append(faults, remark{below, "has no value; a channel such as '#alerts' needs quotes, since # begins a comment"})
		}
		faults = append(faults, slips(value, below)...)
	}
	return faults
}

// typeFault names the field whose value has the wrong type. The decoder's error
// leaves out list indexes, so each rule is decoded by itself first.
func typeFault(data []byte, err error) remark {
	var lists struct {
		Spec struct{ Routes, Snoozes []json.RawMessage }
	}
	// If this fails too, the last step finds out why.
	_ = json.Unmarshal(data, &lists)
	for i, item := range lists.Spec.Routes {
		if fault, found := wrongType[v1alpha1.Route](item, fmt.Sprintf("spec.routes[%d]", i)); found {
			return fault
		}
	}
	for i, item := range lists.Spec.Snoozes {
		if fault, found := wrongType[v1alpha1.Snooze](item, fmt.Sprintf("spec.snoozes[%d]", i)); found {
			return fault
		}
	}
	if fault, found := wrongType[v1alpha1.ViolationRoute](data, ""); found {
		return fault
	}
	return remark{message: err.Error()}
}

func wrongType[T any](data []byte, path string) (remark, bool) {
	wrong, found := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(data, new(T)))
	if !found {
		return remark{}, false
	}
	shapes := map[reflect.Kind]string{reflect.Slice: "a list", reflect.Struct: "keys with values", reflect.Map: "keys with values", reflect.Bool: "true or false", reflect.String: "text in quotes"}
	wanted := cmp.Or(shapes[wrong.Type.Kind()], "a whole number")
	return remark{strings.Trim(path+"."+wrong.Field, "."), fmt.Sprintf("must be %s; found: %.40s", wanted, wrong.Value)}, true
}

// withoutAliases returns a copy that stands alone, though an anchor may be in another item of a list.
func withoutAliases(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return withoutAliases(n.Alias)
	}
	plain := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value}
	for _, child := range n.Content {
		plain.Content = append(plain.Content, withoutAliases(child))
	}
	return plain
}

// place gives each remark the line and column of its path, as far as the file has that.
func (m Manifest) place(remarks []remark) []config.Problem {
	var problems []config.Problem
	for _, r := range remarks {
		at := m.node
		for _, step := range strings.FieldsFunc(r.path, func(c rune) bool { return strings.ContainsRune(".[]", c) }) {
			next := field(at, step)
			if i, err := strconv.Atoi(step); err == nil && at.Kind == yaml.SequenceNode && i >= 0 && i < len(at.Content) {
				next = at.Content[i]
			}
			if next == nil {
				break
			}
			at = next
		}
		problems = append(problems, config.Problem{File: m.File, Line: at.Line, Column: at.Column, Message: r.String()})
	}
	return problems
}

// field returns the value of a mapping's key, or nil.
func field(n *yaml.Node, key string) *yaml.Node {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

func text(n *yaml.Node, key string) string {
	if value := field(n, key); value != nil {
		return value.Value
	}
	return ""
}
