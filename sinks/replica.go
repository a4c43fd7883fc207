package sinks

import "time"

// Replicated is a Sink that sends everything to several servers. Send succeeds
// while one of them answers, so only Replicas shows that another is failing.
type Replicated interface {
	// Replicas returns the servers in the order of the config. It returns at
	// once, and may be called at any time, also during Send.
	Replicas() []Replica
}

// Replica is the health of one server of a Replicated sink.
type Replica struct {
	// Address holds no secret.
	Address string
	// Healthy is false while the latest request failed, and Error says why.
	Healthy bool
	Error   string
	// LastSuccess is zero until the server has taken something from this sink.
	LastSuccess time.Time
}

// Replicas returns the servers of s, or nil if it is not Replicated.
func Replicas(s Sink) []Replica {
	if replicated, ok := s.(Replicated); ok {
		return replicated.Replicas()
	}
	return nil
}
