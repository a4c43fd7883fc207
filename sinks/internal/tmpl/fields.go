package tmpl

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"text/template"
	"text/template/parse"
)

// checker follows types through a template, since running it only visits the
// branches that the sample takes. A nil type is one that cannot be known, such
// as a function's result, and passes every check.
type checker struct {
	root    *template.Template
	visited map[string]bool
	err     error
}

// scope maps "." and each variable to its type.
type scope map[string]reflect.Type

func checkFields(root *template.Template, data reflect.Type) error {
	c := checker{root: root, visited: map[string]bool{}}
	if root.Tree != nil {
		c.list(root.Root, scope{".": data, "$": data})
	}
	return c.err
}

func (c *checker) fail(at parse.Node, format string, args ...any) {
	if c.err == nil {
		place, _ := c.root.ErrorContext(at)
		c.err = fmt.Errorf("template: %s: %s", place, fmt.Sprintf(format, args...))
	}
}

func (c *checker) list(list *parse.ListNode, s scope) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			c.pipe(node.Pipe, s)
		case *parse.IfNode:
			c.branch(&node.BranchNode, maps.Clone(s))
		case *parse.WithNode:
			c.branch(&node.BranchNode, maps.Clone(s))
		case *parse.RangeNode:
			c.branch(&node.BranchNode, maps.Clone(s))
		case *parse.TemplateNode:
			data := c.pipe(node.Pipe, s)
			if called := c.root.Lookup(node.Name); called == nil || called.Tree == nil {
				c.fail(node, "no template is named %q", node.Name)
			} else if !c.visited[node.Name] {
				c.visited[node.Name] = true
				c.list(called.Root, scope{".": data, "$": data})
			}
		}
	}
}

func (c *checker) branch(node *parse.BranchNode, s scope) {
	value := c.pipe(node.Pipe, s)
	c.list(node.ElseList, maps.Clone(s))
	if node.NodeType == parse.NodeRange {
		if value != nil && (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) {
			value = value.Elem()
		} else {
			value = nil
		}
		// Of one or two variables, the last is the element.
		for i, variable := range node.Pipe.Decl {
			s[variable.Ident[0]] = nil
			if i == len(node.Pipe.Decl)-1 {
				s[variable.Ident[0]] = value
			}
		}
	}
	if node.NodeType != parse.NodeIf {
		s["."] = value
	}
	c.list(node.List, s)
}

func (c *checker) pipe(pipe *parse.PipeNode, s scope) reflect.Type {
	if pipe == nil {
		return nil
	}
	var result reflect.Type
	for _, command := range pipe.Cmds {
		result = c.value(command.Args[0], s)
		for _, arg := range command.Args[1:] {
			c.value(arg, s)
		}
	}
	for _, variable := range pipe.Decl {
		s[variable.Ident[0]] = result
	}
	return result
}

func (c *checker) value(node parse.Node, s scope) reflect.Type {
	switch node := node.(type) {
	case *parse.DotNode:
		return s["."]
	case *parse.FieldNode:
		return c.follow(node, s["."], node.Ident)
	case *parse.VariableNode:
		return c.follow(node, s[node.Ident[0]], node.Ident[1:])
	case *parse.ChainNode:
		return c.follow(node, c.value(node.Node, s), node.Field)
	case *parse.PipeNode:
		return c.pipe(node, s)
	default:
		return nil
	}
}

func (c *checker) follow(at parse.Node, t reflect.Type, names []string) reflect.Type {
	for _, name := range names {
		if t != nil && t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t == nil || t.Kind() == reflect.Interface {
			return nil
		}
		t = c.member(at, t, name)
	}
	return t
}

func (c *checker) member(at parse.Node, t reflect.Type, name string) reflect.Type {
	if method, ok := reflect.PointerTo(t).MethodByName(name); ok && method.Type.NumOut() > 0 {
		return method.Type.Out(0)
	}
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	hint := ""
	if t.Kind() == reflect.Struct {
		if field, ok := t.FieldByName(name); ok && field.IsExported() {
			return field.Type
		}
		var known []string
		for _, field := range reflect.VisibleFields(t) {
			if field.IsExported() && !field.Anonymous {
				known = append(known, "."+field.Name)
			}
		}
		if len(known) > 0 {
			hint = "; the fields here are " + strings.Join(known, " ")
		}
		for _, field := range known {
			if strings.EqualFold(field[1:], strings.ReplaceAll(name, "_", "")) {
				hint = "; did you mean " + field + "?"
			}
		}
	}
	c.fail(at, "unknown field .%s%s", name, hint)
	return nil
}
