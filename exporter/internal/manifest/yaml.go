package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// yamlSplitter finds where documents, and the items of a List, begin and end. It
// goes by indentation alone, since a YAML parser holds a whole document in memory.
type yamlSplitter struct {
	reader Reader
	document
	// versioned says that the document has had its apiVersion.
	versioned bool
	// inItems says that the last key was "items", or that the document is a sequence.
	inItems bool
	// itemIndent is the indentation of the items' dashes.
	itemIndent int
	// expanded is the number of bytes that aliases have added to the file.
	expanded int
}

func (s *yamlSplitter) add(l line) error {
	// A second apiVersion begins a document too, since appending kubectl's output to a file puts no --- between.
	isVersion := l.hasPrefix("apiVersion:")
	if l.isSeparator() || isVersion && s.versioned {
		if err := s.end(); err != nil {
			return err
		}
	}
	s.versioned = s.versioned || isVersion
	if len(s.text) == 0 {
		if precedesContent(l) {
			return nil
		}
		s.Place = l.Place
		s.inItems = beginsWithWord(bytes.TrimLeft(l.text, " "), "-")
	}
	if !l.continued {
		if err := s.followItems(l); err != nil {
			return err
		}
	}
	s.text = append(s.text, l.text...)
	s.values += mostValues(l.text)
	return s.tooLarge(s.inItems)
}

// mostValues counts the marks that can begin a value. Only parsing could tell
// which are inside strings, but no object that a cluster stores has near a million.
func mostValues(text []byte) int {
	count := 0
	for _, c := range text {
		switch c {
		case ':', '-', '?', ',', '[', '{':
			count++
		}
	}
	return count
}

// precedesContent reports whether a line is a directive, a bare separator, a comment or blank.
func precedesContent(l line) bool {
	text := l.text
	if l.isSeparator() {
		text = text[len("---"):]
	}
	return l.hasPrefix("%") || hasNoContent(text)
}

func hasNoContent(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) == 0 || text[0] == '#'
}

// followItems takes note of a line that begins an item, or that begins or ends the items.
func (s *yamlSplitter) followItems(l line) error {
	content := bytes.TrimLeft(l.text, " ")
	indent := len(l.text) - len(content)
	isFirst := len(s.itemLines) == 0
	switch {
	case hasNoContent(content):
	case !s.inItems:
		value, isItemsKey := bytes.CutPrefix(l.text, []byte("items:"))
		s.inItems = isItemsKey && isFirst && s.list == nil && hasNoContent(value)
	case beginsWithWord(content, "-") && (isFirst || indent == s.itemIndent):
		if s.batchIsFull(s.reader) {
			if err := s.cutItems(l.Line); err != nil {
				return err
			}
		}
		s.itemIndent = indent
		s.beginItem(l.Line)
	case isFirst || indent == 0:
		return s.endItems(l.Line)
	}
	return nil
}

func (s *yamlSplitter) endItems(nextLine int) error {
	s.inItems = false
	if s.list != nil || s.batchIsFull(s.reader) {
		return s.cutItems(nextLine)
	}
	return nil
}

func (s *yamlSplitter) cutItems(nextLine int) error {
	if s.list == nil {
		head, err := s.toJSON(s.text[:s.itemsStart], s.placeOf)
		if err != nil {
			return err
		}
		s.list = &header{Kind: "List"}
		if s.itemsStart > 0 {
			// If what precedes the items is at fault, that is reported at the end of the List.
			*s.list, _ = readHeader(head)
		}
	}
	array, err := s.toJSON(s.text[s.itemsStart:], func(textLine int) Place { return s.at(s.itemLines[0] + textLine) })
	if err != nil {
		return err
	}
	return s.cutBatch(s.reader, array, nextLine)
}

// end hands on the document, if it has any content.
func (s *yamlSplitter) end() error {
	s.versioned = false
	if s.inItems {
		// The items are all that is left, so no later line needs a number.
		if err := s.endItems(0); err != nil {
			return err
		}
		s.cutLines = 0
	}
	value, err := s.toJSON(s.text, s.placeOf)
	if err != nil {
		return err
	}
	if string(value) == "null" {
		s.document = document{text: s.text[:0]}
		return nil
	}
	return s.finish(s.reader, value)
}

var yamlFault = regexp.MustCompile(`line (\d+): (.*)`)

// toJSON converts YAML as kubectl does. placeOf finds a line of the text in the file.
func (s *yamlSplitter) toJSON(text []byte, placeOf func(textLine int) Place) (json.RawMessage, error) {
	convert := yaml.YAMLToJSONStrict
	if s.reader.LastKeyWins {
		convert = yaml.YAMLToJSON
	}
	var converted json.RawMessage
	err := s.checkAliases(text)
	if err == nil {
		converted, err = convert(text)
	}
	switch {
	case err == nil:
		return converted, nil
	case errors.Is(err, errAliases):
		return nil, placeOf(0).Errorf("%w", err)
	}
	cause, textLine := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if fault := yamlFault.FindStringSubmatch(cause); fault != nil {
		if number, err := strconv.Atoi(fault[1]); err == nil {
			cause, textLine = fault[2], max(number-1, 0)
		}
	}
	// The cause can quote the file.
	quoted := strconv.Quote(cause[:min(len(cause), 200)])
	cause = strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
	return nil, placeOf(textLine).Errorf("not YAML: %s%s", cause, hint(text))
}

// hint names a likely cause of a syntax error that the parser's words leave unclear.
func hint(text []byte) string {
	switch {
	case bytes.Contains(text, []byte("{{")) && helmAction.Match(text):
		return "; if this is a chart's template, render it with helm template first"
	case bytes.Contains(text, []byte("\n\t")):
		return "; indent with spaces, not tabs"
	case bytes.Contains(text, []byte("\u00a0")):
		return "; the document has a no-break space (U+00A0), which YAML does not take for a space"
	default:
		return ""
	}
}

var helmAction = regexp.MustCompile(`\{\{[^}]*(\.Values|\.Release|include ")`)
