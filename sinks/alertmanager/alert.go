package alertmanager

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

const (
	maxLabel      = 1 << 10
	maxAnnotation = 4 << 10
	// skew is how far our clock may run ahead of Alertmanager's, which ignores
	// an ending that is still in its future.
	skew = 30 * time.Second
)

// alert is one label set's state, encoded once for all replicas.
type alert struct {
	json string
	// key is the labels, as JSON with sorted names.
	key   string
	ended bool
	// fingerprint is the violation's, by which Alertmanager can be asked for the alert.
	fingerprint string
	// rerouted marks the ending of what another receiver may now be firing.
	rerouted bool
	// order is the number of the Send that made it.
	order uint64
	// lapses is when it stops being worth sending: by then Alertmanager has
	// ended the alert by itself.
	lapses time.Time
}

// postableAlert is the API's alert. Alertmanager's own model would link an
// OpenAPI toolchain into the binary for these five fields.
type postableAlert struct {
	Labels       json.RawMessage `json:"labels"`
	Annotations  table           `json:"annotations"`
	StartsAt     time.Time       `json:"startsAt"`
	EndsAt       time.Time       `json:"endsAt"`
	GeneratorURL string          `json:"generatorURL,omitempty"`
}

// encoder turns messages into alerts.
type encoder struct {
	generator string
	validity  time.Duration
	templates map[string]*tmpl.Template[violation.Notification]
	log       *slog.Logger
	// reported names the templates whose failure has been logged.
	reported map[string]bool
}

func newEncoder(c *Config, log *slog.Logger) (*encoder, error) {
	e := &encoder{
		generator: strings.TrimSpace(c.GeneratorURL), validity: c.validity(), log: log,
		templates: map[string]*tmpl.Template[violation.Notification]{}, reported: map[string]bool{},
	}
	for name, source := range c.Annotations {
		parsed, err := tmpl.Parse(name, source, tmpl.Sample())
		if err != nil {
			return nil, err
		}
		e.templates[name] = parsed
	}
	return e, nil
}

// encode returns the alert of m, after the ending of the label set that it replaces.
func (e *encoder) encode(m *sinks.Message, now time.Time, order uint64) []*alert {
	current := e.alert(&m.Notification, now, order)
	if m.Heard == nil || (m.Heard.Facts == m.Facts && maps.Equal(m.Heard.Labels, m.Labels)) {
		return []*alert{current}
	}
	old := m.Notification
	old.Facts, old.Labels = m.Heard.Facts, m.Heard.Labels
	if old.Status != violation.Resolved {
		old.Status, old.Reason, old.ResolvedAt = violation.Resolved, violation.Changed, now
	}
	if ending := e.alert(&old, now, order); ending.key != current.key {
		return []*alert{ending, current}
	}
	return []*alert{current}
}

func (e *encoder) alert(n *violation.Notification, now time.Time, order uint64) *alert {
	a := &alert{ended: n.Status == violation.Resolved, order: order, lapses: now.Add(e.validity)}
	a.fingerprint, a.rerouted = n.Fingerprint, n.Reason == violation.Rerouted
	starts, ends := earliest(now, n.FirstSeen), a.lapses
	if a.ended {
		ends = earliest(now.Add(-skew), n.ResolvedAt)
		starts = earliest(ends, starts)
	}
	// Neither can fail: they hold text, and times between 1970 and now's near future.
	key, _ := json.Marshal(labels(n))
	encoded, _ := json.Marshal(postableAlert{
		Labels:       key,
		Annotations:  e.annotations(n),
		StartsAt:     starts.UTC().Truncate(time.Millisecond),
		EndsAt:       ends.UTC().Truncate(time.Millisecond),
		GeneratorURL: e.generatorURL(n),
	})
	a.key, a.json = string(key), string(encoded)
	return a
}

// generatorURL is the receiver's own, or else the violation's page. One that
// Alertmanager cannot parse is left out, since it would refuse the whole batch.
func (e *encoder) generatorURL(n *violation.Notification) string {
	address := cmp.Or(e.generator, n.URL)
	if _, err := url.ParseRequestURI(address); err != nil {
		return ""
	}
	return address
}

// earliest returns t if it is known and before limit, or else limit.
func earliest(limit, t time.Time) time.Time {
	if t.Unix() > 0 && t.Before(limit) {
		return t
	}
	return limit
}

// table is an alert's labels or annotations.
type table map[string]string

// put treats an empty value as none, as Alertmanager does for labels.
func (t table) put(name, value string) {
	if value == "" {
		delete(t, name)
	} else {
		t[name] = value
	}
}

func labels(n *violation.Notification) table {
	t := make(table, 16)
	set := func(name, value string) { t.put(name, text.Shorten(text.Line(value), maxLabel)) }
	for name, value := range n.Labels {
		set(name, value)
	}
	set("alertname", "PolicyViolation")
	set("fingerprint", n.Fingerprint)
	set("cluster", n.Cluster)
	set("namespace", n.Namespace)
	set("workload", n.Workload.Name)
	set("workload_kind", n.Workload.Kind)
	set("engine", n.Engine)
	set("policy", n.Policy)
	set("policy_kind", n.PolicyKind)
	set("rule", n.Rule)
	set("action", string(n.Action))
	set("blocked", strconv.FormatBool(n.Blocked))
	set("stuck", strconv.FormatBool(n.Stuck))
	set("severity", string(n.Severity))
	return t
}

func (e *encoder) annotations(n *violation.Notification) table {
	t := table{}
	set := func(name, value string) { t.put(name, text.Shorten(text.Lines(value), maxAnnotation)) }
	objects := make([]string, len(n.Objects), len(n.Objects)+1)
	for i, object := range n.Objects {
		objects[i] = object.String()
	}
	if more := n.ObjectCount - len(objects); more > 0 && len(objects) > 0 {
		objects = append(objects, "and "+strconv.Itoa(more)+" more")
	}
	set("summary", wording.Summary(n))
	set("description", strings.Join(n.Messages, "\n"))
	set("objects", strings.Join(objects, ", "))
	set("users", strings.Join(n.Users, ", "))
	set("workload_group", n.Workload.Group)
	set("policy_title", n.PolicyTitle)
	set("policy_description", n.PolicyDescription)
	set("enforcement", wording.Warning(n))
	set("release", wording.Release(n))
	set("runbook_url", n.Runbook)
	set("violation_url", n.URL)
	if n.Status == violation.Resolved {
		set("resolved_reason", string(n.Reason))
		set("resolved_basis", wording.Basis(n))
		set("exception", n.Exception)
	}
	for name, template := range e.templates {
		value, err := template.Execute(*n, maxAnnotation)
		if err == nil {
			set(name, strings.TrimSpace(value))
		} else if !e.reported[name] {
			e.reported[name] = true
			e.log.Warn("an annotation's template failed, so such alerts go without it", "annotation", name, "error", err)
		}
	}
	return t
}
