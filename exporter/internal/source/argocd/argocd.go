// Package argocd reads the refusals that Argo CD's Applications meet.
package argocd

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/release"
)

var applicationKind = model.KindOf("argoproj.io", "Application")

// Source is a release.Source.
type Source struct {
	Engines engine.Set
	// Namespaces are those whose Applications may speak for other namespaces.
	Namespaces []string
	// Clusters are the names and servers by which Argo CD knows this cluster.
	Clusters []string
}

// Watches implements release.Source.
func (Source) Watches() []decode.Watch {
	return []decode.Watch{{
		Group: applicationKind.Group(), Kinds: applicationKind.Name(), Resources: []string{"applications"},
		Role: decode.Releases, New: decode.New[application],
	}}
}

// Trust implements engine.EventReader.
func (a Source) Trust() engine.Trust {
	return engine.Trust{Namespaces: a.Namespaces, Setting: "sources.argocd.namespaces"}
}

// Takes implements engine.EventReader.
func (Source) Takes(e *corev1.Event) bool {
	return e.InvolvedObject.Kind == applicationKind.Name() && strings.HasPrefix(e.InvolvedObject.APIVersion, applicationKind.Group()+"/")
}

// ReadEvent reads "Sync operation to REVISION failed: ERRORS", which names no object.
func (a Source) ReadEvent(found []model.Sighting, e *corev1.Event, text string) ([]model.Sighting, error) {
	// Argo CD notes the destination on the Event. It is in the Application too, if that can be read.
	if elsewhere := a.remote(e.Annotations["dest-server"]); elsewhere != nil {
		if _, denied := engine.FindDenial(text); denied {
			return found, elsewhere
		}
	}
	r := model.Release{Key: model.KeyOf(e.Namespace, applicationKind, e.InvolvedObject.Name), Target: e.Annotations["dest-namespace"]}
	return release.Reader{Engines: a.Engines, Trust: a.Trust()}.Read(found, r, operationFailures(text))
}

// ReadStatus implements release.Source.
func (a Source) ReadStatus(object runtime.Object) release.Status {
	app := object.(*application)
	status := app.status()
	status.Remote = a.remote(app.Spec.Destination.Server, app.Spec.Destination.Name)
	return status
}

// ownServer matches the spellings of the API server's address inside its cluster.
var ownServer = regexp.MustCompile(`^https://kubernetes\.default(\.svc(\.cluster\.local)?)?(:443)?/?$`)

// remote returns nil unless a destination has a server or a name, and neither is this cluster's.
func (a Source) remote(names ...string) *engine.SkipError {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	own := func(name string) bool { return ownServer.MatchString(name) || slices.Contains(a.Clusters, name) }
	if len(names) == 0 || slices.ContainsFunc(names, own) {
		return nil
	}
	return &engine.SkipError{
		Reason: "other_cluster", BySetting: true,
		Text: fmt.Sprintf("Argo CD was refused by the cluster %.100q, which is taken to be another.", names[0]),
		Cure: "If it is this one, add it to sources.argocd.clusters.",
	}
}

var (
	separator = regexp.MustCompile(`,(error when \w+ |admission webhook "|\S+ "[^"\n]*" is (?:forbidden|invalid): )`)
	retries   = regexp.MustCompile(`( \(retried \d+ times\)\.|\. Retrying attempt #\d+ at \w+:\w+\.)$`)
)

// operationFailures parts an operation's message, which has its errors with commas between them.
func operationFailures(message string) []release.Failure {
	message = retries.ReplaceAllString(message[:min(len(message), engine.MaxDenialText)], "")
	var failures []release.Failure
	for _, text := range release.Split(message, separator) {
		failures = append(failures, release.Failure{Text: text})
	}
	return failures
}
