// Package status holds the read-only views of a running pipeline that the web
// page and its JSON API serve. The JSON names are public.
package status

import (
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Row is one open or recently ended violation in a list.
type Row struct {
	Fingerprint string `json:"fingerprint"`
	violation.Identity
	violation.Facts
	Status violation.Status `json:"status"`
	// Reason is why it ended; empty while it is firing.
	Reason     violation.Reason `json:"reason,omitempty"`
	Message    string           `json:"message"`
	Count      int              `json:"count"`
	FirstSeen  time.Time        `json:"first_seen"`
	LastSeen   time.Time        `json:"last_seen"`
	ResolvedAt time.Time        `json:"resolved_at,omitzero"`
	// Basis names the rule that ended it, or that keeps it open. BasisText says it in a sentence.
	Basis     string `json:"basis,omitempty"`
	BasisText string `json:"basis_text,omitempty"`
	// Routing is never nil.
	*Routing
}

// Detail says why one violation went where it did.
type Detail struct {
	Row
	Cluster     string          `json:"cluster"`
	Episode     string          `json:"episode"`
	Messages    []string        `json:"messages"`
	Objects     []violation.Ref `json:"objects"`
	ObjectCount int             `json:"object_count"`
	Users       []string        `json:"users"`
	Runbook     string          `json:"runbook,omitempty"`
	// These four are as in the record.
	PolicyTitle       string            `json:"policy_title,omitempty"`
	PolicyDescription string            `json:"policy_description,omitempty"`
	Release           violation.Release `json:"release,omitzero"`
	Exception         string            `json:"exception,omitempty"`
	// Ending is the reason of an ending that is waiting out resolve_delay.
	Ending violation.Reason `json:"ending,omitempty"`
	// Evidence is a bounded sample, newest first.
	Evidence   []Evidence `json:"evidence"`
	Path       Step       `json:"path"`
	Deliveries []Delivery `json:"deliveries"`
}

// Evidence is what one kind of source says about one object.
type Evidence struct {
	// Kind is refusal, admission or finding.
	Kind   string           `json:"kind"`
	Object violation.Ref    `json:"object"`
	Action violation.Action `json:"action"`
	// Listed says that a Constraint or a report lists it now.
	Listed bool `json:"listed"`
	// Verdict is live, superseded, or the reason of an ending.
	Verdict  string    `json:"verdict"`
	LastSeen time.Time `json:"last_seen"`
}

// TeamRoute is what only a route of a ViolationRoute has.
type TeamRoute struct {
	// Source is the object's namespace and name.
	Source string `json:"source,omitempty"`
	// Target is the channel or topic that the route picks, if it does.
	Target string `json:"target,omitempty"`
}

// Step is one route that was tried for a violation.
type Step struct {
	// Route is the route's ID, such as route.routes[2].
	Route    string   `json:"route"`
	Name     string   `json:"name,omitempty"`
	Matchers []string `json:"matchers"`
	Matched  bool     `json:"matched"`
	// RefusedBy is the matcher that turned the violation away, and Value what it saw.
	RefusedBy string `json:"refused_by,omitempty"`
	Value     string `json:"value,omitempty"`
	// Final says that the violation stopped here, at Receiver or by Drop.
	Final    bool   `json:"final"`
	Receiver string `json:"receiver,omitempty"`
	Drop     bool   `json:"drop,omitempty"`
	TeamRoute
	// Protected says that it stopped here although a team's route took it too.
	Protected bool   `json:"protected,omitempty"`
	Children  []Step `json:"children,omitempty"`
}

// Route is a node of the route tree.
type Route struct {
	ID       string   `json:"id"`
	Name     string   `json:"name,omitempty"`
	Matchers []string `json:"matchers"`
	Receiver string   `json:"receiver,omitempty"`
	Drop     bool     `json:"drop,omitempty"`
	Continue bool     `json:"continue,omitempty"`
	// Open is the number of open violations that stop at this route, and
	// Below that of those that stop at any route under it.
	Open  int `json:"open"`
	Below int `json:"below,omitempty"`
	TeamRoute
	// TeamRoutes says that teams' routes apply here. Those that take an open violation follow its own children.
	TeamRoutes bool    `json:"team_routes,omitempty"`
	Children   []Route `json:"children,omitempty"`
}

// Overview is the state of this replica.
type Overview struct {
	Version string `json:"version"`
	Cluster string `json:"cluster"`
	// Mode is leading, starting (leading, but not yet in sync), standby or replay.
	Mode string `json:"mode"`
	// DryRun says that notifications are printed, and no receiver is contacted.
	DryRun bool `json:"dry_run,omitempty"`
	// Leader is the Pod that leads, where a Lease says so.
	Leader string `json:"leader,omitempty"`
	// Now is the pipeline's clock: in a replay, the end of the input.
	Now time.Time `json:"now"`
	// ConfigError is why the last reload failed; StateError, the last load or save.
	ConfigError string     `json:"config_error,omitempty"`
	StateError  string     `json:"state_error,omitempty"`
	Receivers   []Receiver `json:"receivers"`
	Sources     []Source   `json:"sources"`
	Notices     []Notice   `json:"notices,omitempty"`
	// TeamFaults has a sentence for each of the first hundred ViolationRoutes that are not ready.
	TeamFaults []string `json:"team_faults,omitempty"`
	// History has at most a few hundred points, oldest first.
	History []Point `json:"history"`
}

// Source is the health of one watched resource.
type Source struct {
	// Resource is a name such as events or policyreports.wgpolicyk8s.io.
	Resource string `json:"resource"`
	// State is starting, watching, failing or forbidden.
	State       string    `json:"state"`
	Error       string    `json:"error,omitempty"`
	LastContact time.Time `json:"last_contact,omitzero"`
}

// Notice is a gap in what the exporter can see, and what would close it.
type Notice struct {
	Text string `json:"text"`
	Cure string `json:"cure,omitempty"`
}

// Point is the number of open violations at one time.
type Point struct {
	Time    time.Time `json:"time"`
	Open    int       `json:"open"`
	Blocked int       `json:"blocked"`
	Stuck   int       `json:"stuck"`
}
