package pipeline_test

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// modelEngine behaves as one engine does, faults and all.
type modelEngine interface {
	name() string
	// audits says whether it checks what is running.
	audits() bool
	writePolicy(*history)
	// deletePolicy reports false if there is nothing to delete.
	deletePolicy(*history) bool
	grantExemption(*history)
	// refuse returns the API server's answer to a controller.
	refuse(h *history, a *app, pod string) string
	scan(*history)
}

var modelEngines = []modelEngine{gatekeeperModel{}, kyvernoModel{}, podSecurityModel{}, admissionPolicyModel{}}

func (h *history) removeNamed(key string) bool {
	h.remove(h.objects[key])
	return true
}

type gatekeeperModel struct{}

func (gatekeeperModel) name() string                 { return violation.Gatekeeper }
func (gatekeeperModel) audits() bool                 { return true }
func (gatekeeperModel) deletePolicy(h *history) bool { return h.removeNamed(constraintKey) }
func (g gatekeeperModel) writePolicy(h *history)     { h.write(h.audit(g.action(h), 0)) }

func (gatekeeperModel) action(h *history) string {
	if h.enforcing {
		return "deny"
	}
	return "warn"
}

// grantExemption uses the Config or, once all is settled, a way that the exporter cannot see.
func (g gatekeeperModel) grantExemption(h *history) {
	if h.chance(0.5) {
		h.write(h.gatekeeperConfig("gatekeeper-system", "sho*"))
		return
	}
	h.note("which is hidden")
	calm := h.calm
	h.calm, h.exempt = true, false
	h.clusterGoesOn()
	h.catchUp(true)
	h.clusterGoesOn()
	h.catchUp(true)
	h.calm, h.exempt, h.hiddenExemption = calm, true, true
	// A revision that another policy masks, or that has yet to run, was never seen to fail.
	for _, a := range h.apps {
		if a.spec.bad && (a.spec.masked || a.kind == "CronJob") {
			h.write(h.gatekeeperConfig("gatekeeper-system", "shop"))
		}
	}
}

func (gatekeeperModel) refuse(h *history, a *app, pod string) string {
	if h.chance(0.5) {
		account := map[string]string{"Deployment": "replicaset", "StatefulSet": "statefulset", "DaemonSet": "daemon-set", "CronJob": "job"}[a.kind]
		h.write(h.gatekeeper("FailedAdmission", "Pod", pod, "system:serviceaccount:kube-system:"+account+"-controller"))
	}
	return `admission webhook "validation.gatekeeper.sh" denied the request: [memory] no limit`
}

func (g gatekeeperModel) scan(h *history) {
	var failing []object
	for _, a := range h.apps {
		for _, p := range a.pods() {
			if p.spec.bad && !h.exempt {
				failing = append(failing, p.object)
			}
		}
	}
	total := len(failing)
	last, _ := decode.Policy(kindNamed("Limits"), h.objects[constraintKey].Object, 0)
	// An audit can fail to list Pods, and its count then agrees with its list. The
	// rules allow for that where the audit before it has seen the same Pods.
	seenBefore := !slices.ContainsFunc(failing, func(pod object) bool {
		return !last.Audit.Listed[podKey(pod)] || decode.Meta(pod.Object).CreationTimestamp.After(h.lastAudit)
	})
	h.lastAudit = h.now
	switch {
	case total > 0 && seenBefore && len(h.lagging[kindNamed("Limits").Resource]) == 0 && h.Pipeline != nil && h.fault(0.1):
		h.note("an audit skips Pods")
		failing, total = nil, 0
	case total > 0 && h.fault(0.2):
		failing = failing[1:]
	}
	h.note("an audit lists %d of %d", len(failing), total)
	h.write(h.audit(g.action(h), total, failing...))
}

type kyvernoModel struct{}

func (kyvernoModel) name() string { return violation.Kyverno }
func (kyvernoModel) audits() bool { return true }

func (kyvernoModel) writePolicy(h *history) {
	h.write(h.kyvernoPolicy("ClusterPolicy", "", map[bool]string{true: "Enforce", false: "Audit"}[h.enforcing]))
}

// deletePolicy leaves the reports behind, as Kyverno does when it is uninstalled.
func (kyvernoModel) deletePolicy(h *history) bool {
	return h.removeNamed("clusterpolicies.kyverno.io//hygiene")
}

func (kyvernoModel) grantExemption(h *history) { h.write(h.policyException("shop")) }

func (kyvernoModel) refuse(*history, *app, string) string {
	return `admission webhook "validate.kyverno.svc-fail" denied the request: ` +
		"\n\nresource Pod/shop/p was blocked due to the following policies\n\nhygiene:\n  limit: no limit\n"
}

func (kyvernoModel) scan(h *history) {
	for _, a := range h.apps {
		for _, p := range a.pods() {
			result := map[bool]string{true: "fail", false: "pass"}[p.spec.bad]
			lost, erred := h.fault(0.1), h.fault(0.1)
			switch {
			case lost:
				h.note("%s loses its report", p.name())
				h.remove(h.report(p.object, ""))
				continue
			case erred:
				result = "error"
			case h.exempt:
				result = "skip"
			}
			h.note("%s is reported: %s", p.name(), result)
			h.write(h.report(p.object, result))
			if result == "fail" && h.chance(0.3) {
				h.write(h.kyvernoFinding(p.object))
			}
		}
	}
}

// admissionOnly is what the engines share that check nothing afterwards.
type admissionOnly struct{}

func (admissionOnly) audits() bool  { return false }
func (admissionOnly) scan(*history) {}

type podSecurityModel struct{ admissionOnly }

func (podSecurityModel) name() string               { return violation.PodSecurity }
func (podSecurityModel) writePolicy(*history)       {}
func (podSecurityModel) deletePolicy(*history) bool { return false }
func (podSecurityModel) grantExemption(h *history)  { h.writeNamespace() }

func (podSecurityModel) refuse(*history, *app, string) string {
	return `pods "p" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot != true`
}

type admissionPolicyModel struct{ admissionOnly }

func (admissionPolicyModel) name() string                { return violation.AdmissionPolicy }
func (p admissionPolicyModel) grantExemption(h *history) { p.writePolicy(h) }

func (admissionPolicyModel) writePolicy(h *history) {
	h.write(h.custom("ValidatingAdmissionPolicy", h.meta("ValidatingAdmissionPolicy", "", "no-latest"), "{}"))
}

func (admissionPolicyModel) deletePolicy(h *history) bool {
	return h.removeNamed("validatingadmissionpolicies.admissionregistration.k8s.io//no-latest")
}

func (admissionPolicyModel) refuse(*history, *app, string) string {
	return `pods "p" is forbidden: ValidatingAdmissionPolicy 'no-latest' with binding 'all' denied request: pin it`
}
