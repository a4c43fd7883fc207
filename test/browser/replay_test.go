package browser_test

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/browser"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/recording"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

func TestReplay(t *testing.T) {
	b := browser.Start(t)
	for _, name := range []string{"gatekeeper-own-namespace", "kyverno"} {
		t.Run(name, func(t *testing.T) { testList(t, b, recording.Read(t, name)) })
	}
	t.Run("stuck rollout", func(t *testing.T) { testStuckRollout(t, b) })
	t.Run("clean cluster", func(t *testing.T) {
		saved := proc.WriteFile(t, "cluster.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: payments}\n")
		p := b.Open(t, serve(t, saved))
		p.Shows(".empty", "No open violations Nothing breaks a policy at the end of the saved data.")
		p.Fits("replay-empty")
	})
}

// serve starts the built binary on the example config, and returns the page's URL.
func serve(t *testing.T, files ...string) string {
	t.Helper()
	args := []string{"replay", "--serve", "--ui-address", "127.0.0.1:0", "--config", tools.Root(t, "deploy", "examples", "config.yaml")}
	d := &daemon.Daemon{Process: proc.Spawn(t, daemon.Command(t, append(args, files...)...))}
	url := d.UIURL(t) + "/"
	t.Cleanup(func() { d.Stop(t) })
	return url
}

// testList finds the recording's expected.tsv on the page and in its download.
func testList(t *testing.T, b *browser.Browser, r *recording.Recording) {
	var open, ended, all []string
	for _, v := range r.Expected {
		if v.InTheEnd == "firing" {
			open = append(open, v.Name)
		} else {
			ended = append(ended, v.Name)
		}
		all = append(all, v.Key.String()+" "+v.InTheEnd)
	}
	p := b.Open(t, serve(t, r.Files...))
	lists := func(want []string) {
		t.Helper()
		p.Shows(".results > strong", fmt.Sprint(len(want), " violations"))
		sameItems(t, p.Texts(".violation .workload strong"), want)
	}
	lists(open)
	p.Mentions(".mode", "Replay, as of")
	p.Shows(".chart .key:first-of-type", fmt.Sprint(len(open), " open"))
	p.Fits("replay-" + r.Name)
	p.Look("light", 1280, 1110)
	p.Screenshot("replay-" + r.Name) // docs/images/violations.png is Kyverno's.
	p.Click(".tile", "Ended")
	lists(ended)
	p.Click(".violation .standing", "fixed")
	p.Mentions(".verdict", "Evidence shows the workload clean.")
	p.Mentions(".deliveries tbody tr", "fixed")

	p.Eval("location.hash = '#/violations?status=all'")
	p.Shows(".results > strong", fmt.Sprint(len(all), " violations"))
	download := p.Eval("fetch(document.querySelector('.download').href).then((reply) => reply.text())")
	rows, err := csv.NewReader(strings.NewReader(download)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, row := range rows[1:] {
		cell := func(column string) string { return row[slices.Index(rows[0], column)] }
		key := recording.Key{
			Namespace: cell("namespace"), Kind: cell("workload_kind"), Name: cell("workload"),
			Engine: cell("engine"), Policy: cell("policy"), Rule: cell("rule"),
		}
		got = append(got, key.String()+" "+cmp.Or(cell("reason"), cell("status")))
	}
	sameItems(t, got, all)
}

func sameItems(t *testing.T, got, want []string) {
	t.Helper()
	if got, want := slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// testStuckRollout goes the way of someone who was paged: what is stuck, why, and who else knows?
func testStuckRollout(t *testing.T, b *browser.Browser) {
	p := b.Open(t, serve(t, recording.Read(t, "gatekeeper-own-namespace").Files[0]))
	p.Click(".tile", "Stuck")
	p.Shows(".violation .workload strong", "checkout", "index")
	p.Click(".violation .workload", "checkout")
	p.Shows("h1", "Deployment/checkout breaks trusted-registry")
	p.Mentions(".evidence tbody tr", "Refused at admission deny live")
	p.Mentions("h2", "Who would be told")
	p.Shows(".deliveries tbody strong", "archive", "pager", "payments")
	p.Shows(".deliveries .state", "delivered", "delivered", "delivered")
	p.Shows(".outcome", "→ archive", "→ pager", "→ payments")
	p.Mentions(".refused", `action="dryrun" but it is “deny”`)
	p.Fits("replay-detail")

	p.Click(".step a", "page on stuck rollouts")
	p.Shows(".target .receiver, .target .number strong", "pager continue", "1")
	p.Fits("replay-routes")

	// Each count is the length of the list that it links to, though a violation can stop at several routes.
	counts := p.Texts(".routes .number a")
	if len(counts) < 3 {
		t.Fatalf("the counts that link are %q", counts)
	}
	for i, count := range counts {
		query := p.Eval(fmt.Sprintf("document.querySelectorAll('.routes .number a')[%d].hash.split('?')[1]", i))
		p.Until(fmt.Sprintf("fetch('api/v1/violations?%s').then((reply) => reply.json()).then((list) => list.total)", query), count)
	}

	p.Click(".tabs a", "Health")
	p.Shows(".receivers tbody strong", "pager", "payments", "search", "platform", "archive")
	p.Mentions(".receivers tbody tr", "pager alertmanager not contacted 0 1")
	p.Fits("replay-health")
}
