package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// tidy removes what joining and pasting leave in a file: byte-order marks,
// comments and Markdown fences. Each line keeps its number.
func tidy(data []byte) []byte {
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	kept := data[:0]
	for line := range bytes.Lines(data) {
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		if bytes.HasPrefix(line, []byte("#")) || bytes.HasPrefix(line, []byte("//")) || bytes.HasPrefix(line, []byte("```")) {
			line = []byte("\n")
		}
		kept = append(kept, line...)
	}
	return kept
}

func (in *Input) readJSON(at place, data []byte) error {
	counted := 0
	moveTo := func(offset int) place {
		at.line, counted = at.line+bytes.Count(data[counted:offset], []byte("\n")), offset
		return at
	}
	for values := json.NewDecoder(bytes.NewReader(data)); ; {
		start := len(data) - len(bytes.TrimLeft(data[values.InputOffset():], " \t\r\n"))
		var v value
		switch err := values.Decode(&v.RawMessage); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return moveTo(start).errorf("the file ends in the middle of the JSON value that begins here")
		case err != nil:
			// A stream's offsets leave out the space between values, so find the fault again.
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[start:], &v.RawMessage)); ok {
				start, err = min(start+max(int(syntax.Offset)-1, 0), len(data)), syntax
			}
			return moveTo(start).errorf("not JSON: %w", err)
		}
		if err := in.add(v, record{place: moveTo(start)}); err != nil {
			return err
		}
	}
}

// readYAML splits documents itself, to know their lines. A second apiVersion
// begins one too, since appending kubectl's output to a file puts no --- between.
func (in *Input) readYAML(at place, data []byte) error {
	var start, offset, number int
	var versioned bool
	for line := range bytes.Lines(data) {
		number++
		version := bytes.HasPrefix(line, []byte("apiVersion:"))
		rest, dashed := bytes.CutPrefix(line, []byte("---"))
		if version && versioned || dashed && len(bytes.TrimSpace(rest[:min(len(rest), 1)])) == 0 {
			// What comes before the first --- can be a directive, which is no document.
			if document := data[start:offset]; !bytes.HasPrefix(document, []byte("%")) {
				if err := in.addDocument(at, document); err != nil {
					return err
				}
			}
			start, at.line, versioned = offset, number, false
		}
		versioned = versioned || version
		offset += len(line)
	}
	return in.addDocument(at, data[start:])
}

var yamlFault = regexp.MustCompile(`line (\d+): (.*)`)

func (in *Input) addDocument(at place, document []byte) error {
	// Without strictness, a repeated key would silently drop what came before it.
	converted, err := yaml.YAMLToJSONStrict(document)
	if err != nil {
		cause := strings.TrimPrefix(err.Error(), "yaml: ")
		if fault := yamlFault.FindStringSubmatch(cause); fault != nil {
			if line, err := strconv.Atoi(fault[1]); err == nil {
				at.line, cause = at.line+max(line-1, 0), fault[2]
			}
		}
		// The cause can quote the file.
		quoted := strconv.Quote(cause[:min(len(cause), 200)])
		return at.errorf("not YAML: %s", strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`))
	}
	if string(converted) == "null" {
		return nil
	}
	return in.add(value{RawMessage: converted, itemLines: itemLines(document, at.line)}, record{place: at})
}

// itemLines returns the lines of the outermost sequence's items.
func itemLines(document []byte, number int) []int {
	var lines []int
	outermost := len(document)
	for line := range bytes.Lines(document) {
		text := bytes.TrimLeft(line, " ")
		if indent := len(line) - len(text); bytes.HasPrefix(text, []byte("- ")) && indent <= outermost {
			if indent < outermost {
				lines, outermost = lines[:0], indent
			}
			lines = append(lines, number)
		}
		number++
	}
	return lines
}
