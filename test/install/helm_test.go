// Package install_test checks what is under deploy: the chart, the plain manifests, the alerts and the dashboard.
package install_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

const name = "violation-exporter"

func chart(t *testing.T, elem ...string) string {
	t.Helper()
	return tools.Root(t, append([]string{"deploy", "chart"}, elem...)...)
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// tryHelm runs Helm away from the developer's own settings and clusters.
func tryHelm(t *testing.T, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut strings.Builder
	cmd := exec.CommandContext(t.Context(), tools.Path(t, tools.Helm), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + os.DevNull}
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func helm(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, err := tryHelm(t, args...)
	if err != nil {
		t.Fatalf("helm %s: %v\n%s%s", strings.Join(args, " "), err, stdout, stderr)
	}
	return stdout
}

func templateArgs(t *testing.T, values string, more ...string) []string {
	t.Helper()
	return append([]string{
		"template", name, chart(t), "--namespace", name, "--kube-version", "1.30.0",
		"--values", proc.WriteFile(t, "values.yaml", values),
	}, more...)
}

func render(t *testing.T, values string, more ...string) []*unstructured.Unstructured {
	t.Helper()
	return kube.Parse(t, helm(t, templateArgs(t, values, more...)...))
}

// find returns the first object of a kind, and fails on a field that the kind does not have.
func find[T any](t *testing.T, objects []*unstructured.Unstructured, kind string) *T {
	t.Helper()
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind })
	if i < 0 {
		t.Fatalf("there is no %s", kind)
	}
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objects[i].Object, typed, true); err != nil {
		t.Fatalf("%s: %v", kind, err)
	}
	return typed
}
