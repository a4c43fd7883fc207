package engine

import (
	"fmt"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

// Trust names the namespaces whose Events may speak for other namespaces, and
// for cluster-scoped objects. The zero Trust names none.
type Trust struct {
	Namespaces []string
	// Setting is the config key that they come from.
	Setting string
}

// Allows reports whether namespace from may speak for another, or with an empty one for cluster-scoped objects.
func (t Trust) Allows(from, other string) bool {
	return from == other || slices.Contains(t.Namespaces, from)
}

// Admit returns an *UntrustedError if namespace from may not report a sighting.
func (t Trust) Admit(s *model.Sighting, from string) error {
	if t.Allows(from, s.Object.Namespace) {
		return nil
	}
	return &UntrustedError{Engine: s.Engine, From: from, For: s.Object.Namespace, Setting: t.Setting}
}

// UntrustedError is for an object that speaks for a namespace that is not its own.
type UntrustedError struct {
	Engine string
	// From is the namespace that spoke, and For the one that it spoke for.
	From, For string
	// Setting would allow it; it is empty if nothing can.
	Setting string
}

func (e *UntrustedError) Error() string {
	text := fmt.Sprintf("namespace %q may not speak for namespace %q", e.From, e.For)
	if e.For == "" {
		text = fmt.Sprintf("namespace %q may not speak for cluster-scoped objects", e.From)
	}
	if e.Setting != "" {
		text += "; if the engine writes its Events there, add it to " + e.Setting
	}
	return text
}
