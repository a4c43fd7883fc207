package flux

import (
	"encoding/json"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/release"
)

type kustomization struct {
	decode.Document
	Spec struct {
		KubeConfig      *struct{}
		TargetNamespace string
		// These change what is applied, at one revision of the source.
		Path, Patches, Images, Components, PostBuild, CommonMetadata json.RawMessage
	}
	Status struct {
		Conditions            []metav1.Condition
		LastAttemptedRevision string
	}
}

// healthCheckFailed is the reason for a failure after all has been applied.
const healthCheckFailed = "HealthCheckFailed"

func (k *kustomization) status() release.Status {
	spec := &k.Spec
	status := release.Status{
		Revision: revision(k.Status.LastAttemptedRevision, spec.Path, spec.Patches, spec.Images, spec.Components, spec.PostBuild, spec.CommonMetadata),
		Remote:   remote(spec.KubeConfig), Target: spec.TargetNamespace,
	}
	ready := condition(k.Status.Conditions, "Ready")
	at := schedule.At(ready.LastTransitionTime.Time)
	switch {
	case ready.ObservedGeneration != 0 && ready.ObservedGeneration < k.Generation:
		// The condition is about an earlier spec.
	case ready.Status == metav1.ConditionTrue || ready.Reason == healthCheckFailed:
		status.Synced = at
	case ready.Status == metav1.ConditionFalse:
		status.Failures, status.Failed = kustomizationFailures(ready.Reason, ready.Message), at
	}
	return status
}

var failedObject = regexp.MustCompile(`^(?:[^/"\n]*: )?([A-Z]\w*)/(?:([a-z0-9-]+)/)?([^\s/]+) (?:dry-run|apply) failed`)

// kustomizationFailures reads "KIND/[NAMESPACE/]NAME dry-run failed…: ERROR", or
// the same with "apply". Flux stops at the first object that fails.
func kustomizationFailures(reason, message string) []release.Failure {
	if reason == healthCheckFailed {
		// It can quote another release, or a workload, which tell of their own refusals.
		return nil
	}
	failure := release.Failure{Text: message}
	if match := failedObject.FindStringSubmatch(message); match != nil {
		failure.Object = engine.Refused{Key: model.KeyOf(match[2], model.GuessKind(match[1]), match[3]), GroupGuessed: true}
	}
	return []release.Failure{failure}
}
