package state

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/test/apiserver"
)

// The cases share one real API server, and each has a namespace of its own.
func TestConfigMaps(t *testing.T) {
	cfg := rest.CopyConfig(apiserver.Start(t))
	cfg.QPS = -1
	client := typedcorev1.NewForConfigOrDie(cfg)
	for name, test := range map[string]func(*testing.T, namespace){
		"writes deleted shards again":                             writesDeletedShardsAgain,
		"opens the first release's":                               opensTheFirstReleasesConfigMaps,
		"fences a deposed leader":                                 fencesADeposedLeader,
		"refuses a claim on what has changed since it was loaded": refusesAClaimOnWhatHasChangedSinceItWasLoaded,
		"refuses a claim that missed a shard":                     refusesAClaimThatMissedAShard,
		"takes no other change for a successor":                   takesNoOtherChangeForASuccessor,
		"holds the largest shard and keeps installations apart":   holdsTheLargestShardAndKeepsInstallationsApart,
		"sets a damaged shard aside and loads the rest":           setsADamagedShardAsideAndLoadsTheRest,
	} {
		t.Run(name, func(t *testing.T) {
			created, err := client.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "state-"}}, metav1.CreateOptions{})
			must(t, err)
			test(t, namespace{client.ConfigMaps(created.Name), t, cfg, created.Name})
		})
	}
}

// namespace is the ConfigMaps of one case.
type namespace struct {
	typedcorev1.ConfigMapInterface
	t    *testing.T
	cfg  *rest.Config
	name string
}

// store returns an installation's, as another process would have it.
func (n namespace) store(installation string) *ConfigMaps {
	s, err := NewConfigMaps(n.cfg, n.name, installation)
	must(n.t, err)
	return s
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
func lead(t *testing.T, client namespace, name string, shards ...string) *ConfigMaps {
	t.Helper()
	s := client.store("exporter")
	load(t, s)
	must(t, s.Claim(t.Context()))
	for _, shard := range shards {
		must(t, s.Put(t.Context(), shard, []byte(name)))
	}
	return s
}

func fencesADeposedLeader(t *testing.T, client namespace) {
	ctx := t.Context()
	old := lead(t, client, "old", "0000", "0001", "0002", "0003")
	successor := lead(t, client, "successor", "0001", "0004")
	must(t, successor.Delete(ctx, "0003"))
	before := load(t, client.store("exporter"))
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
	if after := load(t, client.store("exporter")); !sameShards(before, after) {
		t.Errorf("the state went from %q to %q", before, after)
	}
	must(t, successor.Put(ctx, "0002", []byte("successor")))
}

func refusesAClaimOnWhatHasChangedSinceItWasLoaded(t *testing.T, client namespace) {
	late := client.store("exporter")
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

func refusesAClaimThatMissedAShard(t *testing.T, client namespace) {
	old, successor := lead(t, client, "old"), client.store("exporter")
	load(t, successor)
	must(t, old.Put(t.Context(), "0001", []byte("old")))
	if successor.Claim(t.Context()) == nil {
		t.Error("a shard was left to the last leader")
	}
}

// forgetful loses the answer to its next update while lose is set.
type forgetful struct {
	http.RoundTripper
	lose *atomic.Bool
}

func (f forgetful) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.RoundTripper.RoundTrip(request)
	if err == nil && request.Method == http.MethodPut && f.lose.Swap(false) {
		return nil, errors.Join(context.DeadlineExceeded, response.Body.Close())
	}
	return response, err
}

func takesNoOtherChangeForASuccessor(t *testing.T, client namespace) {
	ctx := t.Context()
	var lose atomic.Bool
	client.cfg = rest.CopyConfig(client.cfg)
	client.cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return forgetful{next, &lose} })
	s := lead(t, client, "first", "0001", "0002", "0003")
	lose.Store(true)
	if s.Put(ctx, "0001", []byte("unanswered")) == nil {
		t.Fatal("the answer was not lost")
	}
	_, err := client.Patch(ctx, "exporter-state-0002", types.MergePatchType, []byte(`{"metadata": {"labels": {"backup": "true"}}}`), metav1.PatchOptions{})
	must(t, errors.Join(err, client.Delete(ctx, "exporter-state-0003", metav1.DeleteOptions{})))
	if err := s.Put(ctx, "0003", []byte("second")); !errors.Is(err, errDeleted) {
		t.Errorf("the deletion shows as %v", err)
	}
	for _, shard := range []string{"0001", "0002", "0003"} {
		must(t, s.Put(ctx, shard, []byte("second")))
		if got := load(t, client.store("exporter"))[shard]; string(got) != "second" {
			t.Errorf("shard %s is %q", shard, got)
		}
	}
}

func holdsTheLargestShardAndKeepsInstallationsApart(t *testing.T, client namespace) {
	must(t, lead(t, client, "first").Put(t.Context(), "0001", []byte(strings.Repeat("x", maxShard))))
	if shards := load(t, client.store("another")); len(shards) > 0 {
		t.Errorf("another installation has %d shards", len(shards))
	}
}

func setsADamagedShardAsideAndLoadsTheRest(t *testing.T, client namespace) {
	for range 2 {
		before := open(t, client.store("exporter"))
		before.add(before.ledger.Len()*10, several)
		before.mustSave()
		must(t, before.Store.Put(t.Context(), "0001", []byte("damaged")))
		after := open(t, client.store("exporter"))
		if want := before.ledger.Len() - len(before.Shards.all["0001"].entries); after.ledger.Len() != want {
			t.Errorf("%d violations loaded, want %d", after.ledger.Len(), want)
		}
		aside, err := client.Get(t.Context(), "exporter-state-0001-damaged", metav1.GetOptions{})
		must(t, err)
		if string(aside.BinaryData[dataKey]) != "damaged" {
			t.Errorf("%q was set aside", aside.BinaryData)
		}
		after.mustSave()
	}
}

func writesDeletedShardsAgain(t *testing.T, client namespace) {
	r := open(t, client.store("exporter"))
	r.add(0, several)
	r.mustSave()
	must(t, client.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	must(t, r.Verify(t.Context()))
	r.mustSave()
	if stored := open(t, client.store("exporter")).ledger.Len(); stored != several {
		t.Errorf("%d of %d violations are stored", stored, several)
	}
}

// ReleasedConfigMap returns the one that the first release's binary wrote.
func ReleasedConfigMap(t *testing.T) *corev1.ConfigMap {
	t.Helper()
	file, err := os.Open("testdata/first-release/configmaps/configmaps.yaml")
	must(t, err)
	defer file.Close()
	var list corev1.ConfigMapList
	must(t, yaml.NewYAMLToJSONDecoder(file).Decode(&list))
	return &list.Items[0]
}

func opensTheFirstReleasesConfigMaps(t *testing.T, client namespace) {
	released := ReleasedConfigMap(t)
	released.Namespace, released.ResourceVersion = "", ""
	_, err := client.Create(t.Context(), released, metav1.CreateOptions{})
	must(t, err)
	records, err := decodeShard(headShard, released.BinaryData[dataKey])
	must(t, err)
	store := client.store("violation-exporter")
	r := open(t, store)
	if !r.resumed || r.ledger.Len() != len(records) || store.term != 2 {
		t.Errorf("resumed is %t in term %d, with %d of %d violations", r.resumed, store.term, r.ledger.Len(), len(records))
	}
}
