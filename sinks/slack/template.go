package slack

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
	"text/template/parse"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
)

const (
	// fence stands on both sides of each value in a template's raw output. The
	// value itself is URL-encoded, so it cannot hold one.
	fence = "\x00"
	// maxRaw bounds the raw output, which is up to three times the final size.
	maxRaw = 32 << 10
)

// template is mrkdwn by the operator, with values by tenants. What an action
// prints is escaped for the place where it lands; the data is left as it is, so
// that comparisons and functions see the real values.
type template struct {
	fenced *tmpl.Template[violation.Notification]
}

// parseTemplate returns nil for an empty source.
func parseTemplate(name, source string) (*template, error) {
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	if strings.Contains(source, fence) {
		return nil, fmt.Errorf("template: %s: has a zero byte", name)
	}
	// Errors should point into the source as it was written.
	if _, err := tmpl.Parse(name, source, tmpl.Sample()); err != nil {
		return nil, err
	}
	trees := map[string]*parse.Tree{}
	root := parse.New(name)
	root.Mode = parse.SkipFuncCheck
	if _, err := root.Parse(source, "", "", trees); err != nil {
		return nil, err
	}
	var rewritten strings.Builder
	for treeName, tree := range trees {
		fenceValues(tree.Root)
		fmt.Fprintf(&rewritten, "{{define %q}}%s{{end}}", treeName, tree.Root)
	}
	fenced, err := tmpl.Parse(name, rewritten.String(), tmpl.Sample())
	if err != nil {
		return nil, err
	}
	return &template{fenced}, nil
}

// fenceValues replaces each action that prints with the source of one that
// prints between fences.
func fenceValues(list *parse.ListNode) {
	if list == nil {
		return
	}
	for i, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.TextNode:
			// Trim markers and comments are not written back, so a brace could run
			// into the next one. An empty value keeps them apart.
			if bytes.HasSuffix(node.Text, []byte("{")) {
				node.Text = append(node.Text, fence+fence...)
			}
		case *parse.ActionNode:
			if len(node.Pipe.Decl) == 0 {
				list.Nodes[i] = &parse.TextNode{NodeType: parse.NodeText, Text: fmt.Appendf(nil, "%s{{%s | urlquery}}%s", fence, node.Pipe, fence)}
			}
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		fenceValues(branch.List)
		fenceValues(branch.ElseList)
	}
}

// execute returns mrkdwn of at most limit bytes.
func (t *template) execute(n *violation.Notification, limit int) (string, error) {
	raw, err := t.fenced.Execute(*n, maxRaw)
	if err != nil {
		return "", err
	}
	var out string
	for i, part := range strings.Split(raw, fence) {
		if i%2 == 1 {
			part = escapeAfter(out, decode(part))
		}
		out += part
		if len(out) > maxRaw/4 {
			break
		}
	}
	out = strings.TrimSpace(out)
	if len(out) <= limit {
		return out, nil
	}
	// A code span that is left open would let its text out.
	out = cut(out, limit-len("```"))
	return out + openCode(out), nil
}

// decode undoes urlquery, also for a value that was cut within an escape.
func decode(encoded string) string {
	value, err := url.QueryUnescape(encoded)
	if last := strings.LastIndexByte(encoded, '%'); err != nil {
		return decode(encoded[:last]) + ellipsis
	}
	return value
}

// escapeAfter escapes a value that follows the mrkdwn before.
func escapeAfter(before, value string) string {
	open := strings.LastIndexByte(before, '<')
	switch {
	case open >= 0 && open == len(before)-1 && value != "" && !isWebURL(value):
		// A value may begin a web link, but no mention. The address is reserved.
		return "https://invalid.invalid/" + inLink(value)
	case open >= 0 && !strings.ContainsAny(before[open:], "|>"):
		return inLink(value)
	case openCode(before) != "":
		return inCode(value)
	}
	value = inText(value)
	if line := before[strings.LastIndexByte(before, '\n')+1:]; strings.TrimSpace(line) == "" && strings.HasPrefix(value, "&gt;") {
		// It would begin a quotation.
		return "＞" + strings.TrimPrefix(value, "&gt;")
	}
	return value
}

// openCode returns the backticks of the code span or block that is open at the
// end of s. A span ends with its line.
func openCode(s string) string {
	blocks := strings.Split(s, "```")
	if len(blocks)%2 == 0 {
		return "```"
	}
	rest := blocks[len(blocks)-1]
	return strings.Repeat("`", strings.Count(rest[strings.LastIndexByte(rest, '\n')+1:], "`")%2)
}
