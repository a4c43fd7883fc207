package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/violation-exporter/violation-exporter/routes"
)

const envPrefix = "VIOLATION_EXPORTER_"

func variableOf(flag *pflag.Flag) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// switchWords are the booleans of the config that pflag lacks.
var switchWords = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

// flagsFromEnvironment fills in the flags that the command line left out.
func flagsFromEnvironment(cmd *cobra.Command, _ []string) error {
	var failure error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value, set := os.LookupEnv(variableOf(flag))
		// An env file from Windows leaves a carriage return, and a Secret a newline.
		value = strings.TrimSpace(value)
		if !set || flag.Changed || flag.Name == "help" || value == "" && flag.Value.Type() != "string" {
			return
		}
		var err error
		if flag.Value.Type() != "bool" {
			err = flag.Value.Set(value)
		} else if word := strings.ToLower(value); flag.Value.Set(cmp.Or(switchWords[word], word)) != nil {
			err = fmt.Errorf("must be true or false, not %q", value)
		}
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("%s: %w", variableOf(flag), err))
		}
	})
	return failure
}

// misspeltVariables returns those that are close to one of the command's. Others
// with the prefix are no mistake: Kubernetes sets some for a Service of our name.
func misspeltVariables(cmd *cobra.Command) []error {
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, strings.TrimPrefix(variableOf(flag), envPrefix)) })
	var found []error
	for _, pair := range os.Environ() {
		variable, _, _ := strings.Cut(pair, "=")
		name, ours := strings.CutPrefix(variable, envPrefix)
		if !ours || slices.Contains(known, name) || strings.Contains(name+"_", "PORT_") || strings.Contains(name, "SERVICE_") {
			continue
		}
		if nearest := (&routes.UnknownError{Got: name, Known: known}).Nearest(); nearest != "" {
			found = append(found, fmt.Errorf("%s sets no flag; did you mean %s?", variable, envPrefix+nearest))
		}
	}
	return found
}
