package output

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/preflight"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// printAnnotations writes GitHub Actions' workflow commands.
func printAnnotations(out *bytes.Buffer, r Result) error {
	for _, f := range r.Findings {
		var properties []string
		file, line := sourceOf(f)
		if file != "" {
			properties = append(properties, "file="+escapeProperty(file))
		}
		if line > 0 {
			properties = append(properties, fmt.Sprint("line=", line))
		}
		properties = append(properties, "title="+escapeProperty(heading(f)))
		// The job's log shows only the message, so that repeats the place and the title.
		fmt.Fprintf(out, "::%s %s::%s\n", level(f), strings.Join(properties, ","), escapeMessage(place(f)+heading(f)+"\n"+f.Message))
	}
	for _, note := range notes(r) {
		fmt.Fprintf(out, "::notice::%s\n", escapeMessage(note))
	}
	fmt.Fprintln(out, summary(r))
	return nil
}

// level is the same word for GitHub and in SARIF.
func level(f preflight.Finding) string {
	if f.Verdict == preflight.Warned {
		return "warning"
	}
	return "error"
}

// sourceOf returns the file that a finding's author would edit, if it is known. A
// line of helm's output says nothing about the lines of the template.
func sourceOf(f preflight.Finding) (file string, line int) {
	if f.File == preflight.Stdin {
		return f.Template, 0
	}
	return filepath.ToSlash(strings.TrimPrefix(f.File, "./")), f.Line
}

func escapeMessage(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "%", "%25"), "\n")
	for i, line := range lines {
		lines[i] = terminal.Printable(line)
	}
	return strings.Join(lines, "%0A")
}

var propertyEscaper = strings.NewReplacer(":", "%3A", ",", "%2C")

func escapeProperty(text string) string { return propertyEscaper.Replace(escapeMessage(text)) }
