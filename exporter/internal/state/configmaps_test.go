package state

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/violation-exporter/violation-exporter/test/apiserver"
)

// The cases share one real API server, and each has a namespace of its own.
func TestConfigMaps(t *testing.T) {
	client := typedcorev1.NewForConfigOrDie(apiserver.Start(t))
	for name, test := range map[string]func(*testing.T, typedcorev1.ConfigMapInterface){
		"fences a deposed leader":                                 fencesADeposedLeader,
		"refuses a claim on what has changed since it was loaded": refusesAClaimOnWhatHasChangedSinceItWasLoaded,
		"refuses a claim that missed a shard":                     refusesAClaimThatMissedAShard,
		"takes no other change for a successor":                   takesNoOtherChangeForASuccessor,
		"holds the largest shard and keeps installations apart":   holdsTheLargestShardAndKeepsInstallationsApart,
		"sets a damaged shard aside and loads the rest":           setsADamagedShardAsideAndLoadsTheRest,
	} {
		t.Run(name, func(t *testing.T) {
			namespace, err := client.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "state-"}}, metav1.CreateOptions{})
			must(t, err)
			test(t, client.ConfigMaps(namespace.Name))
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, s *ConfigMaps) map[string][]byte {
	t.Helper()
	shards, err := s.Load(t.Context())
	must(t, err)
	return shards
}

// lead claims the store, and writes its own name to some shards.
func lead(t *testing.T, client typedcorev1.ConfigMapInterface, name string, shards ...string) *ConfigMaps {
	t.Helper()
	s := NewConfigMaps(client, "exporter")
	load(t, s)
	must(t, s.Claim(t.Context()))
	for _, shard := range shards {
		must(t, s.Put(t.Context(), shard, []byte(name)))
	}
	return s
}

func fencesADeposedLeader(t *testing.T, client typedcorev1.ConfigMapInterface) {
	ctx := t.Context()
	old := lead(t, client, "old", "0000", "0001", "0002", "0003")
	successor := lead(t, client, "successor", "0001", "0004")
	must(t, successor.Delete(ctx, "0003"))
	before := load(t, NewConfigMaps(client, "exporter"))
	// The successor has stamped, written, stamped, deleted, created and never known these.
	for _, shard := range []string{"0000", "0001", "0002", "0003", "0004", "0005"} {
		for range 2 {
			if err := old.Put(ctx, shard, []byte("late")); !errors.Is(err, ErrDeposed) {
				t.Errorf("put %s: %v", shard, err)
			}
			if err := old.Delete(ctx, shard); !errors.Is(err, ErrDeposed) {
				t.Errorf("delete %s: %v", shard, err)
			}
		}
	}
	if after := load(t, NewConfigMaps(client, "exporter")); !sameShards(before, after) {
		t.Errorf("the state went from %q to %q", before, after)
	}
	must(t, successor.Put(ctx, "0002", []byte("successor")))
}

func refusesAClaimOnWhatHasChangedSinceItWasLoaded(t *testing.T, client typedcorev1.ConfigMapInterface) {
	late := NewConfigMaps(client, "exporter")
	load(t, late)
	old := lead(t, client, "old", "0001")
	if late.Claim(t.Context()) == nil {
		t.Error("two replicas claimed an empty store")
	}
	load(t, late)
	must(t, old.Put(t.Context(), "0001", []byte("newer")))
	if late.Claim(t.Context()) == nil {
		t.Error("a claim passed over a write")
	}
	if got := load(t, late)["0001"]; string(got) != "newer" {
		t.Errorf("the shard is %q", got)
	}
	must(t, late.Claim(t.Context()))
}

func refusesAClaimThatMissedAShard(t *testing.T, client typedcorev1.ConfigMapInterface) {
	old, successor := lead(t, client, "old"), NewConfigMaps(client, "exporter")
	load(t, successor)
	must(t, old.Put(t.Context(), "0001", []byte("old")))
	if successor.Claim(t.Context()) == nil {
		t.Error("a shard was left to the last leader")
	}
}

// forgetful loses the answer to its next update.
type forgetful struct {
	typedcorev1.ConfigMapInterface
	lose bool
}

func (f *forgetful) Update(ctx context.Context, object *corev1.ConfigMap, options metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	stored, err := f.ConfigMapInterface.Update(ctx, object, options)
	if f.lose {
		f.lose = false
		return nil, context.DeadlineExceeded
	}
	return stored, err
}

func takesNoOtherChangeForASuccessor(t *testing.T, server typedcorev1.ConfigMapInterface) {
	client, ctx := &forgetful{ConfigMapInterface: server}, t.Context()
	s := lead(t, client, "first", "0001", "0002", "0003")
	client.lose = true
	if s.Put(ctx, "0001", []byte("unanswered")) == nil {
		t.Fatal("the answer was not lost")
	}
	_, err := client.Patch(ctx, "exporter-state-0002", types.MergePatchType, []byte(`{"metadata": {"labels": {"backup": "true"}}}`), metav1.PatchOptions{})
	must(t, errors.Join(err, client.Delete(ctx, "exporter-state-0003", metav1.DeleteOptions{})))
	for _, shard := range []string{"0001", "0002", "0003"} {
		must(t, s.Put(ctx, shard, []byte("second")))
		if got := load(t, NewConfigMaps(client, "exporter"))[shard]; string(got) != "second" {
			t.Errorf("shard %s is %q", shard, got)
		}
	}
}

func holdsTheLargestShardAndKeepsInstallationsApart(t *testing.T, client typedcorev1.ConfigMapInterface) {
	must(t, lead(t, client, "first").Put(t.Context(), "0001", []byte(strings.Repeat("x", maxShard))))
	if shards := load(t, NewConfigMaps(client, "another")); len(shards) > 0 {
		t.Errorf("another installation has %d shards", len(shards))
	}
}

func setsADamagedShardAsideAndLoadsTheRest(t *testing.T, client typedcorev1.ConfigMapInterface) {
	for range 2 {
		before := open(t, NewConfigMaps(client, "exporter"))
		before.add(before.ledger.Len()*10, several)
		before.mustSave()
		must(t, before.Store.Put(t.Context(), "0001", []byte("damaged")))
		after := open(t, NewConfigMaps(client, "exporter"))
		if want := before.ledger.Len() - len(before.Shards.all["0001"].entries); after.ledger.Len() != want {
			t.Errorf("%d violations loaded, want %d", after.ledger.Len(), want)
		}
		aside, err := client.Get(t.Context(), "exporter-state-0001-damaged", metav1.GetOptions{})
		if must(t, err); string(aside.BinaryData[dataKey]) != "damaged" {
			t.Errorf("%q was set aside", aside.BinaryData)
		}
		after.mustSave()
	}
}
