package status

import (
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// The states of a Delivery.
const (
	// Delivered says that the receiver acknowledged all that there was to send.
	Delivered = "delivered"
	// Waiting says that a notification is queued, or held by the route's for or min_count.
	Waiting = "waiting"
	// Muted says that a mute or a time interval holds a notification, or held it until the violation ended.
	Muted = "muted"
	// Failed says that the last attempt failed. It is tried again unless GivenUp is set.
	Failed = "failed"
	// Unknown says that a notification was sent, and nothing records whether the receiver took it.
	Unknown = "unknown"
	// Dropped says that a route dropped the violation. Such a Delivery has no Receiver.
	Dropped = "dropped"
)

// Delivery is where one violation stands with one destination, or with one route that drops it.
type Delivery struct {
	Receiver string `json:"receiver"`
	Target   string `json:"target,omitempty"`
	State    string `json:"state"`
	// Why says in sentences all that the fields below say, apart from Told, At and RetryAt.
	Why string `json:"why"`
	// Told is the reason of the last acknowledged notification, and At its time.
	Told violation.Reason `json:"told,omitempty"`
	At   time.Time        `json:"at,omitzero"`
	// Route is the name, or else the ID, of the route that dropped it.
	Route string `json:"route,omitempty"`
	// Error is why the last attempt failed, and RetryAt is when the next one is due.
	Error   string    `json:"error,omitempty"`
	RetryAt time.Time `json:"retry_at,omitzero"`
	// GivenUp says that a notification did not arrive, and will not be tried again.
	GivenUp  bool     `json:"given_up,omitempty"`
	Hold     Hold     `json:"hold,omitzero"`
	Fallback Fallback `json:"fallback,omitzero"`
}

// Hold is what keeps a notification back, or kept it back until the violation ended.
type Hold struct {
	// Cause is for, min_count, time_interval, mute or summary.
	Cause string `json:"cause"`
	// Name is the mute's comment, or the names of the time intervals.
	Name string `json:"name,omitempty"`
	// Source is the namespace and name of the ViolationRoute, if the mute is a team's snooze.
	Source string `json:"source,omitempty"`
	// Until is zero if the hold has no known end.
	Until time.Time `json:"until,omitzero"`
}

// Fallback says why the target is the receiver's fallback, and not the namespace's own.
type Fallback struct {
	// Cause is missing, refused or no_target.
	Cause string `json:"cause"`
	// Key is the Namespace's annotation or label, and Value is what it held.
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
}

// Receiver is the health of one receiver.
type Receiver struct {
	Name string `json:"name"`
	// Sink is the kind of receiver, such as slack.
	Sink    string `json:"sink"`
	Healthy bool   `json:"healthy"`
	Error   string `json:"error,omitempty"`
	// Backlog counts the notifications that are due and not acknowledged.
	// Rejected counts those of them that the receiver refused for their content.
	Backlog     int       `json:"backlog"`
	Rejected    int       `json:"rejected"`
	OldestSince time.Time `json:"oldest_since,omitzero"`
	// Delivered and GivenUp count notifications since this replica began to lead.
	Delivered   int       `json:"delivered"`
	GivenUp     int       `json:"given_up"`
	LastSuccess time.Time `json:"last_success,omitzero"`
	// Waiting is the oldest MaxWaiting notifications of the backlog, oldest first.
	Waiting []Pending `json:"waiting,omitempty"`
	// Replicas are the servers of a receiver that sends to several, as Alertmanager's does.
	Replicas []Replica `json:"replicas,omitempty"`
}

// MaxWaiting is the most notifications that a Receiver lists.
const MaxWaiting = 20

// Pending is a notification that is due and not acknowledged.
type Pending struct {
	Fingerprint string `json:"fingerprint"`
	violation.Identity
	Target string           `json:"target,omitempty"`
	Reason violation.Reason `json:"reason"`
	Since  time.Time        `json:"since"`
	// Why says in a sentence what it waits for.
	Why string `json:"why"`
}

// Replica is the health of one server of a receiver. The receiver is healthy while one of them is.
type Replica struct {
	Address     string    `json:"address"`
	Healthy     bool      `json:"healthy"`
	Error       string    `json:"error,omitempty"`
	LastSuccess time.Time `json:"last_success,omitzero"`
}
