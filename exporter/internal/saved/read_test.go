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
		found = append(found, strings.Join(strings.Fields(fmt.Sprint(r.Line, " ", r.change, " ", r.kind.Name)), " "))
	}
	return strings.Join(found, ", ")
}

const (
	pod       = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"}}`
	podYAML   = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n"
	listYAML  = "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Pod\n  spec:\n    containers:\n    - name: c\n- apiVersion: apps/v1\n  kind: Deployment\nkind: List\n"
	notObject = "not a Kubernetes object or a list of them; save one with kubectl get -o json or -o yaml"
	refusal   = `{"apiVersion":"v1","kind":"Event","metadata":{"name":"e","namespace":"a"},"type":"Warning","reason":"FailedCreate",` +
		`"lastTimestamp":"2026-01-02T03:04:05Z","involvedObject":{"kind":"Job","name":"j"},` +
		`"message":"pods \"p\" is forbidden: violates PodSecurity \"baseline:latest\": m"}`
)

var files = []struct{ name, text, want string }{
	{"the API's own list", `{"kind":"JobList","apiVersion":"batch/v1","metadata":{},"items":[` + "\n" + `{"metadata":{}}]}`, "2 Job"},
	{"a watch", `{"type":"added","object":` + pod + "}\n" + `{"type":"BOOKMARK","object":{}}` + "\n" + `{"type":"DELETED","object":` + pod + "}", "1 ADDED Pod, 3 DELETED Pod"},
	{"Secrets are left out", `{"apiVersion":"v1","kind":"Secret","type":"Opaque"} {"apiVersion":"batch.volcano.sh/v1","kind":"Job"}` + refusal, "1 Job, 1 Event"},
	{"a YAML list", listYAML, "3 Pod, 8 Deployment"},

	{"nothing", " \n", "f: the file is empty"},
	{"a config", "route:\n  receiver: x\n", "f:1: " + notObject},
	{"a bad item", `{"kind":"List","items":[` + "\n" + pod + ",\n7]}", "f:3: " + notObject},
	{"no apiVersion", podYAML + "---\nkind: Deployment\n", `f:6: this "Deployment" has no apiVersion`},
	{"a bad type", `{"type":"CHANGED","object":` + pod + "}", `f:1: "type" must be ADDED, MODIFIED or DELETED, not "CHANGED"`},
	{"no type", `{"object":` + pod + "}", `f:1: a watch event needs a "type"`},
	{"a bad time", `{"time":"01/02/2026","type":"ADDED","object":` + pod + "}", `f:1: "time" must be like 2026-01-02T03:04:05Z, not "01/02/2026"`},
	{"a repeated key", podYAML + "kind: Job\n", `f:5: not YAML: key "kind" already set in map`},
}

func TestFiles(t *testing.T) {
	for _, c := range files {
		if got := read(c.text); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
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
