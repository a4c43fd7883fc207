// Package sinks defines what delivery asks of a sink, and how a sink says what
// went wrong. Each subpackage is one sink, with its settings and encoding.
package sinks

import (
	"context"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Sink sends notifications to one receiver. Queues, retries and backoff are
// the caller's. Send is never called concurrently, nor during or after Close.
type Sink interface {
	// Send delivers a batch to target, a channel or topic, which is empty for a
	// sink that has only one. The batch has at most one message per violation.
	// Send returns one Result per message, in order, and soon after ctx ends.
	Send(ctx context.Context, target string, batch []Message) []Result
	Close() error
}

// Settings is the part of a receiver's config that belongs to its sink.
type Settings interface {
	// Validate returns every problem of the settings. It reads no file and
	// contacts nobody.
	Validate() []Problem
	// Traits says how the sink wants to be fed.
	Traits() Traits
	// Open builds the sink from valid settings. It contacts nobody, so a
	// service that is down never keeps the daemon from starting.
	Open(Env) (Sink, error)
}

// Traits says how a sink wants to be fed.
type Traits struct {
	// Target is the fixed channel or topic, if the sink has one.
	Target string
	// TargetFrom, if set, takes the target from the source namespace instead.
	TargetFrom *Lookup
	// TargetIsNamespace makes each source namespace a target. Targets take turns
	// and back off alone, so one namespace's crowd or fault holds up no other.
	TargetIsNamespace bool
	// MaxBatch is the most messages that one Send gets; one by default.
	MaxBatch int
	// Timeout bounds one Send; 30 seconds by default.
	Timeout time.Duration
	// GroupWait is how long the first message for a target waits for others.
	GroupWait time.Duration
	// Refresh, if positive, is how often everything that is firing is sent
	// again, for a service that forgets. Such a sink is also sent a refresh as
	// soon as a violation's extra labels change.
	Refresh time.Duration
	// Summary, if set, makes the sink hear nothing between its times. At each of
	// them a target gets one batch, whatever MaxBatch is, with a message for every
	// episode that is open or has ended since the last.
	Summary Schedule
	// MutedByDefault says that people read what the sink sends, so a mute that
	// names no receivers covers it. A feed for programs is left whole.
	MutedByDefault bool
}

// Schedule is a series of times.
type Schedule interface {
	// Next returns the first time after t.
	Next(t time.Time) time.Time
}

// Lookup takes a value from an annotation, or else a label, of the source
// namespace.
type Lookup struct {
	Key      string `mapstructure:"key" doc:"The annotation or label of the Namespace that holds the value."`
	Allow    string `mapstructure:"allow" doc:"An anchored regular expression that the value must match."`
	Fallback string `mapstructure:"fallback" doc:"What is used when the value is missing, is refused or does not exist."`
}

// MaxPeers is the most violations that can share a receipt and still be given
// to each other as Peers.
const MaxPeers = 20

// Message is a notification with what its destination has heard before. Its
// maps and slices are shared: a sink must not change them.
type Message struct {
	violation.Notification
	// Refresh marks a message that tells nothing new. Only a sink whose Traits
	// ask for them gets any.
	Refresh bool
	// Heard is what the destination last acknowledged; nil before the first.
	// An ending carries these same facts and labels.
	Heard *Heard
	// Receipt is the latest that the sink returned for this episode.
	Receipt string
	// Since is when the period of a summary began. It is zero outside one.
	Since time.Time
	// Peers are the other violations with the same Receipt, as the destination
	// last heard of them. Those that ended hours ago may be missing.
	Peers []violation.Notification
}

// Heard is the part of an acknowledged notification that can change.
type Heard struct {
	violation.Facts
	Labels map[string]string
}

// Result is the outcome of one message.
type Result struct {
	// Err is nil once the service has the message. See Classify.
	Err error
	// Receipt, if set, is stored and comes back with the episode's later
	// messages, across restarts. Keep it under 100 bytes.
	Receipt string
}

// All returns n results with the same outcome.
func All(n int, err error) []Result {
	results := make([]Result, n)
	for i := range results {
		results[i].Err = err
	}
	return results
}
