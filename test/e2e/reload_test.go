package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
)

// routeTo defines receivers a and b, and sends everything to one of them.
func routeTo(receiver string) string {
	return preamble + "route: {receiver: " + receiver + "}\nreceivers: [{name: a, stdout: {}}, {name: b, stdout: {}}]\n"
}

// reload replaces the config, and returns once it is in use.
func reload(t *testing.T, d *daemon.Daemon, config string) {
	t.Helper()
	before := d.Metric(t, "config_reloads_total", "result", "success")
	d.SetConfig(t, config)
	d.Signal(t, syscall.SIGHUP)
	d.Await(t, func() error {
		if d.Metric(t, "config_reloads_total", "result", "success") == before {
			return fmt.Errorf("the config was not reloaded:\n%s", config)
		}
		return nil
	})
}

func TestReloadFollowsTheFile(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	l := s.listen(routeTo("a"))
	l.hears("a new shop/api")

	s.must(os.WriteFile(l.ConfigFile, []byte(routeTo("b")), 0o600))
	l.hears("a rerouted shop/api", "b new shop/api")
	l.SetConfig(t, routeTo("a"))
	l.hears("b rerouted shop/api", "a new shop/api")

	// The file is the same, so only the signal can cause this reload.
	l.Signal(t, syscall.SIGHUP)
	l.AwaitMetric(t, 3, "config_reloads_total", "result", "success")
	s.refuse("shop", "sentinel")
	l.hears("a new shop/sentinel")
}

func TestReloadFollowsAMountedConfigMap(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	// The kubelet writes a new folder, swaps the ..data link, and removes the old folder.
	mount, previous := t.TempDir(), ""
	project := func(config string) {
		folder, err := os.MkdirTemp(mount, "..version")
		s.must(err)
		s.must(os.WriteFile(filepath.Join(folder, "config.yaml"), []byte(config), 0o600))
		s.must(os.Symlink(filepath.Base(folder), filepath.Join(mount, "..data_tmp")))
		s.must(os.Rename(filepath.Join(mount, "..data_tmp"), filepath.Join(mount, "..data")))
		s.must(os.RemoveAll(previous))
		previous = folder
	}
	project(routeTo("a"))
	s.must(os.Symlink("..data/config.yaml", filepath.Join(mount, "config.yaml")))
	l := s.listen("", "--config", filepath.Join(mount, "config.yaml"))
	l.hears("a new shop/api")
	project(routeTo("b"))
	l.hears("a rerouted shop/api", "b new shop/api")
	project(routeTo("a"))
	l.hears("b rerouted shop/api", "a new shop/api")
}

func TestBadConfigLeavesTheLastGoodOne(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	l := s.listen(routeTo("a"))
	for i, bad := range []struct {
		spoil func()
		says  string
	}{
		{func() { l.SetConfig(t, strings.Replace(routeTo("b"), "{receiver:", "{receivr:", 1)) }, "config.yaml:3:9"},
		{func() { l.SetConfig(t, "") }, "empty"},
		{func() { s.must(os.Remove(l.ConfigFile)) }, "no such file"},
	} {
		bad.spoil()
		l.AwaitMetric(t, float64(i+1), "config_reloads_total", "result", "failure")
		l.AwaitMetric(t, 0, "config_last_reload_successful")
		l.AwaitLog(t, bad.says)
		contains(t, "the page", api[overview](t, l.Daemon, "overview").ConfigError, bad.says)
		s.refuse("shop", fmt.Sprint("app-", i))
		l.Ready(t)
		l.hears(fmt.Sprint("a new shop/app-", i))
	}

	// Putting back the config that still runs clears the fault, and is no news.
	l.SetConfig(t, routeTo("a"))
	l.AwaitMetric(t, 1, "config_last_reload_successful")
	if text := api[overview](t, l.Daemon, "overview").ConfigError; text != "" {
		t.Errorf("the page still says %s", text)
	}
	s.refuse("shop", "sentinel")
	l.hears("a new shop/sentinel")
}

func TestReloadsLoseRepeatAndLeakNothing(t *testing.T) {
	const reloads = 30
	s := borrow(t)
	s.namespace("shop")
	all := startEverySink(t)
	// Each config has every sink opened anew, and has a receiver that the next one lacks.
	config := func(i int) string {
		text := all.config(fmt.Sprintf("redact: {key: %s, patterns: [unused-%d]},", redactionKey, i))
		return text + fmt.Sprintf("  - {name: passing-%d, alertmanager: {urls: [%q]}}\n", i, all.am.URL)
	}
	d := s.run(config(0))
	s.refuse("shop", "app-0")
	all.await(d, "app-0")
	before := map[string]float64{"go_goroutines": d.Metric(t, "go_goroutines"), "process_open_fds": d.Metric(t, "process_open_fds")}

	told, alerts := []string{"kafka new shop/app-0"}, []string{"shop/app-0"}
	for i := 1; i <= reloads; i++ {
		s.refuse("shop", fmt.Sprint("app-", i))
		told, alerts = append(told, fmt.Sprint("kafka new shop/app-", i)), append(alerts, fmt.Sprint("shop/app-", i))
		reload(t, d, config(i))
	}
	d.AwaitMetric(t, float64(len(told)*len(sinkNames)), "delivered_total", "reason", "new")
	d.AwaitMetric(t, 0, "backlog")
	awaitTopic(t, d, all.kafka, all.topic, told...)
	awaitAlerts(t, d, all.am, alerts...)
	for _, sink := range []string{"stdout", "webhook"} {
		if n := strings.Count(all.got(d)[sink], `"fingerprint"`); n != len(told) {
			t.Errorf("%s has %d records, want %d", sink, n, len(told))
		}
	}
	for name, was := range before {
		d.Await(t, func() error {
			// Connections come and go, but a leak would add one for each reload.
			if now := d.Metric(t, name); now > was+reloads/3 {
				return fmt.Errorf("%s went from %v to %v", name, was, now)
			}
			return nil
		})
	}
	lacks(t, "/metrics", get(t, d.MetricsURL(t)+"/metrics"), `"passing-1"`)
}

func TestRenamedReceiverIsNotToldAgain(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	named := func(name, previous string) string {
		return preamble + fmt.Sprintf("route: {receiver: %s}\nreceivers: [{name: %[1]s, previous_names: [%s], stdout: {}}]\n", name, previous)
	}
	state := t.TempDir()
	l := s.listen(named("a", ""), "--state", state)
	l.hears("a new shop/api")

	reload(t, l.Daemon, named("b", "a"))
	s.refuse("shop", "web")
	l.hears("b new shop/web")

	// A rename can also come with a restart.
	l.Stop(t)
	l = s.listen(named("c", "b"), "--state", state)
	s.refuse("shop", "db")
	l.hears("c new shop/db")

	reload(t, l.Daemon, named("d", ""))
	l.hears("d new shop/api", "d new shop/web", "d new shop/db")
}

func TestReloadThatTrustsANamespaceReadsItsEvents(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.namespace("policy")
	s.emit(refusal{in: "policy", namespace: "shop", name: "api"}.event())
	s.refuse("shop", "web")
	l := s.listen(toStdout)
	l.hears("log new shop/web")
	reload(t, l.Daemon, toStdout+"sources: {gatekeeper: {namespaces: [policy]}}")
	l.hears("log new shop/api")
}

func TestMuteThatIsLiftedTellsWhatIsStillTrue(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.namespace("gone")
	l := s.listen(toStdout + "mutes: [{matchers: ['workload=\"api\"'], comment: known, expires: 2999-01-01, receivers: [log]}]")
	s.refuse("shop", "api")
	s.refuse("gone", "api")
	s.refuse("gone", "sentinel")
	l.hears("log new gone/sentinel")
	s.deleteNamespace("gone")
	l.hears("log deleted gone/sentinel")
	reload(t, l.Daemon, toStdout)
	s.refuse("shop", "sentinel")
	l.hears("log new shop/api", "log new shop/sentinel")
}

func TestReloadThatMovesADestinationTellsTheNewOne(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	all, otherAM := startEverySink(t), amtest.Start(t)
	otherTopic := all.kafka.Topic(t, "moved", 1)
	all.slack.AddChannel("moved")
	// The new Alertmanager must not have to wait for a refresh.
	config := strings.Replace(all.config(""), "urls:", "refresh_interval: 1h, urls:", 1)
	d := s.run(config)
	all.await(d, "nginx")

	reload(t, d, strings.NewReplacer(all.am.URL, otherAM.URL, all.topic, otherTopic, "#all", "#moved").Replace(config))
	awaitTopic(t, d, all.kafka, otherTopic, "kafka new shop/api")
	awaitTopic(t, d, all.kafka, all.topic, "kafka new shop/api", "kafka rerouted shop/api")
	awaitSlack(t, d, all.slack, "moved", "Deployment/api")
	awaitAlerts(t, d, otherAM, "shop/api")
}

func TestOpenViolationKeepsItsClusterThroughARename(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	s.refuse("shop", "api")
	all := startEverySink(t)
	d := s.run(all.config(""))
	all.await(d, "prod-eu")

	reload(t, d, strings.Replace(all.config(""), "prod-eu", "prod-us", 1))
	s.refuse("shop", "web")
	all.await(d, "prod-us")
	awaitTopic(t, d, all.kafka, all.topic, "kafka new shop/api", "kafka new shop/web")
	for _, alert := range awaitAlerts(t, d, all.am, "shop/api", "shop/web") {
		if l := alert.Labels; l["cluster"] != map[string]string{"api": "prod-eu", "web": "prod-us"}[l["workload"]] {
			t.Errorf("%v", l)
		}
	}
	// Each ending finds the alert that it belongs to.
	s.deleteNamespace("shop")
	awaitAlerts(t, d, all.am)
}
