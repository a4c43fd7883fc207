package flux

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/release"
)

type helmRelease struct {
	decode.Document
	Spec struct {
		KubeConfig                    *struct{}
		TargetNamespace               string
		PostRenderers, CommonMetadata json.RawMessage
	}
	Status struct {
		Conditions                                       []metav1.Condition
		LastAttemptedRevision, LastAttemptedConfigDigest string
		// Versions before v2beta2 have this in place of the digest, and no history.
		LastAttemptedValuesChecksum string
		// History has the latest first.
		History []struct{ ChartVersion, ConfigDigest string }
	}
}

func (h *helmRelease) status() release.Status {
	chart, values := h.Status.LastAttemptedRevision, cmp.Or(h.Status.LastAttemptedConfigDigest, h.Status.LastAttemptedValuesChecksum)
	status := release.Status{
		Revision: revision(chart+" "+values, h.Spec.PostRenderers, h.Spec.CommonMetadata),
		Remote:   remote(h.Spec.KubeConfig), Target: cmp.Or(h.Spec.TargetNamespace, h.Namespace),
		// The older versions' Events do not name the release's namespace.
		NamesObjects: h.Status.LastAttemptedConfigDigest == "" && h.Status.LastAttemptedValuesChecksum != "",
	}
	// Ready tells of the rollback that follows a failed upgrade. Released still tells of the upgrade.
	// But it does so during the next attempt too, which has another revision.
	ready, last := condition(h.Status.Conditions, "Ready"), condition(h.Status.Conditions, "Released")
	if last.Type == "" || ready.Status == metav1.ConditionUnknown {
		last = ready
	}
	at := schedule.At(last.LastTransitionTime.Time)
	switch last.Status {
	case metav1.ConditionTrue:
		status.Synced = at
		if history := h.Status.History; len(history) > 0 && (history[0].ChartVersion != chart || history[0].ConfigDigest != values) {
			// It was set back to what is installed, and nothing has been applied.
			status.Revision = 0
		}
	case metav1.ConditionFalse:
		_, status.Failures = helmFailures(last.Message)
		status.Failed = at
	}
	return status
}

var (
	helmTarget = regexp.MustCompile(`^Helm \w+ failed for release ([a-z0-9-]+)/`)
	// Helm lists errors after stars, or joins them with " && " or a line break. Only
	// the start of an error tells those from the same characters in a policy's text.
	helmSeparator = regexp.MustCompile(`(?: && |\n(?:\t\* )?)(cannot patch "|server-side apply failed |failed to (?:create|replace) |admission webhook "|\S+ "[^"\n]*" is (?:forbidden|invalid): )`)
	helmPatch     = regexp.MustCompile(`cannot patch "([^"]+)" with kind (\w+): `)
	helmApply     = regexp.MustCompile(`server-side apply failed for object ([a-z0-9-]*)/(\S+) (\S*)/\w+, Kind=(\w+): `)
)

// helmFailures reads "Helm ACTION failed for release NAMESPACE/NAME with chart CHART: ERRORS".
// Older versions name no release, and the namespace is then empty.
func helmFailures(message string) (namespace string, failures []release.Failure) {
	// An Event goes on with a log, which has each error again.
	message, _, _ = strings.Cut(message[:min(len(message), engine.MaxDenialText)], "\n\nLast Helm logs:")
	if match := helmTarget.FindStringSubmatch(message); match != nil {
		namespace = match[1]
	}
	for _, text := range release.Split(message, helmSeparator) {
		if denial, denied := engine.FindDenial(text); denied {
			failures = append(failures, release.Failure{Object: helmObject(denial.Preamble), Text: text})
		}
	}
	return namespace, failures
}

// helmObject is zero for an object that Helm 3 was creating, since it does not name those.
func helmObject(preamble string) engine.Refused {
	if match := helmApply.FindStringSubmatch(preamble); match != nil {
		return engine.Refused{Key: model.KeyOf(match[1], model.KindOf(match[3], match[4]), match[2])}
	}
	if match := helmPatch.FindStringSubmatch(preamble); match != nil {
		return engine.Refused{Key: model.KeyOf("", model.GuessKind(match[2]), match[1]), GroupGuessed: true, NamespaceUnknown: true}
	}
	return engine.Refused{}
}
