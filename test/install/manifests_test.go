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

var update = flag.Bool("update", false, "rewrite deploy/kustomize/manifests.yaml")

func TestManifestsMatchTheChart(t *testing.T) {
	// Helm's releases differ in the blank lines between documents.
	noise := regexp.MustCompile(`(?m)^(# Source: .*)?\n`)
	want := "# Generated from deploy/chart by `make generate`. Do not edit.\n" + noise.ReplaceAllString(helm(t, templateArgs(t, "{}")...), "")
	path := tools.Root(t, "deploy", "kustomize", "manifests.yaml")
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(read(t, path), want); diff != "" {
		t.Errorf("%s is out of date: run `make generate`\n%s", path, diff)
	}
}
