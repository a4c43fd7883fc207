package metrics

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
)

// collectors is a registry that only keeps what it is given. Most metrics have no
// series until something goes wrong, so a scrape could not list them all.
type collectors struct {
	prometheus.Registerer
	all []prometheus.Collector
}

func (c *collectors) MustRegister(more ...prometheus.Collector) { c.all = append(c.all, more...) }

var (
	description = regexp.MustCompile(`fqName: "` + prefix + `(\w+)", help: ("(?:[^"\\]|\\.)*"),.* variableLabels: (\{.*\})\}`)
	metricRow   = regexp.MustCompile("(?m)^\\| `.*$")
)

// rowOf returns a metric's row of the page. A row has no type, so its name and help must imply that.
func rowOf(t *testing.T, collector prometheus.Collector) string {
	t.Helper()
	descriptions := make(chan *prometheus.Desc, 1)
	collector.Describe(descriptions)
	match := description.FindStringSubmatch((<-descriptions).String())
	name, labels := match[1], strings.TrimSuffix(match[3], "{}")
	help, err := strconv.Unquote(match[2])
	if err != nil {
		t.Fatal(err)
	}
	_, isCounter := collector.(*prometheus.CounterVec)
	_, isHistogram := collector.(*prometheus.HistogramVec)
	if isCounter != strings.HasSuffix(name, "_total") || isHistogram != strings.HasPrefix(help, "Histogram") {
		t.Errorf(`%s: only a counter's name ends in _total, and only a histogram's help begins with "Histogram"`, name)
	}
	return fmt.Sprintf("| `%s%s` | %s |", name, labels, help)
}

func TestThePageListsEveryMetric(t *testing.T) {
	page, err := os.ReadFile("../../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := metricRow.FindAllString(string(page), -1)

	var registry collectors
	New(&registry)
	var registered []string
	for _, collector := range registry.all {
		registered = append(registered, rowOf(t, collector))
	}
	slices.Sort(documented)
	slices.Sort(registered)
	if diff := cmp.Diff(documented, registered); diff != "" || len(registered) == 0 {
		t.Errorf("-docs/metrics.md +the code:\n%s", diff)
	}
}
