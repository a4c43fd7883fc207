package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
)

var modelKinds = []string{"Deployment", "StatefulSet", "DaemonSet", "CronJob"}

// maskingPolicy refuses some Pods before the policy under test is asked.
const maskingPolicy = "earlier"

// app is the truth about one workload.
type app struct {
	name, kind string
	// workload.Object is nil while it does not exist.
	workload object
	spec     podSpec
	// makers are the controllers of its Pods: its ReplicaSets, its Jobs, or itself.
	makers []*maker
	runs   int

	everBad bool
	// compliantUntil is when it last stopped being compliant, and deleted when it was last deleted.
	compliantUntil, deleted time.Time
}

// podSpec is one revision. A bad one breaks the policy under test.
type podSpec struct {
	revision    int
	bad, masked bool
}

type maker struct {
	object
	spec podSpec
	idle bool
	pods []modelPod
	// event is its last FailedCreate.
	event object
}

type modelPod struct {
	object
	spec podSpec
}

func (a *app) pods() []modelPod {
	var pods []modelPod
	for _, m := range a.makers {
		pods = append(pods, m.pods...)
	}
	return pods
}

// makes reports whether one of the workload's controllers gives its Pods such names.
func (a *app) makes(pod string) bool {
	return slices.ContainsFunc(a.makers, func(m *maker) bool { return strings.HasPrefix(pod, m.name()+"-") })
}

// compliant says that what the team wrote is good, that it runs, and that nothing bad runs or is trying to.
func (a *app) compliant() bool {
	pods := a.pods()
	return a.workload.Object != nil && slices.ContainsFunc(pods, func(p modelPod) bool { return p.spec == a.spec }) &&
		!slices.ContainsFunc(pods, func(p modelPod) bool { return p.spec.bad }) && !a.spec.bad && !a.stuck()
}

// stuck reports whether a controller has no Pod, and wants one that the policy under test is asked about and refuses.
func (a *app) stuck() bool {
	return slices.ContainsFunc(a.makers, func(m *maker) bool { return !m.idle && len(m.pods) == 0 && m.spec.bad && !m.spec.masked })
}

// changeApp has the team create, edit or delete a workload.
func (h *history) changeApp() {
	a := h.apps[h.random.IntN(len(h.apps))]
	// The team first clears away the runs that have no Pod, or forgets the bad ones. A good
	// one that started just after the edit could not be told from one that started just before.
	if a.kind == "CronJob" {
		forgets := h.chance(0.2)
		h.dropMakers(a, func(m *maker) bool { return len(m.pods) == 0 && (!forgets || !m.spec.bad) })
	}
	if a.compliant() {
		a.compliantUntil = h.now
	}
	if a.workload.Object != nil && h.chance(0.2) {
		h.note("%s %s is deleted", a.kind, a.name)
		h.remove(a.workload)
		h.dropMakers(a, func(*maker) bool { return true })
		a.workload, a.deleted = object{}, h.now
		return
	}
	// Nothing could tell an edit that is let in by an unseen exemption from a fix.
	a.spec = podSpec{revision: a.spec.revision + 1, bad: h.chance(0.55) && !h.hiddenExemption, masked: h.chance(0.15)}
	a.everBad = a.everBad || a.spec.bad
	h.note("%s %s becomes %+v", a.kind, a.name, a.spec)
	image := fmt.Sprint("v", a.spec.revision)
	switch a.kind {
	case "Deployment":
		a.workload = h.deployment(a.name, image, 1)
		h.write(a.workload)
		h.scaleDown(a, func(m *maker) bool { return len(m.pods) == 0 })
		a.makers = append(a.makers, &maker{object: h.replicaSet(a.workload, a.spec.revision, 1), spec: a.spec})
		h.write(a.makers[len(a.makers)-1].object)
	case "CronJob":
		a.workload = h.cronJob(a.name, image)
		h.write(a.workload)
	default:
		a.workload = h.podSet(a.kind, a.name, a.spec.revision, 1)
		h.write(a.workload)
		if len(a.makers) == 0 {
			a.makers = []*maker{{}}
		}
		m := a.makers[0]
		h.dropPods(m)
		m.object, m.spec = a.workload, a.spec
	}
}

func (h *history) dropPods(m *maker) {
	for _, p := range m.pods {
		h.remove(p.object, h.report(p.object, ""))
	}
	m.pods = nil
}

func (h *history) dropMakers(a *app, which func(*maker) bool) {
	a.makers = slices.DeleteFunc(a.makers, func(m *maker) bool {
		if !which(m) {
			return false
		}
		h.dropPods(m)
		h.remove(m.object)
		return true
	})
}

func (h *history) scaleDown(a *app, which func(*maker) bool) {
	for _, m := range a.makers {
		if !m.idle && which(m) {
			m.idle, m.object = true, h.replicaSet(a.workload, m.spec.revision, 0)
			h.write(m.object)
			h.dropPods(m)
		}
	}
}

// clusterGoesOn lets the controllers try what they lack, and then the engine scan.
func (h *history) clusterGoesOn() {
	h.pass(1100 * time.Millisecond)
	for _, a := range h.apps {
		if a.compliant() {
			a.compliantUntil = h.now
		}
		if a.workload.Object != nil && a.kind == "CronJob" && len(a.makers) < 3 && (h.calm || h.chance(0.5)) {
			a.runs++
			job := h.jobOf(a.workload, a.runs, fmt.Sprint("v", a.spec.revision))
			a.makers = append(a.makers, &maker{object: job, spec: a.spec})
			h.write(job)
		}
		for _, m := range slices.Clone(a.makers) {
			if !m.idle && len(m.pods) == 0 && !h.fault(0.3) {
				h.tryPod(a, m)
			}
		}
	}
	h.pass(1100 * time.Millisecond)
	if !h.policyGone && !h.fault(0.4) {
		h.engine.scan(h)
	}
}

func (h *history) tryPod(a *app, m *maker) {
	h.serial++
	name := fmt.Sprintf("%s-%05d", m.name(), h.serial)
	if a.kind == "StatefulSet" {
		name = a.name + "-0"
	}
	switch {
	case m.spec.masked:
		h.refuse(m, "pods \"p\" is forbidden: ValidatingAdmissionPolicy '"+maskingPolicy+"' denied request: no")
	case m.spec.bad && h.refusing():
		h.refuse(m, h.engine.refuse(h, a, name))
	default:
		h.note("Pod %s is admitted", name)
		pod := h.revisionPod(name, m.object, m.spec.revision)
		m.pods = append(m.pods, modelPod{pod, m.spec})
		h.write(pod)
		if a.kind == "Deployment" {
			h.scaleDown(a, func(other *maker) bool { return other != m })
		}
		if a.kind == "CronJob" {
			// Earlier runs are over, and are cleared away.
			h.dropMakers(a, func(other *maker) bool { return other != m && len(other.pods) > 0 })
		}
	}
}

func (h *history) refusing() bool { return h.enforcing && !h.exempt && !h.policyGone }

// refuse has a controller report a refusal, unless its Event is lost.
func (h *history) refuse(m *maker, answer string) {
	if h.fault(0.3) {
		return
	}
	h.note("%s is refused (masked %t)", m.name(), m.spec.masked)
	if m.event.Object != nil && h.chance(0.5) {
		// Events expire, which also keeps the model's lists short.
		h.remove(m.event)
	}
	m.event = h.event("shop", "FailedCreate", "Error creating: "+answer, reference(m.object))
	h.write(m.event)
}

type expectation string

const (
	mustBeOver  expectation = "must be over"
	mustBeOpen  expectation = "must be open, and not stuck"
	mustBeStuck expectation = "must be stuck"
	// eitherWay is where the evidence cannot show the truth until it expires.
	eitherWay expectation = "may be either"
)

// expectation is what must be believed of a workload after a calm.
func (h *history) expectation(a *app) expectation {
	masked := slices.ContainsFunc(a.makers, func(m *maker) bool { return !m.idle && m.spec.masked })
	switch {
	case a.everBad && h.policyGoneUnheard:
		return eitherWay
	case !a.everBad || h.policyGone && h.engine.audits():
		return mustBeOver
	case masked || a.workload.Object == nil && !h.engine.audits() && h.policyGone:
		return eitherWay
	case a.workload.Object == nil || h.exempt || h.policyGone || a.compliant():
		return mustBeOver
	case a.stuck():
		return mustBeStuck
	case slices.ContainsFunc(a.pods(), func(p modelPod) bool { return p.spec.bad }):
		return mustBeOpen
	default:
		return eitherWay
	}
}

// writeNamespace keeps the team in an annotation, since a change of labels can be an exemption.
func (h *history) writeNamespace() {
	level := "restricted"
	if h.exempt && h.engine == (podSecurityModel{}) {
		level = "privileged"
	}
	namespace := h.namespace("shop", "pod-security.kubernetes.io/enforce", level)
	decode.Meta(namespace.Object).Annotations = map[string]string{"team": h.team}
	h.write(namespace)
}
