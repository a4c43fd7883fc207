// Package bisect finds the messages for which a service refuses a batch.
package bisect

import "github.com/violation-exporter/violation-exporter/sinks"

// Send calls send for items and returns the outcome of each. A part that is
// refused as a BadMessage is halved until the bad items stand alone. Any other
// failure ends the work, and is the outcome of everything not yet sent.
func Send[T any](items []T, send func([]T) error) []sinks.Result {
	results := make([]sinks.Result, len(items))
	var stop error
	var try func(from, to int)
	try = func(from, to int) {
		err := stop
		if err == nil {
			err = send(items[from:to])
			if err == nil {
				return
			}
		}
		if class, _ := sinks.Classify(err); class != sinks.BadMessage {
			stop = err
		} else if to-from > 1 {
			middle := (from + to) / 2
			try(from, middle)
			try(middle, to)
			return
		}
		for i := from; i < to; i++ {
			results[i].Err = err
		}
	}
	if len(items) > 0 {
		try(0, len(items))
	}
	return results
}
