package docs_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// command is a line of a shell block, with what a console block says that it prints.
type command struct{ line, output string }

func commandsOf(b block) []command {
	var commands []command
	for line := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", " ")) {
		if typed, prompted := strings.CutPrefix(line, "$ "); prompted || b.language != "console" {
			commands = append(commands, command{line: strings.TrimSpace(typed)})
		} else if len(commands) > 0 {
			commands[len(commands)-1].output += line
		}
	}
	return commands
}

var (
	word   = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)
	quoted = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
)

// pipeline returns the words of each program on a line, and the file after ">".
// No shell runs, so an example never starts kubectl, helm or anything else.
func pipeline(line string) (stages [][]string, redirect string) {
	stages = [][]string{nil}
	words := word.FindAllString(line, -1)
	for i, w := range words {
		switch last := len(stages) - 1; {
		case strings.HasPrefix(w, "#"), w == "&":
			return stages, ""
		case w == ">" && i+1 < len(words):
			return stages, words[i+1]
		case w == "|", w == "&&":
			stages = append(stages, nil)
		default:
			stages[last] = append(stages[last], quoted.ReplaceAllString(w, "$1$2"))
		}
	}
	return stages, ""
}

// exporterArgs returns the arguments of a stage, if it runs the exporter.
func exporterArgs(stage []string) ([]string, bool) {
	if len(stage) > 2 && stage[0] == "go" && stage[1] == "run" {
		stage = stage[2:]
	}
	if len(stage) == 0 || path.Base(stage[0]) != "violation-exporter" {
		return nil, false
	}
	return stage[1:], true
}

// clusterData stands for whatever an example gets from kubectl.
func clusterData(t *testing.T) string {
	return readFile(t, tools.Root(t, "test", "recordings", "gatekeeper-own-namespace", "timeline.jsonl"))
}

func (f folder) runCommands(t *testing.T, b block) {
	commands := commandsOf(b)
	for i, c := range commands {
		status := "0"
		if i+1 < len(commands) && commands[i+1].line == "echo $?" {
			status = strings.TrimSpace(commands[i+1].output)
		}
		stages, redirect := pipeline(c.line)
		if redirect != "" && strings.HasPrefix(c.line, "kubectl ") {
			f.save(t, redirect, clusterData(t))
		}
		for j, stage := range stages {
			args, ours := exporterArgs(stage)
			if !ours {
				continue
			}
			offline := !slices.Contains(args, "run") && !slices.Contains(args, "preflight") && !slices.Contains(args, "list") && !slices.Contains(args, "--serve")
			if !offline {
				// This still fails on an unknown flag or a bad value.
				args = append(args, "--help")
			}
			output, got := f.run(t, args...)
			if fmt.Sprint(got) != status {
				t.Errorf("%s\nexits with %d, not %s:\n%s", c.line, got, status, output)
			} else if shown := b.language == "console" && offline && j == len(stages)-1 && redirect == ""; shown && !shows(c.output, output) {
				t.Errorf("%s\nprints:\n%s\nand the page says:\n%s", c.line, output, c.output)
			}
		}
	}
}

func (f folder) run(t *testing.T, args ...string) (output string, status int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), daemon.Binary(t), args...)
	cmd.Dir = string(f)
	// The race detector would otherwise wait a second before each exit.
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	if slices.Contains(args, "-") {
		cmd.Stdin = strings.NewReader(clusterData(t))
	}
	printed, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return string(printed), cmd.ProcessState.ExitCode()
}

var (
	gap           = regexp.MustCompile(`\s*(?:\.\.\.|…)\s*`)
	trailingSpace = regexp.MustCompile(`(?m) +$`)
)

// shows reports whether output is what the page has, but for its gaps.
func shows(page, output string) bool {
	parts := gap.Split(strings.TrimSpace(page), -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return regexp.MustCompile(`(?s)^` + strings.Join(parts, ".*") + `$`).MatchString(trailingSpace.ReplaceAllString(strings.TrimSpace(output), ""))
}

func TestShowsTellsOutputsApart(t *testing.T) {
	for page, want := range map[string]bool{"a\nb\nc\n": true, "a\n...\nc\n": true, "a ...\n": true, "a\nc\n": false, "a\nb\n": false, "...\nb\n": false, "": false} {
		if shows(page, "a\nb \nc\n") != want {
			t.Errorf("%q: want %v", page, want)
		}
	}
}

func TestShippedExamples(t *testing.T) {
	f := newFolder(t)
	for _, args := range []string{"check --strict deploy/examples/config.yaml", "routes test deploy/examples/routes_test.yaml"} {
		if output, status := f.run(t, strings.Fields(args)...); status != 0 {
			t.Errorf("%s:\n%s", args, output)
		}
	}
}
