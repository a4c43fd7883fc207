package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// shownDelivery and shownReceiver are the parts of the page's API that the tests read.
type shownDelivery struct {
	Receiver, State, Told, Error string
	GivenUp                      bool `json:"given_up"`
}

type shownReceiver struct {
	Name, Error string
	Healthy     bool
	Backlog     int
	Replicas    []struct {
		Address string
		Healthy bool
	}
}

func (w *world) readAPI(d *daemon.Daemon, path string, into any) error {
	body, err := proc.Get(d.UIURL(w) + "/api/v1/" + path)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// awaitDelivery waits until the page shows this for a workload that the hook was sent. Errors match by a part.
func (w *world) awaitDelivery(d *daemon.Daemon, name string, want shownDelivery) {
	w.Helper()
	w.hook.await(w, name, "new")
	var fingerprint string
	for _, a := range w.hook.arrivals() {
		if a.Workload.Name == name {
			fingerprint = a.Fingerprint
		}
	}
	d.Await(w, func() error {
		var detail struct{ Deliveries []shownDelivery }
		if err := w.readAPI(d, "violations/"+fingerprint, &detail); err != nil {
			return err
		}
		for _, got := range detail.Deliveries {
			if strings.Contains(got.Error, want.Error) {
				got.Error = want.Error
			}
			if got == want {
				return nil
			}
		}
		return fmt.Errorf("%s has %+v, want %+v", name, detail.Deliveries, want)
	})
}

func (w *world) health(d *daemon.Daemon, name string) shownReceiver {
	w.Helper()
	var overview struct{ Receivers []shownReceiver }
	if err := w.readAPI(d, "overview", &overview); err != nil {
		w.Fatal(err)
	}
	for _, r := range overview.Receivers {
		if r.Name == name {
			return r
		}
	}
	w.Fatalf("the page lacks the receiver %s", name)
	return shownReceiver{}
}

// webhookAnswering returns the settings of a receiver that answers everything with one status.
func (w *world) webhookAnswering(status int) string {
	server := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) { answer.WriteHeader(status) }))
	w.Cleanup(server.Close)
	return fmt.Sprintf("webhook: {url: %q}", server.URL)
}

func TestA400FollowedByARestartIsNeverCalledDelivered(t *testing.T) {
	inEachStore(t, func(w *world) {
		w.receivers["tickets"] = w.webhookAnswering(http.StatusBadRequest)
		rejected := shownDelivery{Receiver: "tickets", State: "failed", Error: "400"}
		givenUp := shownDelivery{Receiver: "tickets", State: "failed", Error: "400", GivenUp: true}
		check := func(d *daemon.Daemon) {
			w.awaitDelivery(d, "lasting", rejected)
			w.awaitDelivery(d, "brief", givenUp)
			d.AwaitMetric(w, 0, "receiver_up", "receiver", "tickets")
			d.Await(w, func() error {
				if health := w.health(d, "tickets"); health.Healthy || health.Backlog != 1 || !strings.Contains(health.Error, "400") {
					return fmt.Errorf("the receiver's health is %+v", health)
				}
				return nil
			})
		}
		first := w.start()
		w.breach("lasting", "brief")
		w.awaitDelivery(first, "brief", rejected)
		w.fix("brief")
		check(first)
		first.Stop(w)
		second := w.start()
		check(second)

		mended := newHook(w.T)
		w.receivers["tickets"] = fmt.Sprintf("webhook: {url: %q}", mended.url)
		second.SetConfig(w, w.config())
		w.awaitDelivery(second, "lasting", shownDelivery{Receiver: "tickets", State: "delivered", Told: "new"})
		second.AwaitMetric(w, 1, "receiver_up", "receiver", "tickets")
		if err := (stories{"lasting": "new"}).compare(mended.stories()); err != nil {
			w.Error(err)
		}
	})
}

func TestHealthShowsAnAlertmanagerReplicaThatIsDown(t *testing.T) {
	t.Parallel()
	w, alertmanager := newWorld(t, shared).inDirectory(), amtest.Start(t)
	down := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) { answer.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	w.receivers["pager"] = fmt.Sprintf("alertmanager: {urls: [%q, %q]}", alertmanager.URL, down.URL)
	d := w.start()
	w.breach("found")
	w.awaitAlerts(alertmanager, "found")
	d.AwaitMetric(t, 1, "receiver_replica_up", "receiver", "pager")
	d.Await(t, func() error {
		health := w.health(d, "pager")
		if r := health.Replicas; !health.Healthy || len(r) != 2 || !r[0].Healthy || r[1].Healthy || r[1].Address != down.URL {
			return fmt.Errorf("the receiver's health is %+v", health)
		}
		return nil
	})
}
