package preflight

import (
	"fmt"
	"strings"
	"testing"
)

func TestInputThatCannotBeChecked(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\n"
	for text, want := range map[string]string{
		"":                                      ":0: stdin: the file is empty",
		"---\n---\n":                            ":0: the input has no Kubernetes object",
		"replicas: 2\n":                         "stdin:1: not a Kubernetes object or a list of them",
		"apiVersion: v1\nmetadata: {name: a}\n": "stdin:1: this object has no kind",
		"---\nkind: Pod\n":                      `stdin:2: this "Pod" has no apiVersion`,
		pod:                                     `stdin:1: this "Pod" has no metadata.name`,
		pod + "metadata: {name: a/exec}\n":      `stdin:1: the name "a/exec" may not contain '/'`,
		pod + "metadata: {name: a, namespace: 007}\n":                          `stdin:1: the metadata of this "Pod": `,
		pod + "metadata: {name: a, labels: {debug: yes}}\n":                    `stdin:1: the metadata of this "Pod": `,
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n":   "stdin:1: a kustomization changes the files beside it",
		pod + "metadata: {name: a, annotations: {a: " + strings.Repeat("[", 3): "stdin:3: not YAML: ",
	} {
		// No cluster is given, since none may be asked.
		report := Run(t.Context(), Options{Paths: []string{"-"}, Stdin: strings.NewReader(text)})
		if len(report.Findings) != 1 || report.ExitCode(false) != ExitUnknown {
			t.Fatalf("%q: %+v", text, report)
		}
		f := report.Findings[0]
		if got := fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Message); !strings.HasPrefix(got, want) || f.Cause != BadInput {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestABadObjectDoesNotHideTheOthers(t *testing.T) {
	const pod = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"
	in := readInput([]string{"absent.yaml", "-"}, strings.NewReader(pod+"---\nkind: Pod\n"+pod))
	if len(in.targets) != 2 || in.targets[1].Line != 8 || len(in.Findings) != 2 || !strings.Contains(in.Findings[0].Message, "absent.yaml") {
		t.Errorf("%+v", in)
	}
}
