package sinks

import (
	"errors"
	"time"
)

// Class says what to do about a message that was not delivered.
type Class string

// The classes.
const (
	// Retry is a fault that passes by itself. The target backs off.
	Retry Class = "retry"
	// NeedsPerson is a fault such as a revoked token. The message is kept, and
	// the target is tried again slowly.
	NeedsPerson Class = "needs_person"
	// NoTarget says that the channel or topic cannot be written to. A
	// self-service target falls back; any other needs a person.
	NoTarget Class = "no_target"
	// BadMessage says that this message will never be taken. It is given up.
	BadMessage Class = "bad_message"
	// Later is no fault: the sink is pacing itself, and wants this message
	// again after the wait. Other messages for the target are not held up.
	Later Class = "later"
)

// Error is a classified failure. Its text holds no secret.
type Error struct {
	Class Class
	// Wait is the least time before the next attempt, as from Retry-After.
	Wait time.Duration
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Classify returns the class and least wait of err. An error that is no Error
// is retried.
func Classify(err error) (Class, time.Duration) {
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified.Class, classified.Wait
	}
	return Retry, 0
}
