// Describe prints each metric that the exporter registers, as a row of docs/metrics.md.
// The tests overlay it into exporter/, from where it may import the metrics.
package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
)

var description = regexp.MustCompile(`fqName: "violation_exporter_(\w+)", help: (".*"), constLabels: \{\}, variableLabels: \{(.*)\}\}`)

type printer struct{ prometheus.Registerer }

func (printer) MustRegister(collectors ...prometheus.Collector) {
	for _, collector := range collectors {
		kind := "gauge"
		switch collector.(type) {
		case *prometheus.CounterVec:
			kind = "counter"
		case *prometheus.HistogramVec:
			kind = "histogram"
		}
		descs := make(chan *prometheus.Desc, 1)
		collector.Describe(descs)
		match := description.FindStringSubmatch(strings.Replace((<-descs).String(), `, unit: ""`, "", 1))
		help, _ := strconv.Unquote(match[2])
		fmt.Printf("| `%s` | %s | %s | %s |\n", match[1], kind, strings.ReplaceAll(match[3], ",", ", "), help)
	}
}

func main() { metrics.New(printer{}) }
