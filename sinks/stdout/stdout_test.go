package stdout

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
)

type writer func([]byte) (int, error)

func (w writer) Write(p []byte) (int, error) { return w(p) }

func open(tb testing.TB, format string, out io.Writer) sinks.Sink {
	tb.Helper()
	sink, err := (&Config{Format: format}).Open(sinks.Env{Stdout: out})
	if err != nil {
		tb.Fatal(err)
	}
	return sink
}

func batch(size int) []sinks.Message {
	return slices.Repeat([]sinks.Message{{Notification: tmpl.Sample()}}, size)
}

func TestTextIsOneLine(t *testing.T) {
	var out bytes.Buffer
	messages := batch(1)
	messages[0].Messages = []string{"two\nlines"}
	open(t, "text", &out).Send(t.Context(), "", messages)
	const want = "2026-01-02T03:04:05Z firing   new      Deployment/checkout in prod-eu/payments is stuck: its Pods are refused by " +
		"kyverno policy trusted-registry, rule from-our-registry [receiver=payments action=deny severity=critical " +
		`user=dev@example.com team=payments runbook=https://wiki.example.com/trusted-registry] two\nlines` + "\n"
	if out.String() != want {
		t.Errorf("got  %qwant %q", &out, want)
	}
}

func TestARecordThatCannotBeEncodedHoldsUpNoOther(t *testing.T) {
	var out bytes.Buffer
	messages := batch(3)
	messages[1].LastSeen = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	results := open(t, "json", &out).Send(t.Context(), "", messages)
	if class, _ := sinks.Classify(results[1].Err); class != sinks.BadMessage || results[0].Err != nil || results[2].Err != nil || strings.Count(out.String(), "\n") != 2 {
		t.Errorf("results = %v after writing %s", results, &out)
	}
}

func TestABlockedPipeHoldsOneWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reading, writes := make(chan struct{}), 0
		sink := open(t, "json", writer(func(p []byte) (int, error) {
			<-reading
			writes++
			return len(p), nil
		}))
		for range 5 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if err := sink.Send(ctx, "", batch(1))[0].Err; !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("error = %v, want the deadline's", err)
			}
			cancel()
		}
		close(reading)
		if err := sink.Send(t.Context(), "", batch(1))[0].Err; err != nil || writes != 2 {
			t.Errorf("error = %v after %d writes, want none after 2", err, writes)
		}
	})
}

func TestHalfALineSpoilsNoOther(t *testing.T) {
	var out bytes.Buffer
	room := 10
	sink := open(t, "json", writer(func(p []byte) (int, error) {
		n, _ := out.Write(p[:min(room, len(p))])
		room -= n
		if n < len(p) {
			return n, syscall.ENOSPC
		}
		return n, nil
	}))
	for range 2 {
		if err := sink.Send(t.Context(), "", batch(1))[0].Err; !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("error = %v, want a full disk", err)
		}
	}
	room = 1 << 20
	sink.Send(t.Context(), "", batch(1))
	sink.Send(t.Context(), "", batch(1))
	if lines := strings.Split(out.String(), "\n"); len(lines) != 4 || len(lines[0]) != 10 || lines[1] != lines[2] {
		t.Errorf("lines = %q, want the torn one and two whole", lines)
	}
}

func BenchmarkSend(b *testing.B) {
	for name, size := range map[string]int{"alone": 1, "batched": 256} {
		b.Run(name, func(b *testing.B) {
			sink, messages := open(b, "json", io.Discard), batch(size)
			b.ReportAllocs()
			for b.Loop() {
				sink.Send(b.Context(), "", messages)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/record")
		})
	}
}
