// Package tmpl loads the Go templates of a sink's settings, and finds their
// mistakes at load and not when the first violation arrives.
package tmpl

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"text/template"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
)

// Template is a checked template for data of type T. It escapes nothing.
type Template[T any] struct{ parsed *template.Template }

// Parse parses source, checks the fields that it names in every branch, and
// runs it on sample. Errors begin with name and a line number.
func Parse[T any](name, source string, sample T) (*Template[T], error) {
	parsed, err := template.New(name).Option("missingkey=zero").Funcs(functions()).Parse(source)
	if err != nil {
		return nil, err
	}
	if err := checkFields(parsed, reflect.TypeFor[T]()); err != nil {
		return nil, err
	}
	t := &Template[T]{parsed}
	if _, err := t.Execute(sample, 64<<10); err != nil {
		return nil, err
	}
	return t, nil
}

// Execute returns valid UTF-8 of at most limit bytes, visibly shortened if the
// template wrote more. It is safe for concurrent use.
func (t *Template[T]) Execute(data T, limit int) (string, error) {
	out := bounded{limit: limit}
	if err := t.parsed.Execute(&out, data); err != nil && !errors.Is(err, errFull) {
		return "", err
	}
	return text.Shorten(out.text.String(), limit), nil
}

var errFull = errors.New("output is full")

// bounded stops a template once it has written more than limit.
type bounded struct {
	text  strings.Builder
	limit int
}

func (b *bounded) Write(p []byte) (int, error) {
	b.text.Write(p)
	if b.text.Len() > b.limit {
		return len(p), errFull
	}
	return len(p), nil
}

// functions are named and ordered as Alertmanager's and Helm's are. They take
// any value, so that typed strings such as a severity need no conversion.
func functions() template.FuncMap {
	onText := func(f func(string) string) func(any) string {
		return func(value any) string { return f(fmt.Sprint(value)) }
	}
	return template.FuncMap{
		"toUpper":   onText(strings.ToUpper),
		"toLower":   onText(strings.ToLower),
		"trimSpace": onText(strings.TrimSpace),
		"default":   func(fallback string, value any) string { return cmp.Or(fmt.Sprint(value), fallback) },
		"join":      join,
	}
}

func join(separator string, list any) (string, error) {
	items := reflect.ValueOf(list)
	if items.Kind() != reflect.Slice {
		return "", errors.New(`takes a separator and then a list, as in join ", " .Users`)
	}
	parts := make([]string, items.Len())
	for i := range parts {
		parts[i] = fmt.Sprint(items.Index(i))
	}
	return strings.Join(parts, separator), nil
}

// Sample returns a notification to try templates on.
func Sample() violation.Notification {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	n := violation.Notification{
		Version: violation.RecordVersion, Sequence: 1, Time: at, FirstSeen: at, LastSeen: at,
		Receiver: "payments", Status: violation.Firing, Reason: violation.New, Cluster: "prod-eu",
		Identity: violation.Identity{
			Namespace: "payments", Workload: violation.Ref{Kind: "Deployment", Name: "checkout"},
			Engine: violation.Kyverno, Policy: "trusted-registry", PolicyKind: "ClusterPolicy", Rule: "from-our-registry",
		},
		Facts:    violation.Facts{Action: violation.Deny, Blocked: true, Stuck: true, Severity: violation.Critical},
		Labels:   map[string]string{"team": "payments"},
		Messages: []string{"pull images from registry.example.com"},
		Objects:  []violation.Ref{{Kind: "Pod", Name: "checkout-5d8f7c9b6-x2x4z"}}, ObjectCount: 1,
		Users: []string{"dev@example.com"}, Count: 1,
		Runbook: "https://wiki.example.com/trusted-registry",
	}
	n.Fingerprint = n.Identity.Fingerprint(n.Cluster)
	n.ID, n.Episode = n.Fingerprint, n.Fingerprint
	return n
}
