// Package routing_test compares the route tree with Alertmanager's own.
package routing_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const (
	trees         = 200
	alertsPerTree = 25
	receivers     = 40
)

// route is written the same way for both programs.
type route struct {
	Receiver string   `json:"receiver,omitempty"`
	Matchers []string `json:"matchers,omitempty"`
	Continue bool     `json:"continue,omitempty"`
	Routes   []route  `json:"routes,omitempty"`
}

type alert struct {
	Labels    map[string]string `json:"labels"`
	EndsAt    time.Time         `json:"endsAt"`
	Receivers []receiver        `json:"receivers,omitempty"`
}

type receiver struct {
	Name   string    `json:"name"`
	Stdout *struct{} `json:"stdout,omitempty"`
}

var (
	names       = []string{"namespace", "policy", "namespace.labels.example.com/team"}
	values      = []string{"", "a", "ab", "a1", "b", "B", "team-a", "team-b", "é"}
	expressions = []string{"a.*", "a|b", "ab?", "[ab]1?", ".+", ".*", ".*b", "(?i)b", "team-(a|c.*)", "", "^a$|b+", `a\\d`, "é|team-.", "[^a]"}
)

type generator struct{ *rand.Rand }

func (g generator) pick(words ...string) string { return words[g.IntN(len(words))] }

func (g generator) matcher() string {
	switch g.IntN(6) {
	case 0:
		return "stuck" + g.pick("=", "!=") + g.pick("true", `"false"`)
	case 1:
		// Only Alertmanager's classic parser takes a lone backslash, and no dots in a name.
		return `policy=~"a\d|\w"`
	case 2, 3:
		return fmt.Sprintf(`%s %s "%s"`, g.pick(names...), g.pick("=", "=", "!="), g.pick(values...))
	default:
		return fmt.Sprintf(`%s%s"%s"`, g.pick(names...), g.pick("=~", "=~", "!~"), g.pick(expressions...))
	}
}

func (g generator) children(depth int) []route {
	children := make([]route, g.IntN(2*depth+1))
	for i := range children {
		child := route{Continue: g.IntN(3) == 0, Routes: g.children(depth - 1)}
		if g.IntN(4) > 0 {
			child.Receiver = strconv.Itoa(g.IntN(receivers))
		}
		for range g.IntN(3) {
			child.Matchers = append(child.Matchers, g.matcher())
		}
		children[i] = child
	}
	return children
}

func (g generator) alert(tree, n int) alert {
	labels := map[string]string{"cluster": strconv.Itoa(tree), "workload": strconv.Itoa(n), "stuck": g.pick("true", "false")}
	for _, name := range names {
		if value := g.pick(values...); value != "" {
			labels[name] = value
		}
	}
	return alert{Labels: labels, EndsAt: time.Now().Add(time.Hour)}
}

func encode[T any](t *testing.T, value T) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func configText(t *testing.T, root route, stdout *struct{}) []byte {
	list := make([]receiver, receivers)
	for i := range list {
		list[i] = receiver{strconv.Itoa(i), stdout}
	}
	return fmt.Appendf(nil, `{"route": %s, "receivers": %s}`, encode(t, root), encode(t, list))
}

// routed returns the alerts with the receivers that Alertmanager's dispatcher
// picks: one for each route at which the alert stops, in order.
func routed(t *testing.T, root route, alerts []alert) []alert {
	server := amtest.StartWithConfig(t, string(configText(t, root, nil)))
	reply, err := http.Post(server.URL+"/api/v2/alerts", "application/json", bytes.NewReader(encode(t, alerts)))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		t.Fatalf("Alertmanager answered %s", reply.Status)
	}
	var listed []alert
	proc.Eventually(t, func() error {
		body, err := proc.Get(server.URL + "/api/v2/alerts")
		if err != nil {
			return err
		}
		return json.Unmarshal(body, &listed)
	})
	if len(listed) != len(alerts) {
		t.Fatalf("Alertmanager lists %d of %d alerts", len(listed), len(alerts))
	}
	return listed
}

func TestRandomTreesPickTheSameReceiversAsAlertmanager(t *testing.T) {
	// The trees hang below one root, so that one server can judge them all.
	root := route{Receiver: "0"}
	var alerts []alert
	for seed := range trees {
		g := generator{rand.New(rand.NewPCG(uint64(seed), 0))}
		root.Routes = append(root.Routes, route{Matchers: []string{fmt.Sprintf(`cluster="%d"`, seed)}, Routes: g.children(3)})
		for n := range alertsPerTree {
			alerts = append(alerts, g.alert(seed, n))
		}
	}
	cfg, err := config.Parse("random", configText(t, root, &struct{}{}))
	if err != nil {
		t.Fatal(err)
	}
	several := 0
	for _, a := range routed(t, root, alerts) {
		var s routes.Subject
		for name, value := range a.Labels {
			if err := s.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
		var got []receiver
		for _, r := range cfg.Tree.Match(&s) {
			got = append(got, receiver{Name: r.Receiver})
		}
		if !slices.Equal(got, a.Receivers) {
			seed, _ := strconv.Atoi(s.Cluster)
			t.Fatalf("%v goes to %v, and in Alertmanager to %v, in this tree:\n%s", a.Labels, got, a.Receivers, encode(t, root.Routes[seed]))
		}
		if len(got) > 1 {
			several++
		}
	}
	if several < len(alerts)/10 {
		t.Errorf("only %d alerts had several receivers, which is too few to test continue", several)
	}
}
