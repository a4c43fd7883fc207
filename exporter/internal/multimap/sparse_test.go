package multimap

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSparseBehavesAsAMapDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	got, want := NewSparse[int, int](), Map[int, int]{}
	for step := range 2000 {
		key, value := random.IntN(3), random.IntN(4)
		if random.IntN(3) == 0 {
			got.Add(key, value)
			want.Add(key, value)
		} else {
			got.Remove(key, value)
			want.Remove(key, value)
		}
		if !slices.Equal(slices.Collect(got.Get(key)), want[key]) || !slices.Equal(slices.Sorted(got.Values()), slices.Sorted(want.Values())) {
			t.Fatalf("step %d: got %v, want %v", step, got, want)
		}
	}
}
