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

// Recycle implements decode.Recyclable.
func (d *document) Recycle() {
	clear(d.Results[:cap(d.Results)])
	*d = document{Results: d.Results[:0]}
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

// Content is what a report says.
type Content struct {
	Kept     *cluster.Report
	Findings []model.Sighting
	// Scanned is the time of its newest result that a background scan made.
	Scanned schedule.Instant
}

// Reader reads one report after another in the same memory. The zero Reader is ready.
type Reader struct {
	*document
	Content
	kind    decode.Kind
	engines engine.Set
	now     schedule.Instant

	// index has each object's place in Kept.Subjects, and in results.
	index    map[model.Key]int
	results  [][]cluster.Result
	sighting model.Sighting
	errs     []error
}

// maxRecycled keeps a Reader from holding on to the results of a large report.
const maxRecycled = 128

// Read is for an object whose Kind has the role Reports. The Findings are valid until
// the next call. The error joins the reasons for which results were left out.
func (r *Reader) Read(kind decode.Kind, object runtime.Object, engines engine.Set, now schedule.Instant) (Content, error) {
	d := object.(*document)
	r.recycle()
	r.document, r.kind, r.engines, r.now = d, kind, engines, now
	r.Kept = &cluster.Report{UID: decode.UID(d), Kind: kind.Model(), Version: model.HashOf(d.ResourceVersion)}
	var count int
	for i := range d.Results {
		r.addResult(&d.Results[i])
		count += max(len(d.Results[i].Resources), 1)
	}
	for i := range r.Kept.Subjects {
		r.Kept.Subjects[i].SetResults(r.results[i])
	}
	content, err := r.Content, errors.Join(r.errs...)
	if count > maxRecycled {
		*r = Reader{}
	}
	return content, err
}

func (r *Reader) recycle() {
	if r.index == nil {
		r.index = map[model.Key]int{}
	}
	clear(r.index)
	r.Content, r.results, r.errs = Content{Findings: r.Findings[:0]}, r.results[:0], nil
}

// addResult adds a result for each of its objects.
func (r *Reader) addResult(result *engine.Result) {
	result.Source = cmp.Or(result.Source, r.Source)
	switch {
	case len(result.Resources) > 0:
		for i := range result.Resources {
			r.add(r.withKind(&result.Resources[i]), result)
		}
	case r.Scope != nil:
		r.add(r.withKind(r.Scope), result)
	default:
		r.add(r.impliedObject(result), result)
	}
}

// maxErrors bounds the reasons that one report gives for leaving results out.
const maxErrors = 8

func (r *Reader) leaveOut(err error) {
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

func (r *Reader) add(object *corev1.ObjectReference, result *engine.Result) {
	s := &r.sighting
	*s = decode.About(object, cmp.Or(object.Namespace, r.Namespace))
	reading, read := r.engines.ReadResult(s, result)
	if !read {
		if result.Outcome() == model.Failed {
			r.leaveOut(unreadProducer(result.Source))
		}
		return
	}
	err := s.Validate()
	if err == nil && r.Namespace != "" {
		// Anyone who may write a report in a namespace can put anything in it.
		err = engine.Trust{}.Admit(s, r.Namespace)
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
		r.Scanned = max(r.Scanned, at)
	}
	i := r.subject(s)
	if reading.Alias {
		r.Kept.Subjects[i].HasAlias = true
	}
	r.results[i] = append(r.results[i], cluster.Result{
		Engine: s.Engine, Policy: s.Policy, Rule: s.Rule, Outcome: reading.Outcome, At: at, Exception: reading.Exception,
	})
	if reading.Outcome == model.Failed {
		s.Source, s.Action = model.PolicyReport, violation.Audit
		s.Message, s.First, s.At, s.Count = result.Text(), at, at, 1
		r.Findings = append(r.Findings, *s)
	}
}

func (r *Reader) subject(s *model.Sighting) int {
	i, known := r.index[s.Object]
	if !known {
		i = len(r.results)
		r.index[s.Object] = i
		r.results = slices.Grow(r.results, 1)[:i+1]
		r.results[i] = r.results[i][:0]
		r.Kept.Subjects = append(r.Kept.Subjects, cluster.Subject{Key: new(s.Object), UID: s.UID, GroupGuessed: s.GroupGuessed})
	}
	return i
}
