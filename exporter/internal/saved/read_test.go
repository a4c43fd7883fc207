package saved

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	utf "golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// read returns "LINE [CHANGE ]KIND" for each object, or the error.
func read(text string) string {
	var in Input
	if err := in.Read("f", strings.NewReader(text)); err != nil {
		return err.Error()
	}
	var found []string
	for _, r := range in.records {
		found = append(found, strings.Join(strings.Fields(fmt.Sprint(r.line, " ", r.change, " ", r.kind.Name)), " "))
	}
	return strings.Join(found, ", ")
}

const (
	pod       = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"}}`
	podYAML   = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n"
	listYAML  = "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Pod\n  spec:\n    containers:\n    - name: c\n- apiVersion: apps/v1\n  kind: Deployment\nkind: List\n"
	notObject = "not a Kubernetes object, a list or a watch event; save one with kubectl get -o json or -o yaml"
	refusal   = `{"apiVersion":"v1","kind":"Event","metadata":{"name":"e","namespace":"a"},"type":"Warning","reason":"FailedCreate",` +
		`"lastTimestamp":"2026-01-02T03:04:05Z","involvedObject":{"kind":"Job","name":"j"},` +
		`"message":"pods \"p\" is forbidden: violates PodSecurity \"baseline:latest\": m"}`
)

var files = []struct{ name, text, want string }{
	{"values in a row", pod + pod + "\r\n\r\n" + pod, "1 Pod, 1 Pod, 3 Pod"},
	{"an array", "[\n" + pod + ",\n" + pod + "]", "2 Pod, 3 Pod"},
	{"the API's own list", `{"kind":"JobList","apiVersion":"batch/v1","metadata":{},"items":[` + "\n" + `{"metadata":{}}]}`, "2 Job"},
	{"an empty list", `{"kind":"List","apiVersion":"v1","items":null}`, ""},
	{"a watch", `{"type":"added","object":` + pod + "}\n" + `{"type":"BOOKMARK","object":{}}` + "\n" + `{"type":"DELETED","object":` + pod + "}", "1 ADDED Pod, 3 DELETED Pod"},
	{"kinds that are not watched", `{"apiVersion":"v1","kind":"Secret","type":"Opaque"} {"apiVersion":"batch.volcano.sh/v1","kind":"Job"}` + refusal, "1 Event"},
	{"files joined with their marks", "\uFEFF" + pod + "\n\uFEFF" + pod, "1 Pod, 2 Pod"},
	{"pasted from a ticket", "# saved on Friday\n```json\n" + pod + "\n// and\n" + pod + "\n```", "3 Pod, 5 Pod"},
	{"lines that end in CR", strings.ReplaceAll(podYAML+podYAML, "\n", "\r"), "1 Pod, 5 Pod"},
	{"YAML documents", "%YAML 1.1\n---\n# nothing\n--- # a Pod\n" + podYAML + "---\r\n" + podYAML + "...\n", "4 Pod, 9 Pod"},
	{"a YAML list", listYAML, "3 Pod, 8 Deployment"},
	{"YAML lists appended to one file", listYAML + listYAML, "3 Pod, 8 Deployment, 13 Pod, 18 Deployment"},
	{"dashes in a text", podYAML + "  annotations:\n    a: |\n      ---\n      apiVersion: v1\n", "1 Pod"},
	{"flow-style YAML", "---\n{\n  apiVersion: \"v1\",\n  kind: \"Pod\",\n}\n", "1 Pod"},

	{"nothing", " \n", "f: the file is empty"},
	{"gzip", "\x1f\x8b\x08\x00\x00", "f: not text; unpack it if it is compressed, or save it as UTF-8"},
	{"kubectl's table", "LAST SEEN   TYPE      REASON\n5m          Warning   FailedCreate\n", "f:1: " + notObject},
	{"a config", "route:\n  receiver: x\n", "f:1: " + notObject},
	{"bad JSON", pod + "\n\n{\n\"a\": 1,\n}\n", "f:5: not JSON: invalid character '}' looking for beginning of object key string"},
	{"a cut file", pod + "\n" + pod[:20], "f:2: the file ends in the middle of the JSON value that begins here"},
	{"a bad item", `{"kind":"List","items":[` + "\n" + pod + ",\n7]}", "f:3: " + notObject},
	{"bad items", `{"kind":"List","items":7}`, `f:1: the "items" of a list must be an array`},
	{"endless arrays", strings.Repeat("[", 99) + strings.Repeat("]", 99), "f:1: " + notObject},
	{"no apiVersion", podYAML + "---\nkind: Deployment\n", `f:5: this "Deployment" has no apiVersion`},
	{"a bad type", `{"type":"CHANGED","object":` + pod + "}", `f:1: "type" must be ADDED, MODIFIED or DELETED, not "CHANGED"`},
	{"no type", `{"object":` + pod + "}", `f:1: a watch event needs a "type"`},
	{"a bad time", `{"time":"01/02/2026","type":"ADDED","object":` + pod + "}", `f:1: "time" must be like 2026-01-02T03:04:05Z, not "01/02/2026"`},
	{"bad YAML", podYAML + "---\n" + podYAML + "  uid: a: b\n", "f:10: not YAML: mapping values are not allowed in this context"},
	{"a repeated key", podYAML + "kind: Job\n", `f:5: not YAML: key "kind" already set in map`},
}

func TestFiles(t *testing.T) {
	for _, c := range files {
		if got := read(c.text); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestAnAliasBombIsRefused(t *testing.T) {
	bomb := "a0: &a0 [x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	if got, want := read(bomb), "f:1: not YAML: document contains excessive aliasing"; got != want {
		t.Errorf("got %s", got)
	}
}

// However a file is put together and encoded, the same objects come out.
func TestRandomFiles(t *testing.T) {
	type object struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Metadata   map[string]string `json:"metadata"`
	}
	type list struct {
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Items      []object `json:"items"`
	}
	r := rand.New(rand.NewPCG(5, 6))
	names := []string{"no", "007", "1e3", "a\n---\napiVersion: v1\n- b", "日本語", `"}]`, "2026-01-02"}
	for range 300 {
		marshal, separators := yaml.Marshal, []string{"", "---\n", "\n--- \n# comment\n"}
		if r.IntN(2) == 0 {
			marshal, separators = json.Marshal, []string{"", "\n", " \n\n"}
		}
		var text string
		var want []string
		for range 1 + r.IntN(4) {
			items := make([]object, 1+r.IntN(3))
			for i := range items {
				items[i] = object{"v1", "Pod", map[string]string{"name": names[r.IntN(len(names))]}}
				want = append(want, items[i].Metadata["name"])
			}
			data, err := marshal(list{"v1", "List", items})
			if len(items) == 1 {
				data, err = marshal(items[0])
			}
			if err != nil {
				t.Fatal(err)
			}
			text += separators[r.IntN(len(separators))] + string(data)
		}
		if r.IntN(2) == 0 {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		encoded, err := []interface{ String(string) (string, error) }{
			utf.UTF8.NewEncoder(), utf.UTF8BOM.NewEncoder(), utf.UTF16(utf.LittleEndian, utf.UseBOM).NewEncoder(), utf.UTF16(utf.BigEndian, utf.UseBOM).NewEncoder(),
		}[r.IntN(4)].String(text)
		if err != nil {
			t.Fatal(err)
		}
		var in Input
		if err := in.Read("f", strings.NewReader(encoded)); err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		var got []string
		for _, record := range in.records {
			object, err := record.decode()
			if err != nil {
				t.Fatalf("%v in\n%s", err, text)
			}
			got = append(got, decode.Meta(object).Name)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%s in\n%s", diff, text)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range files {
		f.Add([]byte(c.text))
	}
	f.Add([]byte(`{"type":"ADDED","object":` + refusal + `} {"time":"9999-01-01T00:00:00Z","type":"ADDED","object":` + pod + `}`))
	cfg, placed := config.Default(), regexp.MustCompile(`^f(:[1-9]\d*)?: \S`)
	f.Fuzz(func(t *testing.T, data []byte) {
		var in Input
		if err := in.Read("f", bytes.NewReader(data)); err != nil {
			if !placed.MatchString(err.Error()) || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("%q", err)
			}
			return
		}
		_, err := in.Play(cfg, metrics.New(prometheus.NewRegistry()), slog.New(slog.DiscardHandler), func(_, _ string, batch []sinks.Message) []sinks.Result {
			return sinks.All(len(batch), nil)
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
