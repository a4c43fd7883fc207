package state

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// several is enough violations to fill three shards.
const several = 2500

func saveSeveral(t *testing.T) (*spy, *rig, []*deliver.Entry) {
	t.Helper()
	store := newSpy(t)
	r := open(t, store)
	entries := r.add(0, several)
	r.mustSave()
	if r.resumed || len(store.written) < 3 {
		t.Fatalf("resumed is %t, and the shards are %q", r.resumed, store.written)
	}
	store.written = nil
	return store, r, entries
}

func TestWhatIsSavedLoadsAndNeedsNoWrite(t *testing.T) {
	store, before, _ := saveSeveral(t)
	after := open(t, store)
	if !after.resumed || !slices.Equal(after.names(), before.names()) {
		t.Fatalf("resumed is %t, with %d of %d violations", after.resumed, len(after.names()), several)
	}
	for e := range after.ledger.Entries() {
		after.Touched(e)
	}
	after.mustSave()
	if len(store.written) > 0 {
		t.Errorf("shards %q were written again", store.written)
	}
}

func TestAnEmptyStateShowsThatALeaderHasRun(t *testing.T) {
	store := newSpy(t)
	open(t, store).mustSave()
	if !open(t, store).resumed {
		t.Error("the second term is taken for the first")
	}
}

func TestOnlyAChangeThatMattersIsWrittenAndOnlyToItsShard(t *testing.T) {
	store, r, entries := saveSeveral(t)
	for _, e := range entries {
		e.Episode.LastSeen++
		r.Touched(e)
	}
	r.mustSave()
	if len(store.written) > 0 {
		t.Fatalf("new times had shards %q written", store.written)
	}
	setAction(entries[7], violation.Deny)
	r.Touched(entries[7])
	r.mustSave()
	if !slices.Equal(store.written, []string{r.Shards.places[entries[7]].shard.name}) {
		t.Errorf("one change had shards %q written", store.written)
	}
}

func TestAChangeDuringASaveThatIsTakenBackIsWritten(t *testing.T) {
	store, r, _ := saveSeveral(t)
	first, last := r.Shards.all["0000"].entries[0], r.Shards.all["0001"].entries[0]
	set := func(e *deliver.Entry, action violation.Action) {
		setAction(e, action)
		r.Touched(e)
	}
	set(first, violation.Deny)
	set(last, violation.Deny)
	store.refuse = func(string) bool {
		if len(store.written) == 0 {
			set(last, violation.DryRun)
		}
		return false
	}
	r.mustSave()
	set(last, violation.Deny)
	r.mustSave()
	for e := range open(t, store).ledger.Entries() {
		if e.Episode.Facts().Action == violation.DryRun {
			t.Errorf("%s is stored as it was for a moment", e.Episode.Workload)
		}
	}
}

func TestEmptyShardsAreDeleted(t *testing.T) {
	store, r, entries := saveSeveral(t)
	for _, e := range entries {
		r.Dropped(e)
	}
	r.mustSave()
	if left := slices.Collect(maps.Keys(store.shards(t))); !slices.Equal(left, []string{headShard}) || open(t, store).ledger.Len() > 0 {
		t.Errorf("shards %q are left", left)
	}
	r.add(several, 10)
	r.mustSave()
	if open(t, store).ledger.Len() != 10 {
		t.Error("what came afterwards is not stored")
	}
}

func TestADamagedShardIsSetAsideAndTheRestLoads(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"a flipped bit": func(data []byte) []byte { data[len(data)/2] ^= 1; return data },
		"cut short":     func(data []byte) []byte { return data[:len(data)-1] },
		"emptied":       func([]byte) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			store, before, _ := saveSeveral(t)
			damaged, lost := damage(store.shards(t)["0001"]), len(before.Shards.all["0001"].entries)
			store.plant(t, "0001", damaged)

			after := open(t, store)
			if after.ledger.Len() != several-lost || after.resumed {
				t.Errorf("%d violations loaded, want %d; resumed is %t", after.ledger.Len(), several-lost, after.resumed)
			}
			aside := store.file("0001") + ".damaged"
			if kept, err := os.ReadFile(aside); err != nil || !bytes.Equal(kept, damaged) {
				t.Errorf("%d of %d bytes were set aside: %v", len(kept), len(damaged), err)
			}
			if log := after.log.String(); !strings.Contains(log, "shard=0001") || !strings.Contains(log, aside) || testutil.ToFloat64(after.Metrics.StateDamage) != 1 {
				t.Errorf("the damage is not reported: %s", log)
			}
			after.mustSave()
			if again := open(t, store); again.log.Len() > 0 || again.ledger.Len() != several-lost {
				t.Errorf("the next load has %d violations, and logs: %s", again.ledger.Len(), &again.log)
			}
		})
	}
}

func TestANewerFormatLeavesEveryShardAlone(t *testing.T) {
	store, _, _ := saveSeveral(t)
	store.plant(t, "0000", []byte("damaged"))
	store.plant(t, "0002", []byte("violation-exporter-state 2\nanything at all"))
	before := store.shards(t)
	err := newRig(t, store).load()
	if newer, ok := errors.AsType[*NewerFormatError](err); !ok || *newer != (NewerFormatError{Shard: "0002", Format: 2}) {
		t.Errorf("the error is %v", err)
	}
	if !sameShards(before, store.shards(t)) {
		t.Error("the state was changed")
	}
}

// overgrown stores one shard of small entries, which then grow to need several.
func overgrown(t *testing.T) (*spy, *rig) {
	t.Helper()
	store, random := newSpy(t), rand.New(rand.NewPCG(1, 1))
	r := open(t, store)
	entries := r.add(0, 20)
	r.mustSave()
	for _, e := range entries {
		e.Episode.Edit(func(c *model.Common) { c.Rule = noise(random, maxShard/8) })
		r.Touched(e)
	}
	store.written = nil
	return store, r
}

func TestAShardThatOutgrowsItsSizeIsSplitWhereverThatIsCutOff(t *testing.T) {
	const n = 20
	for allowed, finished := 0, false; !finished; allowed++ {
		store, r := overgrown(t)
		store.refuse = func(string) bool { return len(store.written) >= allowed }
		err := r.Save(t.Context(), noLimit)
		finished = err == nil
		if !finished && !errors.Is(err, errFull) {
			t.Fatal(err)
		}
		if stored := slices.Compact(open(t, store).names()); !slices.Equal(stored, r.names()) {
			t.Fatalf("after %d writes, %d of %d violations are stored", allowed, len(stored), n)
		}

		store.refuse = nil
		r.mustSave()
		shards := store.shards(t)
		for name, data := range shards {
			if len(data) > maxShard {
				t.Errorf("shard %s has %d bytes", name, len(data))
			}
		}
		if stored := open(t, store).names(); len(shards) < 3 || !slices.Equal(stored, r.names()) {
			t.Fatalf("%d shards hold %d of %d violations", len(shards), len(stored), n)
		}
	}
}

func TestOfTwoCopiesTheOneThatCameFurtherIsKept(t *testing.T) {
	behind, ahead := record(0), record(0)
	ahead.Ended, ahead.Reason = 2000, violation.Fixed
	for _, copies := range [][]Record{{behind, ahead}, {ahead, behind}} {
		store := newSpy(t)
		for i, name := range []string{"0000", "0001"} {
			data, err := new(encoder).encode(copies[i : i+1])
			if err != nil {
				t.Fatal(err)
			}
			store.plant(t, name, data)
		}
		r := open(t, store)
		if kept := slices.Collect(r.ledger.Entries()); len(kept) != 1 || kept[0].Episode.Reason() != violation.Fixed {
			t.Fatalf("%d entries were kept, and not just the one that ended", len(kept))
		}
		r.mustSave()
		var stored int
		for name, data := range store.shards(t) {
			records, err := decodeShard(name, data)
			stored += len(records)
			if err != nil {
				t.Fatal(err)
			}
		}
		if stored != 1 {
			t.Errorf("%d copies are stored", stored)
		}
	}
}

// A quota on ConfigMaps lets a shard be written, but not the half that is split off it.
func TestASplitThatKeepsFailingLosesNothing(t *testing.T) {
	store, r := overgrown(t)
	store.refuse = func(name string) bool { return name != headShard }
	for range 4 {
		if err := r.Save(t.Context(), noLimit); !errors.Is(err, errFull) {
			t.Fatalf("the error is %v", err)
		}
		if stored := open(t, store).names(); !slices.Equal(stored, r.names()) {
			t.Fatalf("%d of %d violations are stored", len(stored), r.ledger.Len())
		}
	}
}

func TestTheLimitLeavesOutTheLargestNamespaceFirst(t *testing.T) {
	store, r, noisy := saveSeveral(t)
	limit := r.Shards.size()
	for _, e := range r.add(several, several/4) {
		e.Episode.Namespace = "quiet"
	}
	for range 2 {
		if err := r.Save(t.Context(), limit); !errors.Is(err, errOverLimit) {
			t.Errorf("the error is %v", err)
		}
	}
	if log := r.log.String(); !strings.Contains(log, "namespace=payments") || testutil.ToFloat64(r.Metrics.LimitHits.WithLabelValues("state_bytes")) == 0 {
		t.Errorf("the limit is not reported: %s", log)
	}
	var size int
	for _, data := range store.shards(t) {
		size += len(data)
	}
	stored := map[string]int{}
	for e := range open(t, store).ledger.Entries() {
		stored[e.Episode.Namespace]++
	}
	if size > limit || stored["quiet"] != several/4 || stored["payments"] < several/2 || testutil.ToFloat64(r.Metrics.StateBytes) != float64(size) {
		t.Errorf("%v are stored in %d bytes; the limit is %d", stored, size, limit)
	}

	// Room that is freed is used, by the second save.
	for _, e := range noisy[:several*3/4] {
		r.Dropped(e)
	}
	_ = r.Save(t.Context(), limit)
	if err := r.Save(t.Context(), limit); err != nil || open(t, store).ledger.Len() != several/2 {
		t.Errorf("with room again, %d violations are stored: %v", open(t, store).ledger.Len(), err)
	}
}

func TestALimitThatNothingFitsFails(t *testing.T) {
	r := open(t, newSpy(t))
	r.add(0, 3)
	if err := r.Save(t.Context(), 1); !errors.Is(err, errOverLimit) {
		t.Errorf("the error is %v", err)
	}
}

func TestARemovedDirectoryIsMadeAndLockedAgain(t *testing.T) {
	store, r, _ := saveSeveral(t)
	shards := len(store.shards(t))
	must(t, os.RemoveAll(store.path))
	must(t, r.Verify(t.Context()))
	r.mustSave()
	if stored := open(t, store).names(); !slices.Equal(stored, r.names()) {
		t.Errorf("%d of %d violations are stored", len(stored), several)
	}
	if log := r.log.String(); !strings.Contains(log, "were deleted") || testutil.ToFloat64(r.Metrics.StateDamage) != float64(shards) {
		t.Errorf("the loss is not reported: %s", log)
	}
	if _, err := OpenDirectory(store.path); err == nil {
		t.Error("the new directory is not locked")
	}
}

func TestAWriteThatFindsTheStateDeletedWritesAllOfIt(t *testing.T) {
	store, r, _ := saveSeveral(t)
	must(t, os.RemoveAll(store.path))
	r.add(several, 1)
	r.mustSave()
	if stored := open(t, store).names(); !slices.Equal(stored, r.names()) || !strings.Contains(r.log.String(), "were deleted") {
		t.Errorf("%d of %d violations are stored: %s", len(stored), several+1, &r.log)
	}
}

func TestARemovedDirectoryIsLeftToTheProcessThatTookIt(t *testing.T) {
	store := newSpy(t)
	r := open(t, store)
	must(t, os.RemoveAll(store.path))
	other, err := OpenDirectory(store.path)
	must(t, err)
	defer other.Close()
	if err := r.Save(t.Context(), noLimit); err == nil || !strings.Contains(err.Error(), "in use by another process") {
		t.Errorf("the error is %v", err)
	}
}

func TestAWriteThatACrashCutOffIsIgnored(t *testing.T) {
	store, before, _ := saveSeveral(t)
	if err := os.WriteFile(store.path+"/partial", []byte("violation-exporter-st"), 0o600); err != nil {
		t.Fatal(err)
	}
	if after := open(t, store); after.log.Len() > 0 || !slices.Equal(after.names(), before.names()) {
		t.Errorf("%d violations loaded: %s", after.ledger.Len(), &after.log)
	}
}
