// Package docs_test runs the examples in the README and in docs/.
//
// A yaml or json block is checked as what its keys show it to be. If its first
// line is a comment such as "# config.yaml", the page's later blocks find it
// under that name. In an sh block, each violation-exporter command must succeed.
// In a console block, it must also print the lines that follow it, where "..."
// stands for any text; "$ echo $?" shows that it is meant to fail.
package docs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// block is a fenced block of a page.
type block struct {
	line           int
	language, text string
}

func pages(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob(tools.Root(t, "docs", "*.md"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no pages in docs: %v", err)
	}
	return append(paths, tools.Root(t, "README.md"))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// split returns a page's fenced blocks, and the text around them.
func split(page string) (blocks []block, prose string) {
	var open *block
	indent := ""
	for i, line := range slices.Collect(strings.Lines(page)) {
		switch before, language, fence := strings.Cut(line, "```"); {
		case fence && strings.TrimSpace(before) == "" && open == nil:
			open, indent = &block{line: i + 1, language: strings.TrimSpace(language)}, before
		case fence && strings.TrimSpace(before) == "":
			blocks, open = append(blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent)
		default:
			prose += line
		}
	}
	return blocks, prose
}

// folder is where a reader follows one page: a checkout, with a config.yaml of their own.
type folder string

func newFolder(t *testing.T) folder {
	f := folder(t.TempDir())
	for _, name := range []string{"deploy", "test"} {
		if err := os.Symlink(tools.Root(t, name), f.path(name)); err != nil {
			t.Fatal(err)
		}
	}
	f.save(t, "config.yaml", readFile(t, tools.Root(t, "deploy", "examples", "config.yaml")))
	return f
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) save(t *testing.T, name, text string) {
	t.Helper()
	if name != filepath.Base(name) {
		t.Fatalf("an example may write only to its own folder, not to %s", name)
	}
	if err := os.WriteFile(f.path(name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestExamples(t *testing.T) {
	for _, path := range pages(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			f := newFolder(t)
			blocks, _ := split(readFile(t, path))
			for i, b := range blocks {
				t.Run(fmt.Sprint("line", b.line), func(t *testing.T) {
					switch b.language {
					case "yaml", "yml":
						f.checkYAML(t, b, blocks[i+1:])
					case "json":
						checkJSON(t, b)
					case "sh", "shell", "bash", "console":
						f.runCommands(t, b)
					case "":
						t.Error("name the block's language, so that it is clear whether to run it")
					}
				})
			}
		})
	}
}

var (
	codeSpan   = regexp.MustCompile("`[^`]*`")
	link       = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlugs = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func anchors(page string) []string {
	var found []string
	_, prose := split(page)
	for _, match := range heading.FindAllStringSubmatch(prose, -1) {
		found = append(found, "#"+strings.ReplaceAll(notInSlugs.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, path := range pages(t) {
		_, prose := split(readFile(t, path))
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose, ""), -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", filepath.Base(path), err)
			} else if anchor != "" && !slices.Contains(anchors(readFile(t, target)), anchor) {
				t.Errorf("%s: %s has no heading %s", filepath.Base(path), filepath.Base(target), anchor)
			}
		}
	}
}
