package docs_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// stageRows returns the row of each package in the table of docs/architecture.md.
func stageRows(t *testing.T) map[string]int {
	_, table, _ := strings.Cut(readFile(t, tools.Root(t, "docs", "architecture.md")), "| Package | Job |\n| --- | --- |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := map[string]int{}
	for row, line := range strings.Split(table, "\n") {
		for name := range strings.SplitSeq(strings.Split(line, "|")[1], ",") {
			if !strings.Contains(name, "`") {
				rows[strings.TrimSpace(name)] = row
			}
		}
	}
	return rows
}

// eachStageFile visits the Go files under exporter/internal that are no tests.
// stage is the first folder of a file's path.
func eachStageFile(t *testing.T, visit func(stage, path string)) {
	root := tools.Root(t, "exporter", "internal")
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			stage, _, _ := strings.Cut(path, "/")
			visit(stage, filepath.Join(root, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestImportsFollowTheTableOfPackages(t *testing.T) {
	rows, found := stageRows(t), map[string]bool{}
	eachStageFile(t, func(stage, path string) {
		found[stage] = true
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			_, inner, internal := strings.Cut(strings.Trim(spec.Path.Value, `"`), "/exporter/internal/")
			imported, _, _ := strings.Cut(inner, "/")
			if internal && rows[imported] > rows[stage] {
				t.Errorf("%s imports %s, which is below it in the table", path, inner)
			}
		}
	})
	for stage := range found {
		if _, listed := rows[stage]; !listed {
			t.Errorf("the table lacks %s", stage)
		}
	}
	for stage := range rows {
		if !found[stage] {
			t.Errorf("the table has %s, which is no package", stage)
		}
	}
}

func TestTheCoreNamesNoEngine(t *testing.T) {
	core := map[string]bool{"lifecycle": true, "attribute": true, "track": true, "pipeline": true}
	engine := regexp.MustCompile(`(?i)gatekeeper|kyverno|pod.?security|internal/engine/`)
	eachStageFile(t, func(stage, path string) {
		if name := engine.FindString(readFile(t, path)); core[stage] && name != "" {
			t.Errorf("%s names %s", path, name)
		}
	})
}
