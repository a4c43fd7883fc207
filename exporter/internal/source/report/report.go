// Package report reads PolicyReports. It finds each result's objects, and asks
// the engines what the result says.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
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
// its findings. The error joins the reasons for which results were left out.
func Read(kind decode.Kind, object runtime.Object, engines engine.Set, now schedule.Instant) (*cluster.Report, []model.Sighting, error) {
	d := object.(*document)
	r := reader{
		document: d, kind: kind, engines: engines, now: now, index: map[model.Key]int{},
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
		if len(objects) == 0 {
			r.add(r.impliedObject(&result), &result)
		}
		for j := range objects {
			r.add(r.withKind(&objects[j]), &result)
		}
	}
	for i := range r.kept.Subjects {
		r.kept.Subjects[i].SetResults(r.results[i])
	}
	return r.kept, r.found, errors.Join(r.errs...)
}

// reader gathers one report's results by object.
type reader struct {
	*document
	kind    decode.Kind
	engines engine.Set
	now     schedule.Instant

	kept *cluster.Report
	// index has each object's place in kept.Subjects, and in results.
	index   map[model.Key]int
	results [][]cluster.Result
	found   []model.Sighting
	errs    []error
}

// maxErrors bounds the reasons that one report gives for leaving results out.
const maxErrors = 8

func (r *reader) leaveOut(err error) {
	same := func(known error) bool { return known.Error() == err.Error() }
	if len(r.errs) < maxErrors && !slices.ContainsFunc(r.errs, same) {
		r.errs = append(r.errs, err)
	}
}

func unreadProducer(source string) *engine.SkipError {
	return &engine.SkipError{
		Reason: "producer", BySetting: true,
		Text: fmt.Sprintf("Reports have failures from the producer %.64q, which is not read.", source),
		Cure: "To be told of them, name it in sources.reports.producers.",
	}
}

func (r *reader) add(object *corev1.ObjectReference, result *engine.Result) {
	s := decode.About(object, cmp.Or(object.Namespace, r.Namespace))
	reading, read := r.engines.ReadResult(&s, result)
	if !read {
		if result.Outcome() == model.Failed {
			r.leaveOut(unreadProducer(result.Source))
		}
		return
	}
	err := s.Validate()
	if err == nil && r.Namespace != "" {
		// Anyone who may write a report in a namespace can put anything in it.
		err = engine.Trust{}.Admit(&s, r.Namespace)
	}
	if err != nil {
		r.leaveOut(err)
		return
	}
	if reading.Skipped != nil {
		r.leaveOut(reading.Skipped)
	}

	at := min(cmp.Or(resultTime(result), schedule.At(r.CreationTimestamp.Time), r.now), r.now)
	if reading.Scan {
		r.kept.Scanned = max(r.kept.Scanned, at)
	}
	i := r.subject(&s)
	if reading.Alias {
		r.kept.Subjects[i].HasAlias = true
	}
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
