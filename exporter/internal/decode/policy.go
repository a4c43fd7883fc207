package decode

import (
	"net/url"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

const (
	severityAnnotation = "violation-exporter/severity"
	runbookAnnotation  = "violation-exporter/runbook"
	maxRunbook         = 2048
)

type policySource interface {
	policy(kind string, now schedule.Instant) (*cluster.Policy, []Sighting)
}

// Policy returns what is kept of an object whose Kind has the role Policies,
// and the findings that it lists.
func Policy(kind Kind, object runtime.Object, now schedule.Instant) (*cluster.Policy, []Sighting) {
	p, found := object.(policySource).policy(kind.Name, now)
	p.Resource = kind.Resource
	return p, found
}

func newPolicy(engine, kind string, meta *metav1.ObjectMeta, now schedule.Instant) *cluster.Policy {
	p := &cluster.Policy{
		Engine: engine, Kind: kind, Namespace: meta.Namespace, Name: meta.Name, UID: uidOf(meta),
		Spec:     spec(meta, cluster.HashOf(strconv.FormatInt(meta.Generation, 10)), now),
		Metadata: Metadata(meta),
	}
	// A namespaced policy is the tenant's own, and may not page anyone or plant a link.
	if p.Namespace != "" {
		return p
	}
	switch severity := violation.Severity(strings.ToLower(strings.TrimSpace(meta.Annotations[severityAnnotation]))); severity {
	case violation.Info, violation.Warning, violation.Critical:
		p.Severity = severity
	}
	link, err := url.Parse(strings.TrimSpace(meta.Annotations[runbookAnnotation]))
	if err == nil && (link.Scheme == "http" || link.Scheme == "https") && link.Host != "" && len(link.String()) <= maxRunbook {
		p.Runbook = link.String()
	}
	return p
}
