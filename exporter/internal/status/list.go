package status

import (
	"strings"
	"time"
)

// Routing is the labels and the routes of a violation. The rows of a namespace
// that the same routes took share one, which must not be changed.
type Routing struct {
	NamespaceLabels map[string]string `json:"namespace_labels,omitempty"`
	// RouteLabels are those that its routes add. Where two differ, the first route's value counts.
	RouteLabels map[string]string `json:"route_labels,omitempty"`
	// Routes has the IDs of the routes that took it.
	Routes []string `json:"routes,omitempty"`
}

// Retention says which ended violations are still known.
type Retention struct {
	// Window is how long an ended violation is kept.
	Window time.Duration
	// Since is when the exporter began without an earlier state, if that is inside the window.
	Since time.Time
	// Cut has, for each namespace, the time in the window up to which a limit may have pushed endings out.
	Cut map[string]time.Time
}

// IsBelow reports whether the route with that ID lies under another.
func IsBelow(id, ancestor string) bool {
	rest, found := strings.CutPrefix(id, ancestor)
	return found && strings.HasPrefix(rest, ".")
}
