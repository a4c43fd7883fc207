package routes

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/prometheus/common/model"
)

const (
	maxLabelName  = 63
	maxLabelValue = 256
)

// Label is an extra label that a route adds.
type Label struct {
	// Key, if set, names the annotation, or else the label, of the source
	// namespace that holds the value. Allow must then be set, and match it.
	Key   string
	Allow *regexp.Regexp
	// Value is used when the namespace gives none that is allowed. A label with
	// an empty value is left out.
	Value string
}

// Validate says why the label cannot be added under this name, if it cannot.
func (l Label) Validate(name string) error {
	switch {
	case !model.LegacyValidation.IsValidLabelName(name) || strings.HasPrefix(name, "__") || len(name) > maxLabelName:
		return fmt.Errorf("label name %q must be up to %d letters, digits and underscores, and begin with neither a digit nor two underscores", name, maxLabelName)
	case name == "alertname" || name == "fingerprint" || slices.Contains(kindNames()[:user], name):
		return fmt.Errorf("label name %q is one that the exporter sets itself; choose another", name)
	case !validLabelValue(l.Value):
		return fmt.Errorf("the value of label %q must be one line of at most %d bytes", name, maxLabelValue)
	default:
		return nil
	}
}

func validLabelValue(value string) bool {
	return len(value) <= maxLabelValue && utf8.ValidString(value) && !strings.ContainsFunc(value, unicode.IsControl)
}

// labelSet is shared by all the routes that add nothing to it.
type labelSet struct {
	all map[string]Label
	// fixed is the result for a namespace that gives no value.
	fixed map[string]string
	// lookups names the labels that have a Key.
	lookups []string
}

func (parent labelSet) with(own map[string]Label) labelSet {
	if len(own) == 0 {
		return parent
	}
	set := labelSet{all: map[string]Label{}, fixed: map[string]string{}}
	maps.Copy(set.all, parent.all)
	maps.Copy(set.all, own)
	for name, label := range set.all {
		if label.Value != "" {
			set.fixed[name] = label.Value
		}
		if label.Key != "" {
			set.lookups = append(set.lookups, name)
		}
	}
	if len(set.fixed) == 0 {
		set.fixed = nil
	}
	return set
}

// NamespaceValue returns what a team has set on its Namespace under key: the
// annotation, or else the label.
func (s *Subject) NamespaceValue(key string) string {
	return cmp.Or(strings.TrimSpace(s.NamespaceAnnotations[key]), s.NamespaceLabels[key])
}

// LabelSources returns how the route gets each of its extra labels. The caller
// must not change the map.
func (r *Route) LabelSources() map[string]Label { return r.labels.all }

// Labels returns the extra labels that the route adds to s, or nil. The map may
// be shared, so the caller must not change it.
func (r *Route) Labels(s *Subject) map[string]string {
	var own map[string]string
	for _, name := range r.labels.lookups {
		label := r.labels.all[name]
		value := s.NamespaceValue(label.Key)
		if value == "" || !validLabelValue(value) || !label.Allow.MatchString(value) {
			continue
		}
		if own == nil {
			own = make(map[string]string, len(r.labels.all))
			maps.Copy(own, r.labels.fixed)
		}
		own[name] = value
	}
	if own == nil {
		return r.labels.fixed
	}
	return own
}
