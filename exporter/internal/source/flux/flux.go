// Package flux reads the refusals that Flux's Kustomizations and HelmReleases meet.
package flux

import (
	"cmp"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/release"
)

var (
	kustomizationKind = model.KindOf("kustomize.toolkit.fluxcd.io", "Kustomization")
	helmReleaseKind   = model.KindOf("helm.toolkit.fluxcd.io", "HelmRelease")
)

// Source is a release.Source.
type Source struct {
	Engines engine.Set
	// Namespaces are those whose releases may speak for other namespaces.
	Namespaces []string
}

// Watches implements release.Source.
func (Source) Watches() []decode.Watch {
	return []decode.Watch{
		{Group: kustomizationKind.Group(), Kinds: kustomizationKind.Name(), Resources: []string{"kustomizations"}, Role: decode.Releases, New: decode.New[kustomization]},
		{Group: helmReleaseKind.Group(), Kinds: helmReleaseKind.Name(), Resources: []string{"helmreleases"}, Role: decode.Releases, New: decode.New[helmRelease]},
	}
}

// Trust implements engine.EventReader.
func (f Source) Trust() engine.Trust {
	return engine.Trust{Namespaces: f.Namespaces, Setting: "sources.flux.namespaces"}
}

// Takes implements engine.EventReader.
func (Source) Takes(e *corev1.Event) bool {
	kind := e.InvolvedObject.Kind
	// Other tools have kinds of these names.
	return (kind == kustomizationKind.Name() || kind == helmReleaseKind.Name()) && strings.Contains(e.InvolvedObject.APIVersion, ".toolkit.fluxcd.io/")
}

// ReadEvent implements engine.EventReader. An Event has the same message as the release's condition.
func (f Source) ReadEvent(found []model.Sighting, e *corev1.Event, text string) ([]model.Sighting, error) {
	ref := &e.InvolvedObject
	r := model.Release{Key: model.KeyOf(e.Namespace, model.KindAt(ref.APIVersion, ref.Kind), ref.Name)}
	var failures []release.Failure
	if r.Kind == helmReleaseKind {
		r.Target, failures = helmFailures(text)
	} else {
		failures = kustomizationFailures(e.Reason, text)
	}
	return release.Reader{Engines: f.Engines, Trust: f.Trust()}.Read(found, r, failures)
}

// ReadStatus implements release.Source.
func (Source) ReadStatus(object runtime.Object) release.Status {
	return object.(interface{ status() release.Status }).status()
}

// remote returns the reason to pass over a release that has a kubeConfig.
func remote(kubeConfig *struct{}) *engine.SkipError {
	if kubeConfig == nil {
		return nil
	}
	return &engine.SkipError{
		Reason: "other_cluster",
		Text:   "Flux releases with a kubeConfig were refused, which is taken to be in another cluster.",
		Cure:   "Run an exporter in that cluster.",
	}
}

// condition is zero if a release has none of the type.
func condition(conditions []metav1.Condition, conditionType string) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(conditions, conditionType), &metav1.Condition{})
}

// revision hashes what a release applies. The generation would not do for its
// settings, since a person suspends and resumes a release to try the same again.
func revision(source string, settings ...json.RawMessage) model.Hash {
	hash := model.HashOf(source)
	for _, setting := range settings {
		hash = hash.With(model.HashOf(string(setting)))
	}
	return hash
}
