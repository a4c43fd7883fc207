package engine

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Result is one result of a PolicyReport, as it is decoded. A cluster has millions,
// and a field with its exact name is found faster.
type Result struct {
	Source   string `json:"source"`
	Policy   string `json:"policy"`
	Rule     string `json:"rule"`
	Result   string `json:"result"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
	// Description is what the newer family of reports may call the message.
	Description string `json:"description"`
	Timestamp   struct {
		Seconds int64 `json:"seconds"`
	} `json:"timestamp"`
	Resources  []corev1.ObjectReference `json:"resources"`
	Properties struct {
		Exceptions string `json:"exceptions"`
		Process    string `json:"process"`
		// Falco names a Pod in these, and not in Resources.
		Namespace string `json:"k8s.ns.name"`
		Pod       string `json:"k8s.pod.name"`
	} `json:"properties"`
}

// Reading is what an engine makes of a Result.
type Reading struct {
	Outcome model.Outcome
	// Exception names what made the outcome Exempt, if the result does.
	Exception string
	// Scan says that a background scan made the result, and no request.
	Scan bool
	// Alias says that Check may take the result for one of a rule with another name.
	Alias bool
	// Skipped is set for a result that looks like a violation, and is none.
	Skipped *SkipError
}

// Text returns the result's message.
func (r *Result) Text() string { return cmp.Or(r.Message, r.Description) }

// Outcome is what the report format itself says that the result means.
func (r *Result) Outcome() model.Outcome {
	switch strings.ToLower(r.Result) {
	case "fail", "warn":
		return model.Failed
	case "pass":
		return model.Passed
	case "skip":
		return model.Exempt
	default:
		return model.Inconclusive
	}
}

// Reported returns what reports say of an object: see cluster.Cache.Reported.
// It passes over those on an earlier object of the same name.
func Reported(cache *cluster.Cache, rule model.Rule, key model.Key, cached *cluster.Object) (check model.Check, newest schedule.Instant) {
	var uid model.Hash
	if cached != nil {
		uid = cached.UID
	}
	return cache.Reported(key, uid, rule)
}
