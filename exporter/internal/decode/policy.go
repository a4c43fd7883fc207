package decode

import (
	"net/url"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

const (
	severityAnnotation = "violation-exporter/severity"
	runbookAnnotation  = "violation-exporter/runbook"
	maxRunbook         = 2048
	maxTitle           = 200
	maxDescription     = 1024
)

// PolicyDocument is what a Kind with the role Policies is decoded into.
type PolicyDocument interface {
	// Policy returns what is kept of it, and the findings that it lists.
	Policy(kind string, now schedule.Instant) (*cluster.Policy, []model.Sighting)
}

// Policy reads an object whose Kind has the role Policies.
func Policy(kind Kind, object runtime.Object, now schedule.Instant) (*cluster.Policy, []model.Sighting) {
	p, found := object.(PolicyDocument).Policy(kind.Name, now)
	p.Resource = kind.Resource
	return p, found
}

// ExceptionDocument is what a Kind with the role Exceptions is decoded into.
type ExceptionDocument interface {
	// Exception returns its Engine, Policies and Covers.
	Exception() *cluster.Exception
}

// Exception reads an object whose Kind has the role Exceptions.
func Exception(kind Kind, object runtime.Object) *cluster.Exception {
	meta := Meta(object)
	e := object.(ExceptionDocument).Exception()
	e.Namespace, e.Name, e.UID, e.Resource = meta.Namespace, meta.Name, uidOf(meta), kind.Resource
	return e
}

// AttachmentDocument is what a Kind with the role Attachments is decoded into.
type AttachmentDocument interface {
	// Attachment returns its Target, Info and Spec.
	Attachment() *cluster.Attachment
}

// Attachment reads an object whose Kind has the role Attachments.
func Attachment(kind Kind, object runtime.Object, now schedule.Instant) *cluster.Attachment {
	meta := Meta(object)
	a := object.(AttachmentDocument).Attachment()
	a.Kind, a.UID, a.Version = kind.Name, uidOf(meta), policyVersion(meta, now)
	return a
}

func policyVersion(meta *metav1.ObjectMeta, now schedule.Instant) model.Version {
	return specVersion(meta, uidOf(meta).With(model.HashOf(strconv.FormatInt(meta.Generation, 10))), now)
}

// Describe gives info a policy's own title and description, each on one line.
func Describe(info *model.PolicyInfo, title, description string) {
	info.Title, _ = model.Shorten(strings.Join(strings.Fields(title), " "), maxTitle)
	info.Description, _ = model.Shorten(strings.Join(strings.Fields(description), " "), maxDescription)
}

// NewPolicy returns what the policies of all engines have in common.
func NewPolicy(engine, kind string, meta *metav1.ObjectMeta, now schedule.Instant) *cluster.Policy {
	p := &cluster.Policy{
		Engine: engine, Kind: kind, Namespace: meta.Namespace, Name: meta.Name, UID: uidOf(meta),
		Version: policyVersion(meta, now), Info: &model.PolicyInfo{Metadata: Metadata(meta)},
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
		p.Info.Runbook = link.String()
	}
	return p
}

// Severity maps the levels that policies and reports use onto the record's.
func Severity(level string) violation.Severity {
	switch strings.ToLower(strings.TrimSpace(level)) {
	case "info", "low":
		return violation.Info
	case "medium":
		return violation.Warning
	case "high", "critical":
		return violation.Critical
	default:
		return ""
	}
}
