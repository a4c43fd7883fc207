package sinks

import "regexp"

// qualifiedName is the form of a Kubernetes label or annotation key.
var qualifiedName = regexp.MustCompile(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`)

// Validate returns the problems of a lookup that picks a channel or topic,
// with paths from the lookup. An empty Key stands for the sink's default.
func (l Lookup) Validate() []Problem {
	var problems []Problem
	add := func(key, message string) {
		problems = append(problems, Problem{Path: []string{key}, Message: message})
	}
	if l.Key != "" && !qualifiedName.MatchString(l.Key) {
		add("key", "key is not the name of a label or annotation, such as example.com/team")
	}
	if l.Allow == "" {
		add("allow", "allow is required: it bounds what tenants may choose")
	} else if _, err := regexp.Compile(l.Allow); err != nil {
		add("allow", err.Error())
	}
	if l.Fallback == "" {
		add("fallback", "fallback is required: it takes what has no usable value")
	}
	return problems
}
