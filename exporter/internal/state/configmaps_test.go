//go:build apiserver

// These tests need a real API server, which test/faults starts and names in
// VIOLATION_EXPORTER_TEST_KUBECONFIG.

package state

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

func configMaps(t *testing.T) typedcorev1.ConfigMapInterface {
	t.Helper()
	kubeconfig, err := os.ReadFile(os.Getenv("VIOLATION_EXPORTER_TEST_KUBECONFIG"))
	must(t, err)
	cfg, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	must(t, err)
	cfg.QPS = -1
	client := typedcorev1.NewForConfigOrDie(cfg)
	namespace, err := client.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "state-"}}, metav1.CreateOptions{})
	must(t, err)
	return client.ConfigMaps(namespace.Name)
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

func TestAPIFencesADeposedLeader(t *testing.T) {
	client, ctx := configMaps(t), t.Context()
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

func TestAPIRefusesAClaimOnWhatHasChangedSinceItWasLoaded(t *testing.T) {
	client := configMaps(t)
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

func TestAPIRefusesAClaimThatMissedAShard(t *testing.T) {
	client := configMaps(t)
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

func TestAPITakesNoOtherChangeForASuccessor(t *testing.T) {
	client, ctx := &forgetful{ConfigMapInterface: configMaps(t)}, t.Context()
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

func TestAPIHoldsTheLargestShardAndKeepsInstallationsApart(t *testing.T) {
	client := configMaps(t)
	must(t, lead(t, client, "first").Put(t.Context(), "0001", []byte(strings.Repeat("x", maxShard))))
	if shards := load(t, NewConfigMaps(client, "another")); len(shards) > 0 {
		t.Errorf("another installation has %d shards", len(shards))
	}
}

func TestAPISetsADamagedShardAsideAndLoadsTheRest(t *testing.T) {
	client := configMaps(t)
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
