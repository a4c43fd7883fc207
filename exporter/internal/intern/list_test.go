package intern

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// There are far more lists than the pool has room for, so they push each other out.
func TestAListKeepsItsValuesWhateverIsMadeLater(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var lists Lists[int]
	made := map[*List[int]][]int{}
	for range 20_000 {
		values := random.Perm(30)[:random.IntN(5)]
		made[lists.Of(values...)] = values
	}
	for list, want := range made {
		if got := list.Slice(); got == nil || !slices.Equal(got, want) || list.Len() != len(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		if list.Contains(7) != slices.Contains(want, 7) || len(want) > 0 && list.First() != want[0] {
			t.Fatalf("%v begins with %d, and contains 7: %t", want, list.First(), list.Contains(7))
		}
	}
}

func TestEqualListsShareTheirMemory(t *testing.T) {
	var lists Lists[string]
	rest := lists.Of("b")
	if first, again := lists.Prepend("a", rest), lists.Prepend("a", rest); first != again {
		t.Error("the same list was made twice")
	}
}
