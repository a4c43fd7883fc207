// Package recording reads the recordings in test/recordings and plays them into a real API server.
package recording

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// Recording is one folder of test/recordings.
type Recording struct {
	Name string
	// Files holds the path of timeline.jsonl and, if there is one, of then-fixed.jsonl.
	Files               []string
	Timeline, ThenFixed []Line
	Expected            []Violation
}

// Line is one watch event.
type Line struct {
	Time   time.Time                  `json:"time"`
	Type   watch.EventType            `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

// Key tells the violations of a recording apart.
type Key struct {
	Namespace, Kind, Name, Engine, Policy, Rule string
}

func (k Key) String() string {
	return strings.Join([]string{cmp.Or(k.Namespace, "-"), k.Kind, k.Name, k.Engine, k.Policy, cmp.Or(k.Rule, "-")}, " ")
}

// Violation is a row of expected.tsv.
type Violation struct {
	Key
	Action  string
	Blocked bool
	// InTheEnd is "firing" or the reason of the ending, after then-fixed.jsonl; empty if there is no such file.
	InTheEnd string
}

// Names lists the recordings.
func Names(tb proc.T) []string {
	tb.Helper()
	files, err := filepath.Glob(tools.Root(tb, "test", "recordings", "*", "timeline.jsonl"))
	if err != nil || len(files) == 0 {
		tb.Fatalf("no recordings: %v", err)
	}
	for i, file := range files {
		files[i] = filepath.Base(filepath.Dir(file))
	}
	return files
}

// Read reads a recording by the name of its folder.
func Read(tb proc.T, name string) *Recording {
	tb.Helper()
	dir := tools.Root(tb, "test", "recordings", name)
	r := &Recording{Name: name, Files: []string{filepath.Join(dir, "timeline.jsonl")}}
	r.Timeline = readLines(tb, r.Files[0])
	fixed := filepath.Join(dir, "then-fixed.jsonl")
	if _, err := os.Stat(fixed); !errors.Is(err, fs.ErrNotExist) {
		r.Files = append(r.Files, fixed)
		r.ThenFixed = readLines(tb, fixed)
	}
	r.Expected = readExpected(tb, filepath.Join(dir, "expected.tsv"))
	return r
}

func open(tb proc.T, path string) io.Reader {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return strings.NewReader(string(data))
}

func readLines(tb proc.T, path string) []Line {
	tb.Helper()
	var lines []Line
	for decoder := json.NewDecoder(open(tb, path)); decoder.More(); {
		var line Line
		if err := decoder.Decode(&line); err != nil {
			tb.Fatalf("%s:%d: %v", path, len(lines)+1, err)
		}
		lines = append(lines, line)
	}
	return lines
}

func readExpected(tb proc.T, path string) []Violation {
	tb.Helper()
	reader := csv.NewReader(open(tb, path))
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	if err != nil || len(rows) < 2 {
		tb.Fatalf("%s: %d rows: %v", path, len(rows), err)
	}
	var violations []Violation
	for _, row := range rows[1:] {
		cell := func(column string) string {
			if i := slices.Index(rows[0], column); i >= 0 && row[i] != "-" {
				return row[i]
			}
			return ""
		}
		violations = append(violations, Violation{
			Key:    Key{cell("namespace"), cell("kind"), cell("name"), cell("engine"), cell("policy"), cell("rule")},
			Action: cell("action"), Blocked: cell("blocked") == "true", InTheEnd: cell("in_the_end"),
		})
	}
	return violations
}
