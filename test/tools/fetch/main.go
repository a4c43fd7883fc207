// Fetch gets the named programs, or all that the tests need, and prints their paths.
package main

import (
	"fmt"
	"os"

	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

func main() {
	var names []tools.Name
	for _, arg := range os.Args[1:] {
		names = append(names, tools.Name(arg))
	}
	if len(names) == 0 {
		names = tools.ForTests()
	}
	status := 0
	for _, name := range names {
		path, err := tools.Fetch(name, os.Stderr)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
			continue
		}
		fmt.Println(path)
	}
	os.Exit(status)
}
