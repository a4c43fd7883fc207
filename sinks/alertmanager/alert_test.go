package alertmanager

import (
	"encoding/json"
	"log/slog"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/prometheus/common/model"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
)

func FuzzAlertsAreValid(f *testing.F) {
	f.Add("\xff\"\x00", int64(0), int64(0), false)
	f.Add("", start.Unix()+3600, start.Unix()-3600, true)
	f.Add("日本語", int64(-1<<50), int64(1<<50), true)
	f.Fuzz(func(t *testing.T, text string, firstSeen, resolvedAt int64, ended bool) {
		e, err := newEncoder(&Config{Annotations: map[string]string{"who": "{{ .Users }}"}}, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		m := sinks.Message{Notification: tmpl.Sample(), Heard: &sinks.Heard{}}
		m.Workload.Name, m.Labels, m.Messages, m.Users = text, map[string]string{"team": text}, []string{text}, []string{text}
		m.FirstSeen, m.ResolvedAt = time.Unix(firstSeen%(1<<60), 0), time.Unix(resolvedAt%(1<<60), 0)
		if ended {
			m.Status = violation.Resolved
		}
		for _, a := range e.encode(&m, start, 1) {
			var decoded model.Alert
			if err := json.Unmarshal([]byte(a.json), &decoded); err != nil || !utf8.ValidString(a.json) {
				t.Fatalf("%q: %v", a.json, err)
			}
			if err := decoded.Validate(); err != nil || decoded.ResolvedAt(start) != a.ended {
				t.Errorf("%s: %v; ended = %t", a.json, err, a.ended)
			}
		}
	})
}
