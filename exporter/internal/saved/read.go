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
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/manifest"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// Input is the objects of some files, in order, without Secrets.
type Input struct {
	// Ignored counts the objects that can show no violation themselves, such as Services.
	Ignored int
	records []record
	kinds   map[string]decode.Kind
	logs    []logFile
	files   int
}

type record struct {
	place
	kind decode.Kind
	// change is ADDED, MODIFIED or DELETED, and empty for an object that was saved as it stood.
	change string
	// time is zero if the file gives none.
	time   time.Time
	object packed
	// newerEvent says that object is an events.k8s.io Event.
	newerEvent bool
}

// place is where an object begins.
type place struct {
	manifest.Place
	// file tells apart files of the same name.
	file int
}

func (p place) errorf(format string, args ...any) error { return p.Errorf(format, args...) }

// Read adds a file of objects, lists and watch events, or an engine's audit log.
// Errors name the file and the line.
func (in *Input) Read(name string, file io.Reader) error {
	in.files++
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), headSize)
	head, err := text.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", name, err)
	}
	if log, found := recognizeLog(head); found {
		return in.readLog(name, text, log)
	}
	err = manifest.Reader{Each: in.add}.Read(name, text)
	if errors.Is(err, manifest.ErrNoObject) {
		return fmt.Errorf("%w; save one with kubectl get -o json or -o yaml", err)
	}
	return err
}

func (in *Input) add(o manifest.Object) error {
	if o.Kind == "" || o.Kind == "WatchEvent" {
		return in.addWatchEvent(o)
	}
	return in.addObject(o, record{})
}

// addObject keeps an object of a kind that is watched. r has what its watch event says of it.
func (in *Input) addObject(o manifest.Object, r record) error {
	if o.Kind == "" {
		return o.Errorf("%w", manifest.ErrNoObject)
	}
	if o.APIVersion == "" {
		return o.Errorf("this %.40q has no apiVersion", o.Kind)
	}
	kind, watched := in.kind(o.APIVersion, o.Kind)
	if !watched || kind.Role == decode.Others {
		in.Ignored++
	}
	if !watched {
		return nil
	}
	r.place, r.kind, r.object = place{o.Place, in.files}, kind, pack(o.JSON)
	r.newerEvent = strings.HasPrefix(strings.ToLower(o.APIVersion), eventsGroup+"/")
	in.records = append(in.records, r)
	return nil
}

func (in *Input) addWatchEvent(o manifest.Object) error {
	var event struct{ Type, Time, Object json.RawMessage }
	if json.Unmarshal(o.JSON, &event) != nil || event.Object == nil {
		return o.Errorf("%w", manifest.ErrNoObject)
	}
	var r record
	if err := json.Unmarshal(event.Type, &r.change); err != nil {
		return o.Errorf(`a watch event needs a "type"`)
	}
	if event.Time != nil && json.Unmarshal(event.Time, &r.time) != nil {
		return o.Errorf(`"time" must be like 2026-01-02T03:04:05Z, not %.40q`, bytes.Trim(event.Time, `"`))
	}
	r.change = strings.ToUpper(strings.TrimSpace(r.change))
	switch r.change {
	case "ADDED", "MODIFIED", "DELETED":
		inner := manifest.Reader{Each: func(object manifest.Object) error { return in.addObject(object, r) }}
		return inner.Value(o.Place, event.Object)
	case "BOOKMARK", "ERROR":
		return nil
	default:
		return o.Errorf(`"type" must be ADDED, MODIFIED or DELETED, not %.40q`, r.change)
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
	kind, found = catalog.Kind(group, name, strings.ToLower(name))
	for _, builtIn := range decode.BuiltIn() {
		if strings.EqualFold(builtIn.Group, group) && strings.EqualFold(builtIn.Name, name) {
			kind, found = builtIn, true
		}
	}
	if !found {
		kind, found = decode.Other(model.KindOf(group, name), strings.ToLower(name))
		kind.New = decode.New[decode.Saved]
	}
	if found {
		if in.kinds == nil {
			in.kinds = map[string]decode.Kind{}
		}
		in.kinds[key] = kind
	}
	return kind, found
}

// Empty reports whether the input has no log, and no object of a kind that is always watched.
func (in *Input) Empty() bool {
	return len(in.logs) == 0 && !slices.ContainsFunc(in.records, func(r record) bool { return r.kind.Role != decode.Others })
}

// HasObjects reports whether the input has any Pod, controller or Namespace.
func (in *Input) HasObjects() bool {
	return slices.ContainsFunc(in.records, func(r record) bool { return r.kind.Role == decode.Objects })
}
