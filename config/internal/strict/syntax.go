package strict

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a file with its aliases written out.
const (
	maxNodes   = 1_000_000
	maxText    = 4 * MaxBytes
	maxNesting = 200
)

// maxSearched is the largest file that is parsed again and again to find the
// line of a syntax error.
const maxSearched = 256 << 10

// documents returns the file's documents, or records why it cannot be read.
func (d *Document) documents(data []byte) (documents []*yaml.Node, ok bool) {
	if len(data) > MaxBytes {
		d.errors.add(position{}, tooLarge)
		return nil, false
	}
	data = normalize(data)
	if !d.checkCharacters(data) || !d.checkFences(data) {
		return nil, false
	}
	documents, err := parseAll(data)
	if err != nil {
		d.syntaxError(data, err)
	}
	return documents, err == nil
}

// parse returns the file's one document, or records why there is none.
func (d *Document) parse(data []byte) *yaml.Node {
	documents, ok := d.documents(data)
	switch {
	case !ok:
	case len(documents) == 0:
		d.errors.add(position{}, "the file is empty")
	case len(documents) > 1:
		d.errors.add(positionOf(documents[1]), "a second YAML document begins here; the file must hold only one")
	default:
		if _, ok := d.measure(documents[0], map[*yaml.Node]*extent{}); ok {
			return documents[0]
		}
	}
	return nil
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\.`)

// normalize returns UTF-8 with no byte-order mark and with plain line feeds,
// and rewrites the little of JSON that the YAML parser refuses.
func normalize(data []byte) []byte {
	if decoded, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if !json.Valid(data) {
		return data
	}
	return jsonEscape.ReplaceAllFunc(bytes.ReplaceAll(data, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
		var text string
		if len(escape) == 2 && escape[1] != '/' || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &text) != nil {
			return escape
		}
		return []byte(text)
	})
}

// checkCharacters gives a place to faults that the YAML parser reports with none.
func (d *Document) checkCharacters(data []byte) bool {
	at := position{1, 1}
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		switch {
		case r == '\n':
			at = position{at.line + 1, 0}
		case r == utf8.RuneError && size == 1:
			d.errors.add(at, "byte 0x%02X is not UTF-8; save the file as UTF-8", data[0])
			return false
		case unicode.IsControl(r) && r != '\t':
			d.errors.add(at, "control character %U is not allowed; save the file as UTF-8 text", r)
			return false
		}
		at.column++
		data = data[size:]
	}
	return true
}

// parseAll leaves out empty documents, such as one after a closing "---".
func parseAll(data []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			documents = append(documents, document.Content[0])
		}
	}
}

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

var noBreakInSyntax = regexp.MustCompile(`^[ -]*(?:[\w.-]+:)?\x{a0}`)

// syntaxError records err at the first line that brings it about. The parser
// itself often names the line on which the enclosing block began.
func (d *Document) syntaxError(data []byte, err error) {
	parts := yamlError.FindStringSubmatch(err.Error())
	lines := bytes.SplitAfter(data, []byte("\n"))
	named, _ := strconv.Atoi(parts[1])
	index := max(named-1, 0)
	if len(data) <= maxSearched {
		index = sort.Search(len(lines), func(i int) bool {
			_, again := parseAll(bytes.Join(lines[:i+1], nil))
			return again != nil && again.Error() == err.Error()
		})
	}
	index = min(index, len(lines)-1)
	// Such a space makes its line plain text, and the parser stumbles on a later one.
	if pasted := slices.IndexFunc(lines[:index], noBreakInSyntax.Match); pasted >= 0 {
		index = pasted
	}
	line := string(lines[index])
	indent := line[:len(line)-len(strings.TrimLeftFunc(line, unicode.IsSpace))]
	hint := ""
	switch cause := parts[2]; {
	case strings.HasPrefix(cause, "unknown anchor"):
		// The name may be a password that lacks its quotes.
		parts[2], hint = "unknown anchor", "; define it above with &, or put quotes around text that begins with *"
	case strings.Contains(indent, "\t"):
		hint = "; indent with spaces, not tabs"
	case strings.Contains(line, "\u00a0"):
		hint = "; replace the no-break space on this line with a plain one"
	case strings.Contains(cause, "escape"):
		hint = "; put text with backslashes in single quotes"
	case strings.Contains(cause, "expected ','"), strings.Contains(cause, "end of stream"):
		hint = "; check the brackets, commas and quotes from here on"
	case strings.Contains(cause, "expected"), strings.Contains(cause, "not allowed"), strings.Contains(cause, "cannot start"):
		hint = "; check the indentation, and put quotes around text with special characters"
	}
	d.errors.add(position{index + 1, utf8.RuneCountInString(indent) + 1}, "not valid YAML: %s%s", parts[2], hint)
}

// extent is the size of a node with its aliases written out.
type extent struct{ nodes, text, depth int }

// measure refuses alias bombs and cycles in time linear in the file's size, so
// that all later passes can follow aliases freely.
func (d *Document) measure(n *yaml.Node, anchors map[*yaml.Node]*extent) (extent, bool) {
	if n.Kind == yaml.AliasNode {
		known := anchors[n.Alias]
		if known == nil {
			d.errors.add(positionOf(n), "alias *%s is inside its own anchor, or in another document", n.Value)
			return extent{}, false
		}
		return *known, true
	}
	size := extent{nodes: 1, text: len(n.Value), depth: 1}
	for _, child := range n.Content {
		part, ok := d.measure(child, anchors)
		if !ok {
			return size, false
		}
		size = extent{size.nodes + part.nodes, size.text + part.text, max(size.depth, part.depth+1)}
		if size.nodes > maxNodes || size.text > maxText {
			d.errors.add(positionOf(child), "with its aliases written out, the file passes the limit of %d values or %d MiB", maxNodes, maxText>>20)
			return size, false
		}
		if size.depth > maxNesting {
			d.errors.add(positionOf(child), "values are nested more than %d deep", maxNesting)
			return size, false
		}
	}
	if n.Anchor != "" {
		anchors[n] = new(size)
	}
	return size, true
}

func positionOf(n *yaml.Node) position { return position{n.Line, n.Column} }

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
