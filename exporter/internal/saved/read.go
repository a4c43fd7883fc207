// Package saved reads API objects from files, and plays them into a pipeline on
// the files' own clock.
package saved

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	yamlutil "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
)

// Input is the objects of some files, in order, without the kinds that are not watched.
type Input struct {
	// Ignored counts the objects of other kinds.
	Ignored int
	records []record
	kinds   map[string]decode.Kind
}

type record struct {
	kind decode.Kind
	// change is ADDED, MODIFIED or DELETED, and empty for an object that was saved as it stood.
	change string
	// time is zero if the file gives none.
	time   time.Time
	object json.RawMessage
	// newerEvent says that object is an events.k8s.io Event.
	newerEvent bool
	// place is the file and the line or document.
	place string
}

// envelope is an object, a list of them, or a watch event.
type envelope struct {
	APIVersion, Kind string
	Items            []json.RawMessage
	// An Event has a type too, and some kinds have fields by the other names.
	Type, Time, Object json.RawMessage
}

// Read adds a file of JSON values or YAML documents, in UTF-8 or, with a
// byte-order mark, UTF-16. Errors name the file and the line or document.
func (in *Input) Read(name string, file io.Reader) error {
	data, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	switch text := bytes.TrimSpace(data); {
	case len(text) == 0:
		return fmt.Errorf("%s: the file is empty", name)
	case text[0] == '{' || text[0] == '[':
		return in.readJSON(name, data)
	default:
		return in.readYAML(name, data)
	}
}

func (in *Input) readJSON(name string, data []byte) error {
	line, counted := 1, 0
	place := func(offset int) string {
		line, counted = line+bytes.Count(data[counted:offset], []byte("\n")), offset
		return fmt.Sprintf("%s:%d", name, line)
	}
	for values := json.NewDecoder(bytes.NewReader(data)); ; {
		start := len(data) - len(bytes.TrimLeft(data[values.InputOffset():], " \t\r\n"))
		var value json.RawMessage
		err := values.Decode(&value)
		switch syntax, malformed := errors.AsType[*json.SyntaxError](err); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("%s: the file ends in the middle of the JSON value that begins here", place(start))
		case malformed:
			// A stream's offsets leave out the space between values, so find the fault again.
			if again, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[start:], &value)); ok {
				syntax = again
			}
			return fmt.Errorf("%s: not JSON: %w", place(min(start+max(int(syntax.Offset)-1, 0), len(data))), syntax)
		case err != nil:
			return fmt.Errorf("%s: %w", place(start), err)
		}
		if err := in.add(value, record{place: place(start)}, envelope{}, 0); err != nil {
			return err
		}
	}
}

func (in *Input) readYAML(name string, data []byte) error {
	documents := yamlutil.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for n := 1; ; n++ {
		place := fmt.Sprintf("%s: document %d", name, n)
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			document, err = yaml.YAMLToJSON(document)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		if string(document) == "null" {
			continue
		}
		if err := in.add(document, record{place: place}, envelope{}, 0); err != nil {
			return err
		}
	}
}

// maxNesting allows a watch event in an array in a list.
const maxNesting = 4

// add takes one value. The items of a list, as the API returns it, have only the list's kind.
func (in *Input) add(value json.RawMessage, r record, list envelope, depth int) error {
	var e envelope
	var err error
	if bytes.HasPrefix(value, []byte("[")) {
		e.Kind, err = "List", json.Unmarshal(value, &e.Items)
	} else {
		err = json.Unmarshal(value, &e)
	}
	if e.Kind == "" && e.Object == nil {
		e.APIVersion, e.Kind = list.APIVersion, strings.TrimSuffix(list.Kind, "List")
	}
	switch {
	case depth > maxNesting || e.Kind == "" && e.Object == nil || err != nil && (e.Kind == "" || e.APIVersion == ""):
		return fmt.Errorf("%s: not a Kubernetes object, a list or a watch event; save one with kubectl get -o json or -o yaml", r.place)
	case e.Kind == "":
		return in.addChange(e, r, depth)
	case strings.HasSuffix(e.Kind, "List") && (e.Items != nil || e.Kind == "List"):
		place := r.place
		for i, item := range e.Items {
			r.place = fmt.Sprintf("%s: item %d", place, i+1)
			if err := in.add(item, r, e, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	kind, watched := in.kind(e.APIVersion, e.Kind)
	if !watched {
		in.Ignored++
		return nil
	}
	r.kind, r.object, r.newerEvent = kind, value, strings.HasPrefix(e.APIVersion, eventsGroup+"/")
	in.records = append(in.records, r)
	return nil
}

func (in *Input) addChange(e envelope, r record, depth int) error {
	if err := json.Unmarshal(e.Type, &r.change); err != nil {
		return fmt.Errorf(`%s: a watch event needs a "type"`, r.place)
	}
	if e.Time != nil {
		if err := json.Unmarshal(e.Time, &r.time); err != nil {
			return fmt.Errorf(`%s: "time" must be like 2026-01-02T03:04:05Z, not %.40s`, r.place, e.Time)
		}
	}
	switch r.change = strings.ToUpper(strings.TrimSpace(r.change)); r.change {
	case "ADDED", "MODIFIED", "DELETED":
		return in.add(e.Object, r, envelope{}, depth+1)
	case "BOOKMARK", "ERROR":
		return nil
	default:
		return fmt.Errorf(`%s: "type" must be ADDED, MODIFIED or DELETED, not %.40q`, r.place, r.change)
	}
}

const eventsGroup = "events.k8s.io"

func (in *Input) kind(apiVersion, name string) (decode.Kind, bool) {
	group, _, grouped := strings.Cut(apiVersion, "/")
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
