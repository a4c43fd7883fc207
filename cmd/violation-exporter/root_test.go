package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// TestCommandsPageListsEveryFlag wants a heading for each command, and a row for
// each of its flags, with the default, under that heading or among the shared flags.
func TestCommandsPageListsEveryFlag(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	actual := map[string][]string{}
	collectFlags(newRootCommand(), actual)
	if diff := cmp.Diff(actual, documentedFlags(string(page))); diff != "" {
		t.Errorf("docs/commands.md (-code +page):\n%s", diff)
	}
}

// collectFlags adds each command's flags, as --name or --name=default.
func collectFlags(cmd *cobra.Command, into map[string][]string) {
	for _, sub := range cmd.Commands() {
		collectFlags(sub, into)
	}
	if cmd.HasSubCommands() {
		return
	}
	var flags []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if slices.Contains([]string{"", "false", "[]"}, flag.DefValue) {
			flags = append(flags, "--"+flag.Name)
		} else {
			flags = append(flags, "--"+flag.Name+"="+strings.Replace(flag.DefValue, "m0s", "m", 1))
		}
	})
	slices.Sort(flags)
	into[strings.TrimPrefix(cmd.CommandPath(), "violation-exporter ")] = flags
}

// documentedFlags returns the page's flags for each command, in the form of collectFlags.
func documentedFlags(page string) map[string][]string {
	documented := map[string][]string{}
	shared := map[string][]string{}
	var heading string
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "## ") {
			heading = strings.Trim(line, "#` \n")
		}
		if strings.HasPrefix(line, "## `") {
			// "routes" stands for each of its subcommands.
			documented[heading] = shared[heading]
			if parent, _, isSub := strings.Cut(heading, " "); isSub {
				documented[heading] = slices.Concat(shared[heading], shared[parent])
			}
		}
		if !strings.HasPrefix(line, "| `--") {
			continue
		}
		cells := strings.Split(strings.ReplaceAll(line, "`", ""), " | ")
		flag := strings.Fields(cells[0])[1]
		if heading != "Shared flags" {
			documented[heading] = append(documented[heading], flag)
			continue
		}
		for command := range strings.SplitSeq(cells[1], ", ") {
			shared[command] = append(shared[command], flag)
		}
	}
	for _, flags := range documented {
		slices.Sort(flags)
	}
	return documented
}
