// Package report reads PolicyReports. It finds each result's objects, and asks
// the engines what the result says.
package report

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Watches declares both families of report, namespaced or not.
func Watches() []decode.Watch {
	return []decode.Watch{
		{Group: "wgpolicyk8s.io", Kinds: "*Report", Resources: []string{"clusterpolicyreports", "policyreports"}, Role: decode.Reports, New: decode.New[document]},
		{Group: "openreports.io", Kinds: "*Report", Resources: []string{"clusterreports", "reports"}, Role: decode.Reports, New: decode.New[document]},
	}
}

type document struct {
	decode.Document
	Source  string
	Scope   *corev1.ObjectReference
	Results []engine.Result
}

// Latest implements decode.Timed.
func (d *document) Latest() schedule.Instant {
	var last schedule.Instant
	for i := range d.Results {
		last = max(last, resultTime(&d.Results[i]))
	}
	return last
}

func resultTime(r *engine.Result) schedule.Instant {
	return schedule.At(time.Unix(r.Timestamp.Seconds, 0))
}

// Read returns what is kept of an object whose Kind has the role Reports, and
// its findings. The error is the first for a result that was left out.
func Read(kind decode.Kind, object runtime.Object, engines engine.Set, now schedule.Instant) (*cluster.Report, []model.Sighting, error) {
	d := object.(*document)
	r := reader{
		document: d, engines: engines, now: now, index: map[model.Key]int{},
		kept: &cluster.Report{UID: decode.UID(d), Resource: kind.Resource, Version: model.HashOf(d.ResourceVersion)},
	}
	var scope []corev1.ObjectReference
	if d.Scope != nil {
		scope = append(scope, *d.Scope)
	}
	for i := range d.Results {
		result := d.Results[i]
		result.Source = cmp.Or(result.Source, d.Source)
		objects := result.Resources
		if len(objects) == 0 {
			objects = scope
		}
		for j := range objects {
			r.add(&objects[j], &result)
		}
	}
	for i := range r.kept.Subjects {
		r.kept.Subjects[i].SetResults(r.results[i])
	}
	return r.kept, r.found, r.err
}

// reader gathers one report's results by object.
type reader struct {
	*document
	engines engine.Set
	now     schedule.Instant

	kept *cluster.Report
	// index has each object's place in kept.Subjects, and in results.
	index   map[model.Key]int
	results [][]cluster.Result
	found   []model.Sighting
	err     error
}

func (r *reader) add(object *corev1.ObjectReference, result *engine.Result) {
	s := decode.About(object, cmp.Or(object.Namespace, r.Namespace))
	reading, read := r.engines.ReadResult(&s, result)
	if !read {
		return
	}
	err := s.Validate()
	if err == nil && r.Namespace != "" {
		// Anyone who may write a report in a namespace can put anything in it.
		err = engine.Trust{}.Admit(&s, r.Namespace)
	}
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return
	}

	at := min(cmp.Or(resultTime(result), schedule.At(r.CreationTimestamp.Time), r.now), r.now)
	if reading.Scan {
		r.kept.Scanned = max(r.kept.Scanned, at)
	}
	i := r.subject(&s)
	r.results[i] = append(r.results[i], cluster.Result{
		Engine: s.Engine, Policy: s.Policy, Rule: s.Rule, Outcome: reading.Outcome, At: at, Exception: reading.Exception,
	})
	if reading.Outcome == model.Failed {
		s.Source, s.Action = model.PolicyReport, violation.Audit
		s.Message, s.First, s.At, s.Count = result.Text(), at, at, 1
		r.found = append(r.found, s)
	}
}

func (r *reader) subject(s *model.Sighting) int {
	i, known := r.index[s.Object]
	if !known {
		i = len(r.results)
		r.index[s.Object] = i
		r.results = append(r.results, nil)
		r.kept.Subjects = append(r.kept.Subjects, cluster.Subject{Key: s.Object, UID: s.UID, GroupGuessed: s.GroupGuessed})
	}
	return i
}
