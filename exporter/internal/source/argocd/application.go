package argocd

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/release"
)

type application struct {
	decode.Document
	Spec struct {
		Destination struct{ Server, Name, Namespace string }
	}
	Status struct {
		// Sync compares the cluster with the source, as of ReconciledAt.
		Sync struct {
			Status string
			revisions
		}
		ReconciledAt   metav1.Time
		Resources      []resource
		OperationState *operation
	}
}

// revisions has one for each of an Application's sources.
type revisions struct {
	Revision  string
	Revisions []string
}

func (r revisions) text() string { return r.Revision + strings.Join(r.Revisions, " ") }

type resource struct{ Group, Kind, Namespace, Name string }

// operation is the last sync that was started.
type operation struct {
	Phase, Message        string
	StartedAt, FinishedAt metav1.Time
	Operation             struct {
		Sync struct {
			DryRun bool
			// Resources is empty unless only some were to be synced.
			Resources []struct{}
		}
	}
	SyncResult struct {
		revisions
		// These have the parameters too.
		Source, Sources json.RawMessage
		Resources       []result
	}
}

type result struct {
	resource
	Status, Message, HookType string
}

func (r result) failed() bool { return r.Status == "SyncFailed" }

func (a *application) status() release.Status {
	status := release.Status{Target: a.Spec.Destination.Namespace}
	op := a.Status.OperationState
	if op == nil || op.Operation.Sync.DryRun {
		return status
	}
	result := &op.SyncResult
	status.NamesObjects = true
	status.Revision = model.HashOf(result.text()).With(model.HashOf(string(result.Source) + string(result.Sources)))
	at := cmp.Or(schedule.At(op.FinishedAt.Time), schedule.At(op.StartedAt.Time))
	switch {
	case op.Phase == "Succeeded" && len(op.Operation.Sync.Resources) == 0:
		status.Synced = at
	case a.inSyncSince(op):
		// What was refused may have been taken back, so no revision is known to have been admitted.
		status.Synced, status.Revision = schedule.At(a.Status.ReconciledAt.Time), 0
	default:
		status.Failures, status.Failed = a.failures(op), at
	}
	return status
}

// inSyncSince reports whether nothing has been left to sync since an operation. Argo CD
// then starts no other, and keeps a failed one for good. It does not compare hooks.
func (a *application) inSyncSince(op *operation) bool {
	sync := &a.Status.Sync
	if sync.Status != "Synced" || op.Phase == "Running" || op.FinishedAt.IsZero() || a.Status.ReconciledAt.Before(&op.FinishedAt) {
		return false
	}
	hookFailed := slices.ContainsFunc(op.SyncResult.Resources, func(r result) bool { return r.failed() && r.HookType != "" })
	return !hookFailed || sync.text() != op.SyncResult.text()
}

func (a *application) failures(op *operation) []release.Failure {
	var failures []release.Failure
	for _, r := range op.SyncResult.Resources {
		if !r.failed() || len(failures) == engine.MaxPerDenial {
			continue
		}
		// A result gives a cluster-scoped object the destination's namespace. The list of resources does not.
		if slices.Contains(a.Status.Resources, resource{r.Group, r.Kind, "", r.Name}) || model.ClusterScoped(r.Kind) {
			r.Namespace = ""
		}
		object := engine.Refused{Key: model.KeyOf(r.Namespace, model.KindOf(r.Group, r.Kind), r.Name)}
		failures = append(failures, release.Failure{Object: object, Text: r.Message})
	}
	if len(failures) == 0 && (op.Phase == "Failed" || op.Phase == "Error") {
		return operationFailures(op.Message)
	}
	return failures
}
