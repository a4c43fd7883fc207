package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// TestCommandsPageListsEveryFlag wants a heading for each command, and under it
// a row for each flag, with its default.
func TestCommandsPageListsEveryFlag(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	documented, heading := map[string][]string{}, ""
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "## ") {
			if heading = strings.Trim(line, "#` \n"); strings.Contains(line, "`") {
				documented[heading] = nil
			}
		} else if cells := strings.Split(line, " | "); strings.HasPrefix(line, "| `--") {
			flag := strings.Fields(strings.Trim(cells[0], "|` "))[0]
			documented[heading] = append(documented[heading], flag+" "+strings.Trim(cells[1], "`"))
			slices.Sort(documented[heading])
		}
	}

	actual := map[string][]string{}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
		if cmd.HasSubCommands() {
			return
		}
		var rows []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			value := strings.Replace(strings.Trim(flag.DefValue, "[]"), "m0s", "m", 1)
			rows = append(rows, fmt.Sprintf("--%s %s", flag.Name, cmp.Or(value, "none")))
		})
		slices.Sort(rows)
		actual[strings.TrimPrefix(cmd.CommandPath(), "violation-exporter ")] = rows
	}
	visit(newRootCommand())
	if diff := gocmp.Diff(actual, documented); diff != "" {
		t.Errorf("docs/commands.md (-code +page):\n%s", diff)
	}
}
