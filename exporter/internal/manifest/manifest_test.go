package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
)

// read returns "LINE KIND[ TEMPLATE]" for each object, or the error.
func read(file io.Reader) string {
	var found []string
	reader := Reader{Each: func(o Object) error {
		found = append(found, strings.TrimSpace(fmt.Sprint(o.Line, " ", o.Kind, " ", o.Template)))
		return nil
	}}
	if err := reader.Read("f", file); err != nil {
		return err.Error()
	}
	return strings.Join(found, ", ")
}

const (
	pod      = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"}}`
	podYAML  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n"
	listYAML = "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Pod\n  spec:\n    containers:\n    - name: c\n- apiVersion: apps/v1\n  kind: Deployment\nkind: List\n"
	noObject = "not a Kubernetes object or a list of them"
	table    = "this is the table that kubectl prints for people, which leaves out most of each object; add -o yaml to the command"
)

var files = []struct{ name, text, want string }{
	{"values in a row", pod + pod + "\r\n\r\n" + pod, "1 Pod, 1 Pod, 3 Pod"},
	{"an array", "[\n" + pod + ",\n" + pod + "]", "2 Pod, 3 Pod"},
	{"the API's own list", `{"kind":"JobList","apiVersion":"batch/v1","metadata":{},"items":[` + "\n" + `{"metadata":{}}]}`, "2 Job"},
	{"an empty list", `{"kind":"List","apiVersion":"v1","items":null}`, ""},
	{"items of what is no list", `{"apiVersion":"a/v1","items":[1,2],"kind":"Menu"}`, "1 Menu"},
	{"brackets in strings", `{"kind":"Pod","a":"}\\","b":"\"]"}` + "\n" + pod, "1 Pod, 2 Pod"},
	{"files joined with their marks", "\uFEFF" + pod + "\n\uFEFF" + pod, "1 Pod, 2 Pod"},
	{"pasted from a ticket", "# saved on Friday\n```json\n" + pod + "\n// and\n" + pod + "\n```", "3 Pod, 5 Pod"},
	{"JSON between dashes", pod + "\n---\n" + pod + "\n---\n" + podYAML, "1 Pod, 3 Pod, 5 Pod"},
	{"lines that end in CR", strings.ReplaceAll(podYAML+podYAML, "\n", "\r"), "1 Pod, 5 Pod"},
	{"YAML documents", "%YAML 1.1\n---\n# nothing\n--- # a Pod\n" + podYAML + "---\r\n\n" + podYAML + "...\n---\nnull\n", "5 Pod, 11 Pod"},
	{"helm template", "---\n# Source: shop/templates/a.yaml\n" + podYAML + "---\n" + podYAML, "3 Pod shop/templates/a.yaml, 8 Pod"},
	{"a YAML list", listYAML, "3 Pod, 8 Deployment"},
	{"an indented YAML list", "kind: List\nitems: # two\n  - &a {kind: Pod}\n  # and\n  -\n    *a\n", "3 Pod, 5 Pod"},
	{"a YAML sequence", "- kind: Pod\n- kind: Job\n", "1 Pod, 2 Job"},
	{"YAML lists appended to one file", listYAML + listYAML, "3 Pod, 8 Deployment, 13 Pod, 18 Deployment"},
	{"dashes in a text", podYAML + "  annotations:\n    a: |\n      ---\n      apiVersion: v1\n", "1 Pod"},
	{"flow-style YAML", "{\n  apiVersion: \"v1\",\n  kind: \"Pod\",\n}\n--- {kind: Job}\n", "1 Pod, 5 Job"},

	{"nothing", " \n# at all\n", "f: the file is empty"},
	{"gzip", "\x1f\x8b\x08\x00\x00", "f: not text; unpack it if it is compressed, or save it as UTF-8"},
	{"a table of Events", "LAST SEEN   TYPE      REASON\n5m          Warning   FailedCreate   job/a   Error creating: pods: no\n", "f:1: " + table},
	{"a table under its command", "$ kubectl get events -A\nNAMESPACE   LAST SEEN   TYPE\n", "f:2: " + table},
	{"a table with no heading", "shop   5m    Warning   FailedCreate   job/a   Error creating: no\n", "f:1: " + table},
	{"prose", "hello\n", "f:1: " + noObject},
	{"bad JSON", pod + "\n\n{\n\"a\": 1,\n}\n", "f:5: not JSON: invalid character '}' looking for beginning of object key string"},
	{"a missing brace", pod[:len(pod)-1] + "\n" + pod + "\n", "f:2: not JSON: invalid character '{' after object key:value pair"},
	{"text after JSON", pod + "\nDone.\n", "f:2: not JSON: invalid character 'D' where an object should begin"},
	{"a cut file", pod + "\n" + pod[:20], "f:2: the file ends in the middle of the JSON value that begins here"},
	{"a bad item", `{"kind":"List","items":[` + "\n" + pod + ",\n7]}", "f:3: " + noObject},
	{"bad items", `{"kind":"List","items":7}`, `f:1: the "items" of a list must be an array`},
	{"endless arrays", strings.Repeat("[", 99) + strings.Repeat("]", 99), "f:1: " + noObject},
	{"bad YAML", podYAML + "---\n" + podYAML + "  uid: a: b\n", "f:10: not YAML: mapping values are not allowed in this context"},
	{"tabs", "a:\n\tb: c\n", "f:2: not YAML: found character that cannot start any token; indent with spaces, not tabs"},
	{
		"a no-break space", "a:\u00a0b\nc: d\n",
		"f:2: not YAML: mapping values are not allowed in this context; the document has a no-break space (U+00A0), which YAML does not take for a space",
	},
	{"a repeated key", podYAML + "kind: Job\n", `f:5: not YAML: key "kind" already set in map`},
	{"an anchor in itself", "a: &a [*a]\n", "f:1: not YAML: anchor 'a' value contains itself"},
	{
		"a chart's template", "kind: Pod\nmetadata:\n  name: {{ .Release.Name }}-web\n",
		"f:2: not YAML: did not find expected key; if this is a chart's template, render it with helm template first",
	},
}

func TestFiles(t *testing.T) {
	for _, c := range files {
		if got := read(strings.NewReader(c.text)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestTheLastKeyWinsAsForKubectl(t *testing.T) {
	var got string
	reader := Reader{LastKeyWins: true, Each: func(o Object) error {
		got = string(o.JSON)
		return nil
	}}
	err := reader.Read("f", strings.NewReader("a: &a {x: 1, x: 2, z: 1}\nb: {<<: *a, z: 3}\n"))
	if want := `{"a":{"x":2,"z":1},"b":{"x":2,"z":3}}`; err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAliasBombsAreRefused(t *testing.T) {
	nested := "a0: &a0 [x]\n"
	for i := 1; i < 30; i++ {
		nested += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	repeated := func(size, times int) string {
		return "a: &a " + strings.Repeat("x", size) + "\nb: [" + strings.Repeat("*a,", times) + "]\n"
	}
	const refusal = ": the file's YAML aliases stand for more than the limit of 16 MiB"
	for _, c := range []struct{ name, text, want string }{
		{"nested", nested, "f:1" + refusal},
		{"one long string", repeated(1<<20, 5000), "f:1" + refusal},
		{"over two documents", repeated(1<<14, 10) + "---\n" + repeated(1<<14, 1020), "f:4" + refusal},
	} {
		if got := read(strings.NewReader(c.text)); got != c.want {
			t.Errorf("%s: got %.200s", c.name, got)
		}
	}
}

// endless repeats a text, and counts what was read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(into []byte) (int, error) {
	n := copy(into, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func TestAnEndlessObjectIsRefusedAtTheLimit(t *testing.T) {
	word := strings.Repeat("x", 4000)
	for _, c := range []struct {
		name, start, repeated string
		line                  int
	}{
		{"a YAML string", podYAML + "---\na: ", word, 6},
		{"YAML lines", "a: |\n", "  " + word + "\n", 1},
		{"a YAML item", "items:\n- kind: Pod\n- a: ", word, 3},
		{"a JSON item", `{"items":[` + pod + ",\n" + `{"a":"`, word, 2},
	} {
		rest := &endless{text: c.repeated}
		got := read(io.MultiReader(strings.NewReader(c.start), rest))
		if want := fmt.Sprintf("f:%d: the object that begins here is larger than the limit of 16 MiB", c.line); got != want {
			t.Errorf("%s: got %s", c.name, got)
		}
		if rest.read > MaxObject+2*batchSize {
			t.Errorf("%s: read %d bytes", c.name, rest.read)
		}
	}
}

func TestAnObjectOfCountlessSmallValuesIsRefused(t *testing.T) {
	for _, c := range []struct {
		name, start, repeated string
		line                  int
	}{
		{"a YAML flow sequence", "a: [", "0,", 1},
		{"nested YAML sequences", "a:\n", "- - - - 0\n", 1},
		{"YAML keys in an item", "items:\n- kind: Pod\n- kind: Pod\n", "  a:\n", 3},
		{"a JSON item", `{"items":[` + pod + ",\n" + `{"a":[`, "{},", 2},
	} {
		got := read(io.MultiReader(strings.NewReader(c.start), &endless{text: strings.Repeat(c.repeated, 1000)}))
		if want := fmt.Sprintf("f:%d: the object that begins here has more than the limit of a million values", c.line); got != want {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
	// The limit is for each item, and not for their List.
	item := `{"kind":"Pod","a":[` + strings.Repeat("0,", maxValues/2) + "0]}"
	if got := read(strings.NewReader("[" + item + "," + item + "," + item + "]")); got != "1 Pod, 1 Pod, 1 Pod" {
		t.Errorf("three large items: %s", got)
	}
}

func TestAnEndlessListIsReadAsAStream(t *testing.T) {
	word := strings.Repeat("x", 4000)
	enough := errors.New("enough")
	for start, repeated := range map[string]string{
		"apiVersion: v1\nitems:\n":     "- kind: Pod\n  a: " + word + "\n",
		`{"apiVersion":"v1","items":[`: `{"kind":"Pod","a":"` + word + `"},`,
	} {
		rest, handedOn := &endless{text: repeated}, 0
		reader := Reader{Each: func(Object) error {
			handedOn += len(repeated)
			if ahead := rest.read - handedOn; ahead > batchSize+2*pieceSize {
				return fmt.Errorf("read %d bytes ahead", ahead)
			}
			if handedOn > batchSize+batchSize/4 {
				return enough
			}
			return nil
		}}
		if err := reader.Read("f", io.MultiReader(strings.NewReader(start), rest)); !errors.Is(err, enough) {
			t.Errorf("%q: %v", start, err)
		}
	}
}

// listForm is one way to write a List. An item takes its kind's text, its number and its padding.
type listForm struct{ head, item, separator, tail, kind, fault string }

var listForms = map[string]listForm{
	"kubectl's YAML":  {"apiVersion: v1\nitems:\n", "- %sname: %d\n  pad: %s\n", "", "kind: List\n", "kind: Pod\n  ", "a: b: c\n"},
	"the API's YAML":  {"apiVersion: v1\nitems:\n", "- %sname: %d\n  pad: %s\n", "", "kind: PodList\n", "", "a: b: c\n"},
	"a YAML sequence": {"", "  - %sname: %d\n    pad: %s\n", "\n", "", "kind: Pod\n    ", "    a: b: c\n"},
	"kubectl's JSON":  {"{\n \"items\": [\n", "  {%s\"name\": %d,\n  \"pad\": %q}", ",\n", "\n ],\n \"kind\": \"List\"\n", `"kind": "Pod",`, "x}"},
	"the API's JSON":  {`{"kind":"PodList","items":[`, `{%s"name":%d,"pad":%q}`, ",", "]", "", "x}"},
}

// Wherever the batches of a long List fall, each item comes out once, in order
// and with its line, and a fault after them has its line too.
func TestLongLists(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for name, form := range listForms {
		text := form.head
		var want, got []string
		for i := 0; i < 60; i++ {
			if i > 0 {
				text += form.separator
			}
			want = append(want, fmt.Sprint(strings.Count(text, "\n")+1, " Pod ", i))
			padding := 1 + r.IntN(200)
			if i == 30 {
				padding += pieceSize
			}
			text += fmt.Sprintf(form.item, form.kind, i, strings.Repeat("x", padding))
		}
		text += form.tail
		reader := Reader{batchSize: 1 + r.IntN(500), Each: func(o Object) error {
			var fields struct{ Name int }
			err := json.Unmarshal(o.JSON, &fields)
			got = append(got, fmt.Sprint(o.Line, " ", o.Kind, " ", fields.Name))
			return err
		}}
		closing := ""
		if strings.HasPrefix(text, "{") {
			closing = "}"
		}
		if err := reader.Read("f", strings.NewReader(text+closing)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		place := fmt.Sprintf("f:%d: not ", strings.Count(text, "\n")+1)
		if err := reader.Read("f", strings.NewReader(text+form.fault)); err == nil || !strings.HasPrefix(err.Error(), place) {
			t.Errorf("%s: got %v, want %s", name, err, place)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range files {
		f.Add([]byte(c.text), uint8(0))
		f.Add([]byte(c.text), uint8(1))
	}
	placed := regexp.MustCompile(`^f(:[1-9]\d*)?: \S`)
	f.Fuzz(func(t *testing.T, data []byte, batch uint8) {
		reader := Reader{batchSize: int(batch), Each: func(o Object) error {
			if !json.Valid(o.JSON) || o.Line < 1 {
				t.Fatalf("line %d: %q", o.Line, o.JSON)
			}
			return nil
		}}
		err := reader.Read("f", bytes.NewReader(data))
		if err != nil && (!placed.MatchString(err.Error()) || strings.ContainsFunc(err.Error(), unicode.IsControl)) {
			t.Fatalf("%q", err)
		}
	})
}

// BenchmarkList reads Lists of two sizes, whose cost for a byte should be the same.
func BenchmarkList(b *testing.B) {
	for _, name := range []string{"kubectl's YAML", "kubectl's JSON"} {
		for _, items := range []int{10_000, 100_000} {
			form := listForms[name]
			item := fmt.Sprintf(form.item, form.kind, 1, strings.Repeat("x", 300))
			text := form.head + strings.Repeat(item+form.separator, items-1) + item + form.tail
			if strings.HasPrefix(text, "{") {
				text += "}"
			}
			b.Run(fmt.Sprint(name, "/", items), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					if err := (Reader{Each: func(Object) error { return nil }}).Read("f", strings.NewReader(text)); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
