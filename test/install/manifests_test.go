package install_test

import (
	"flag"
	"os"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

//go:generate go test -count=1 -run TestManifestsMatchTheChart . -update

var update = flag.Bool("update", false, "rewrite the manifests in deploy/kustomize")

func TestManifestsMatchTheChart(t *testing.T) {
	checkGenerated(t, "manifests.yaml", templateArgs(t, "{}", "--include-crds"))
	// This file stands apart, since it cannot be applied where Gatekeeper is not installed.
	checkGenerated(t, "gatekeeper-role.yaml",
		templateArgs(t, "rbac: {gatekeeperNamespace: gatekeeper-system}", "--show-only", "templates/gatekeeper-role.yaml"))
}

func checkGenerated(t *testing.T, file string, helmArgs []string) {
	t.Helper()
	// Helm's releases differ in the blank lines between documents.
	noise := regexp.MustCompile(`(?m)^(# Source: .*)?\n`)
	want := "# Generated from deploy/chart by `make generate`. Do not edit.\n" + noise.ReplaceAllString(helm(t, helmArgs...), "")
	path := tools.Root(t, "deploy", "kustomize", file)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(read(t, path), want); diff != "" {
		t.Errorf("%s is out of date: run `make generate`\n%s", path, diff)
	}
}
