// Command bench measures the built daemon. docs/performance.md has the method
// and the figures. It reads /proc, and so runs on Linux.
package main

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

var program = flag.String("program", "", "the path of the build to measure, in place of this checkout's")

func main() {
	run := flag.String("run", "compare", "compare (with a baseline, on the real API server), large (a synthetic cluster), noisy (large Events) or soak")
	sizes := flag.String("n", "10000,50000", "compare: the numbers of refusals")
	rate := flag.Int("rate", 0, "compare: Events a second from a synthetic server; 0 uses the real one, at its own pace")
	peer := flag.String("peer", "", "compare: the path of a kubernetes-event-exporter binary to run in the same pass")
	scale := flag.Float64("scale", 1, "large: a factor on the cluster's size")
	limit := flag.Int("limit", 512, "large: the container's memory limit in MiB, from which the chart takes GOMEMLIMIT")
	duration := flag.Duration("for", 5*time.Minute, "soak: how long")
	flag.Parse()
	os.Exit(proc.Main(func(tb proc.T) int {
		switch *run {
		case "compare":
			for size := range strings.SplitSeq(*sizes, ",") {
				n, err := strconv.Atoi(size)
				if err != nil || n < 1 {
					tb.Fatalf("-n: %q is no number of refusals", size)
				}
				compare(tb, n, *rate, *peer)
			}
		case "large":
			large(tb, *scale, *limit)
		case "noisy":
			noisy(tb)
		case "soak":
			soak(tb, *duration)
		default:
			tb.Fatalf("-run must be compare, large, noisy or soak, not %q", *run)
		}
		return 0
	}))
}

// usage is what a process has cost since it started.
type usage struct {
	cpu time.Duration
	// peak and resident are in MiB.
	peak, resident float64
}

func usageOf(tb proc.T, p *proc.Process) usage {
	read := func(name string) string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID(), name))
		if err != nil {
			tb.Fatal(err)
		}
		return string(text)
	}
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil {
			tb.Fatal(err)
		}
		return n
	}
	status := read("status")
	mib := func(field string) float64 {
		_, rest, _ := strings.Cut(status, field)
		return number(strings.Fields(rest)[0]) / 1024
	}
	// User and system time are the 12th and 13th fields after the name, in hundredths of a second.
	_, stat, _ := strings.Cut(read("stat"), ") ")
	fields := strings.Fields(stat)
	return usage{time.Duration(number(fields[11])+number(fields[12])) * 10 * time.Millisecond, mib("VmHWM:"), mib("VmRSS:")}
}
