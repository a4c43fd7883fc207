package bisect

import (
	"errors"
	"math/rand"
	"slices"
	"testing"
	"testing/quick"

	"github.com/violation-exporter/violation-exporter/sinks"
)

var errBad = &sinks.Error{Class: sinks.BadMessage, Err: errors.New("bad")}

func TestEachGoodItemIsTakenOnceAndInOrder(t *testing.T) {
	bad := func(item uint8) bool { return item < 30 }
	property := func(items []uint8) bool {
		var taken []uint8
		results := Send(items, func(part []uint8) error {
			if slices.ContainsFunc(part, bad) {
				return errBad
			}
			taken = append(taken, part...)
			return nil
		})
		return slices.EqualFunc(items, results, func(item uint8, r sinks.Result) bool { return bad(item) == (r.Err != nil) }) &&
			slices.Equal(taken, slices.DeleteFunc(slices.Clone(items), bad))
	}
	if err := quick.Check(property, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestAnOutageEndsTheSearchAndKeepsWhatWasTaken(t *testing.T) {
	errDown := errors.New("down")
	replies := []error{errBad, nil, errBad, errDown}
	results := Send(make([]int, 8), func([]int) error {
		reply := replies[0]
		replies = replies[1:]
		return reply
	})
	if want := append(sinks.All(4, nil), sinks.All(4, errDown)...); !slices.Equal(results, want) {
		t.Errorf("results = %v, want %v", results, want)
	}
}
