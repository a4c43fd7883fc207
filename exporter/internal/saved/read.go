// Package saved reads API objects from files, and plays them into a pipeline on
// the files' own clock.
package saved

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
)

// Input is the objects of some files, in order, without the kinds that are not watched.
type Input struct {
	// Ignored counts the objects of other kinds.
	Ignored int
	records []record
	kinds   map[string]decode.Kind
	files   int
}

type record struct {
	place
	kind decode.Kind
	// change is ADDED, MODIFIED or DELETED, and empty for an object that was saved as it stood.
	change string
	// time is zero if the file gives none.
	time   time.Time
	object json.RawMessage
	// newerEvent says that object is an events.k8s.io Event.
	newerEvent bool
}

// place is where a value begins.
type place struct {
	name string
	// file tells apart files of the same name.
	file, line int
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", p.name, p.line, fmt.Errorf(format, args...))
}

// envelope is an object, a list of them, or a watch event.
type envelope struct {
	APIVersion, Kind string
	// An Event has a type too, and some kinds have fields by the other names.
	Items, Type, Time, Object json.RawMessage
}

// Read adds a file of JSON values or YAML documents, in UTF-8 or, with a
// byte-order mark, UTF-16. Errors name the file and the line.
func (in *Input) Read(name string, file io.Reader) error {
	data, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	in.files++
	start := place{name: name, file: in.files, line: 1}
	data = tidy(data)
	switch text := bytes.TrimSpace(data); {
	case len(text) == 0:
		return fmt.Errorf("%s: the file is empty", name)
	case bytes.IndexByte(text[:min(len(text), 512)], 0) >= 0:
		return fmt.Errorf("%s: not text; unpack it if it is compressed, or save it as UTF-8", name)
	case text[0] == '{' || text[0] == '[':
		return in.readJSON(start, data)
	default:
		return in.readYAML(start, data)
	}
}

// maxNesting allows a watch event in an array in a list.
const maxNesting = 4

// value is one JSON value of a file.
type value struct {
	json.RawMessage
	// itemLines, if the file is not JSON, has the lines on which a list's items begin.
	itemLines []int
	// list is what holds the value. As the API returns a list, its items have no kind of their own.
	list  *envelope
	depth int
}

func (in *Input) add(v value, r record) error {
	var e envelope
	var err error
	if bytes.HasPrefix(v.RawMessage, []byte("[")) {
		e.Kind, e.Items = "List", v.RawMessage
	} else {
		err = json.Unmarshal(v.RawMessage, &e)
	}
	if e.Kind == "" && e.Object == nil && v.list != nil {
		e.APIVersion, e.Kind = v.list.APIVersion, strings.TrimSuffix(v.list.Kind, "List")
	}
	e.APIVersion, e.Kind = strings.TrimSpace(e.APIVersion), strings.TrimSpace(e.Kind)
	switch {
	case err != nil || v.depth > maxNesting || e.Kind == "" && e.Object == nil:
		return r.errorf("not a Kubernetes object, a list or a watch event; save one with kubectl get -o json or -o yaml")
	case e.Kind == "" || e.Kind == "WatchEvent":
		return in.addChange(v, &e, r)
	case strings.EqualFold(e.Kind, "List") || strings.HasSuffix(e.Kind, "List") && e.Items != nil:
		return in.addItems(v, &e, r)
	case e.APIVersion == "":
		return r.errorf("this %.40q has no apiVersion", e.Kind)
	}
	kind, watched := in.kind(e.APIVersion, e.Kind)
	if !watched {
		in.Ignored++
		return nil
	}
	r.kind, r.object, r.newerEvent = kind, v.RawMessage, strings.HasPrefix(strings.ToLower(e.APIVersion), eventsGroup+"/")
	in.records = append(in.records, r)
	return nil
}

func (in *Input) addItems(v value, list *envelope, r record) error {
	var items []json.RawMessage
	if list.Items != nil && json.Unmarshal(list.Items, &items) != nil {
		return r.errorf(`the "items" of a list must be an array`)
	}
	// Each item is a copy of a stretch of the list, and they come in order.
	counted := 0
	searched := max(bytes.Index(v.RawMessage, list.Items), 0)
	for i, item := range items {
		start := searched + bytes.Index(v.RawMessage[searched:], item)
		r.line += bytes.Count(v.RawMessage[counted:start], []byte("\n"))
		counted, searched = start, start+len(item)
		if len(v.itemLines) == len(items) {
			r.line = v.itemLines[i]
		}
		if err := in.add(value{RawMessage: item, list: list, depth: v.depth + 1}, r); err != nil {
			return err
		}
	}
	return nil
}

func (in *Input) addChange(v value, e *envelope, r record) error {
	if err := json.Unmarshal(e.Type, &r.change); err != nil {
		return r.errorf(`a watch event needs a "type"`)
	}
	if e.Time != nil && json.Unmarshal(e.Time, &r.time) != nil {
		return r.errorf(`"time" must be like 2026-01-02T03:04:05Z, not %.40q`, bytes.Trim(e.Time, `"`))
	}
	switch r.change = strings.ToUpper(strings.TrimSpace(r.change)); r.change {
	case "ADDED", "MODIFIED", "DELETED":
		return in.add(value{RawMessage: e.Object, depth: v.depth + 1}, r)
	case "BOOKMARK", "ERROR":
		return nil
	default:
		return r.errorf(`"type" must be ADDED, MODIFIED or DELETED, not %.40q`, r.change)
	}
}

const eventsGroup = "events.k8s.io"

func (in *Input) kind(apiVersion, name string) (decode.Kind, bool) {
	group, _, grouped := strings.Cut(strings.ToLower(apiVersion), "/")
	if !grouped || group == eventsGroup {
		group = ""
	}
	key := strings.ToLower(name + "." + group)
	kind, found := in.kinds[key]
	if found {
		return kind, true
	}
	// A file does not give the plural, and nothing that is read from one needs it.
	kind, found = decode.Optional(group, name, strings.ToLower(name))
	for _, builtIn := range decode.BuiltIn() {
		if strings.EqualFold(builtIn.Group, group) && strings.EqualFold(builtIn.Name, name) {
			kind, found = builtIn, true
		}
	}
	if found {
		if in.kinds == nil {
			in.kinds = map[string]decode.Kind{}
		}
		in.kinds[key] = kind
	}
	return kind, found
}

// Empty reports whether the input has no object of a kind that is watched.
func (in *Input) Empty() bool { return len(in.records) == 0 }

// HasObjects reports whether the input has any Pod, controller or Namespace.
func (in *Input) HasObjects() bool {
	return slices.ContainsFunc(in.records, func(r record) bool { return r.kind.Role == decode.Objects })
}
