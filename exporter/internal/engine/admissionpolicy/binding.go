package admissionpolicy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

const bindingKind = Kind + "Binding"

// binding is a ValidatingAdmissionPolicyBinding.
type binding struct {
	decode.Document
	Spec struct {
		PolicyName        string
		ValidationActions []string
		MatchResources    struct{ NamespaceSelector metav1.LabelSelector }
	}
}

// Attachment implements decode.AttachmentDocument.
func (b *binding) Attachment() *cluster.Attachment {
	// The API server admits no selector that does not parse, but a file can have one.
	namespaces, err := metav1.LabelSelectorAsSelector(&b.Spec.MatchResources.NamespaceSelector)
	if err != nil || !slices.Contains(b.Spec.ValidationActions, "Deny") {
		namespaces = labels.Nothing()
	}
	return &cluster.Attachment{Target: b.Spec.PolicyName, Spec: bindingSpec{namespaces}}
}

// bindingSpec selects the namespaces in which a binding denies.
type bindingSpec struct{ denies labels.Selector }

// Enforces implements cluster.PolicySpec.
func (b bindingSpec) Enforces(_, namespace string, namespaceLabels map[string]string) bool {
	if namespace == "" {
		// No selector spares a cluster-scoped object.
		_, selects := b.denies.Requirements()
		return selects
	}
	return b.denies.Matches(labels.Set(namespaceLabels))
}

func addBindings(state *engine.PolicyState, cache *cluster.Cache, rule model.Rule) {
	// The hashes are added up, since the cache has no order.
	var sum model.Hash
	for b := range cache.AttachedTo(bindingKind, rule.Policy) {
		sum += b.Version.Hash
		state.Version.Earliest = max(state.Version.Earliest, b.Version.Earliest)
		state.Version.Latest = max(state.Version.Latest, b.Version.Latest)
		state.Enforced = state.Enforced || b.Spec.Enforces(rule.Name, rule.Namespace, cache.NamespaceMetadata(rule.Namespace).Labels)
	}
	state.Version.Hash = state.Version.Hash.With(sum)
}
