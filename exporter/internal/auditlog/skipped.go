package auditlog

import "strings"

// maxSkipped bounds the entries of a Skipped. Past it, nothing counts as checked.
const maxSkipped = 1000

// Skipped is the part of the cluster that an audit did not check. Gatekeeper
// logs an error and goes on, and its counts still agree with its findings, so
// only the log shows that such an object was not found clean.
type Skipped struct {
	// Cause is Gatekeeper's first error, and is empty if nothing was skipped.
	Cause  string
	scopes map[scope]bool
}

// scope is a set of objects that an error names: by kind, by namespace or by name.
type scope struct{ field, value string }

// everything is the scope of an error that does not say which objects it cost.
var everything = scope{}

// Covers reports whether the audit may have passed over an object.
func (s *Skipped) Covers(o Object) bool {
	return s.scopes[everything] ||
		s.scopes[scope{"kind", o.Kind + "." + o.Group}] ||
		s.scopes[scope{"namespace", o.Namespace}] ||
		s.scopes[scope{"name", o.Name}]
}

// note records what a line says was skipped, if it says so. Other errors, such
// as that of an orphaned APIService, are routine and leave the audit whole.
func (s *Skipped) note(l *line) {
	switch l.Message {
	case "Unable to list objects for gvk":
		s.add(l.Message+" "+l.Kind, scope{"kind", l.Kind + "." + l.Group})
	case "Unable to look up object namespace", "Unable to review object from file":
		s.add(l.Message, scope{"namespace", l.objectNamespace()})
	case "unable to expand object":
		s.add(l.Message, scope{"name", l.ObjectName})
	case "Unable to review expanded object", "Auditing",
		"Unable to create parentDir", "Unable to get files from directory", "Unable to get content from file",
		"Unable to get unstructured data from content in file",
		"error while marshaling unstructured object to JSON", "error writing data to file":
		s.add(l.Message, everything)
	default:
		if strings.HasPrefix(l.Message, "Unable to review object from audit cache") {
			s.add(l.Message, everything)
		}
	}
}

func (s *Skipped) add(cause string, skipped scope) {
	if s.Cause == "" {
		s.Cause = cause
		s.scopes = map[scope]bool{}
	}
	if len(s.scopes) >= maxSkipped {
		skipped = everything
	}
	s.scopes[skipped] = true
}
