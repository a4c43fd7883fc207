package alertmanager

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/go-openapi/strfmt"
	"github.com/prometheus/alertmanager/api/v2/models"
	"github.com/prometheus/common/model"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/record"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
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
	key   alertKey
	ended bool
	json  []byte
	// order is the number of the Send that made it.
	order uint64
	// lapses is when it stops being worth sending: by then Alertmanager has
	// ended the alert by itself.
	lapses time.Time
}

type alertKey struct {
	fingerprint string
	labels      uint64
}

// postable sheds the model's MarshalJSON, which encodes each alert in parts and
// joins them, at several times the cost.
type postable models.PostableAlert

type encoder struct {
	generator strfmt.URI
	validity  time.Duration
	templates map[string]*tmpl.Template[violation.Notification]
	log       *slog.Logger
	// reported names the templates whose failure has been logged.
	reported map[string]bool
}

func newEncoder(c *Config, log *slog.Logger) (*encoder, error) {
	e := &encoder{
		generator: strfmt.URI(c.GeneratorURL), validity: c.validity(), log: log,
		templates: map[string]*tmpl.Template[violation.Notification]{}, reported: map[string]bool{},
	}
	for name, source := range c.Annotations {
		var err error
		if e.templates[name], err = tmpl.Parse(name, source, tmpl.Sample()); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// encode returns the alert of m, after the ending of the label set that it replaces.
func (e *encoder) encode(m *sinks.Message, now time.Time, order uint64) ([]*alert, error) {
	var alerts []*alert
	add := func(n *violation.Notification, labels models.LabelSet) error {
		a := &alert{
			key: alertKey{n.Fingerprint, model.LabelsToSignature(labels)}, ended: n.Status == violation.Resolved,
			order: order, lapses: now.Add(e.validity),
		}
		starts, ends := earliest(now, n.FirstSeen), a.lapses
		if a.ended {
			ends = earliest(now.Add(-skew), n.ResolvedAt)
			starts = earliest(ends, starts)
		}
		var err error
		a.json, err = json.Marshal(&postable{
			Alert:       models.Alert{Labels: labels, GeneratorURL: e.generator},
			Annotations: e.annotations(n),
			StartsAt:    strfmt.DateTime(starts.UTC()), EndsAt: strfmt.DateTime(ends.UTC()),
		})
		if err != nil {
			return &sinks.Error{Class: sinks.BadMessage, Err: fmt.Errorf("encode alert: %w", err)}
		}
		alerts = append(alerts, a)
		return nil
	}
	labels := labelsOf(&m.Notification)
	if m.Heard != nil && (m.Heard.Facts != m.Facts || !maps.Equal(m.Heard.Labels, m.Labels)) {
		old := m.Notification
		old.Facts, old.Labels = m.Heard.Facts, m.Heard.Labels
		if old.Status != violation.Resolved {
			old.Status, old.Reason, old.ResolvedAt = violation.Resolved, violation.Changed, now
		}
		if oldLabels := labelsOf(&old); !maps.Equal(oldLabels, labels) {
			if err := add(&old, oldLabels); err != nil {
				return nil, err
			}
		}
	}
	err := add(&m.Notification, labels)
	return alerts, err
}

// earliest returns t if it is known and before limit, or else limit.
func earliest(limit, t time.Time) time.Time {
	if !t.IsZero() && t.Before(limit) {
		return t
	}
	return limit
}

func labelsOf(n *violation.Notification) models.LabelSet {
	labels := make(models.LabelSet, 14+len(n.Labels))
	set := func(name, value string) { put(labels, name, text.Shorten(value, maxLabel)) }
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
	return labels
}

// put treats an empty value as none, as Alertmanager does for labels.
func put(set models.LabelSet, name, value string) {
	if value == "" {
		delete(set, name)
	} else {
		set[name] = value
	}
}

func (e *encoder) annotations(n *violation.Notification) models.LabelSet {
	annotations := make(models.LabelSet, 8)
	set := func(name, value string) { put(annotations, name, text.Shorten(text.Lines(value), maxAnnotation)) }
	objects := make([]string, len(n.Objects), len(n.Objects)+1)
	for i, object := range n.Objects {
		objects[i] = object.String()
	}
	if more := n.ObjectCount - len(objects); more > 0 && len(objects) > 0 {
		objects = append(objects, "and "+strconv.Itoa(more)+" more")
	}
	set("summary", record.Summary(n))
	set("description", strings.Join(n.Messages, "\n"))
	set("objects", strings.Join(objects, ", "))
	set("users", strings.Join(n.Users, ", "))
	set("runbook_url", n.Runbook)
	if n.Status == violation.Resolved {
		set("resolved_reason", string(n.Reason))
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
	return annotations
}
