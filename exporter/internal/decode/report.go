package decode

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// report is a PolicyReport of either family, namespaced or not.
type report struct {
	document
	Source  string
	Scope   *corev1.ObjectReference
	Results []reportResult
}

type reportResult struct {
	Source, Policy, Rule, Result, Severity string
	// The newer family may call the message a description.
	Message, Description string
	Timestamp            struct{ Seconds int64 }
	Resources            []corev1.ObjectReference
}

// Report returns what is kept of an object whose Kind has the role Reports, and
// its findings. The error is the first for a result that was left out.
func Report(kind Kind, object runtime.Object, trust *Trust, now schedule.Instant) (*cluster.Report, []Sighting, error) {
	source := object.(*report)
	r := reportReader{
		report: source, now: now, index: map[cluster.Key]int{},
		kept: &cluster.Report{UID: uidOf(&source.ObjectMeta), Resource: kind.Resource, Version: cluster.HashOf(source.ResourceVersion)},
	}
	var scope []corev1.ObjectReference
	if source.Scope != nil {
		scope = append(scope, *source.Scope)
		// A report with no result left still speaks for its object.
		if s := r.about(source.Scope); source.Namespace == "" || s.Object.Namespace == source.Namespace {
			r.subject(&s)
		}
	}
	for i := range source.Results {
		result := &source.Results[i]
		objects := result.Resources
		if len(objects) == 0 {
			objects = scope
		}
		for j := range objects {
			s := r.about(&objects[j])
			if result.name(&s, cmp.Or(result.Source, source.Source), trust) {
				r.add(s, result)
			}
		}
	}
	for i := range r.kept.Subjects {
		r.kept.Subjects[i].Results = string(r.results[i])
	}
	return r.kept, r.found, r.err
}

type reportReader struct {
	*report
	now     schedule.Instant
	kept    *cluster.Report
	index   map[cluster.Key]int
	results [][]byte
	found   []Sighting
	err     error
}

func (r *reportReader) about(ref *corev1.ObjectReference) Sighting {
	return about(ref, cmp.Or(ref.Namespace, r.Namespace))
}

func (r *reportReader) subject(s *Sighting) int {
	i, ok := r.index[s.Object]
	if !ok {
		i = len(r.results)
		r.index[s.Object] = i
		r.results = append(r.results, nil)
		r.kept.Subjects = append(r.kept.Subjects, cluster.Subject{Key: s.Object, UID: s.UID})
	}
	return i
}

func (r *reportReader) add(s Sighting, result *reportResult) {
	err := s.check()
	if err == nil && r.Namespace != "" && s.Object.Namespace != r.Namespace {
		err = &UntrustedError{Engine: s.Engine, From: r.Namespace, For: s.Object.Namespace}
	}
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return
	}
	outcome := cluster.Errored
	switch strings.ToLower(result.Result) {
	case "fail", "warn":
		outcome = cluster.Failed
	case "pass":
		outcome = cluster.Passed
	case "skip":
		outcome = cluster.Skipped
	}
	at := cmp.Or(schedule.At(time.Unix(result.Timestamp.Seconds, 0)), schedule.At(r.CreationTimestamp.Time), r.now)
	at = min(at, r.now)
	i := r.subject(&s)
	r.results[i] = cluster.AppendResult(r.results[i], s.Engine, s.Policy, s.Rule, outcome)
	if outcome != cluster.Failed {
		checked := &r.kept.Subjects[i].Checked
		*checked = min(cmp.Or(*checked, at), at)
		return
	}
	s.Source, s.Action = PolicyReport, violation.Audit
	s.Message, s.First, s.At, s.Count = cmp.Or(result.Message, result.Description), at, at, 1
	r.found = append(r.found, s)
}

// name fills in the engine, policy, rule and severity, unless the producer is not read.
func (result *reportResult) name(s *Sighting, source string, trust *Trust) bool {
	policy, namespaced := kyvernoPolicyName(result.Policy)
	s.Severity = engineSeverity(result.Severity)
	kind, own := strings.CutPrefix(source, "Kyverno")
	switch {
	case strings.EqualFold(source, violation.Kyverno):
		if s.LikelyKind = "ClusterPolicy"; namespaced {
			s.PolicyKind = "Policy"
		}
	case own && strings.HasSuffix(kind, "Policy"):
		if s.LikelyKind = kind; namespaced {
			s.PolicyKind = "Namespaced" + strings.TrimPrefix(kind, "Namespaced")
		}
	case source == cluster.AdmissionPolicyKind:
		s.PolicyKind = source
	default:
		i := slices.IndexFunc(trust.Producers, func(producer string) bool { return strings.EqualFold(producer, source) })
		if i >= 0 {
			s.Engine, s.Policy, s.Rule = trust.Producers[i], result.Policy, result.Rule
		}
		return i >= 0
	}
	s.Engine, s.Policy, s.Rule = violation.Kyverno, policy, kyvernoRule(result.Rule)
	if namespaced {
		// The severity is copied from the policy, which is the tenant's own.
		s.Severity = ""
	}
	return true
}
