package pipeline_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// auditServices lists a Service named web of each API group.
func (w *world) auditServices(groups ...string) {
	var listed []string
	for _, group := range groups {
		listed = append(listed, fmt.Sprintf(`{"group": %q, "kind": "Service", "namespace": "shop", "name": "web", "message": "no owner"}`, group))
	}
	w.put(w.custom("Limits", *decode.Meta(w.objects[constraintKey].Object), fmt.Sprintf(
		`{"spec": {"enforcementAction": "warn"}, "status": {"auditTimestamp": %q, "totalViolations": %d, "violations": [%s]}}`,
		w.now.Format(time.RFC3339), len(listed), strings.Join(listed, ","))))
}

func TestObjectsOfTwoGroupsPartAndTheFirstKeepsItsFingerprint(t *testing.T) {
	const knative = "serving.knative.dev"
	released := violation.Identity{
		Namespace: "shop", Workload: violation.Ref{Kind: "Service", Name: "web"}, Engine: "gatekeeper", PolicyKind: "Limits", Policy: "memory",
	}
	for _, groups := range [][]string{{"", knative}, {knative, ""}} {
		withAndWithoutRestart(t, oneReceiver, func(w *world, restart func()) {
			w.put(w.audit("warn", 0))
			w.auditServices(groups[0])
			w.expect(time.Minute, "new Service/web warn")
			equal(w.tb, "the first one's group", w.last().Workload.Group, groups[0])
			equal(w.tb, "its fingerprint", w.last().Fingerprint, released.Fingerprint(""))

			restart()
			w.auditServices(groups...)
			w.expect(time.Minute, "new Service/web warn")
			equal(w.tb, "the second one's group", w.last().Workload.Group, groups[1])
			equal(w.tb, "whether it has that fingerprint too", w.last().Fingerprint == released.Fingerprint(""), false)

			restart()
			w.expect(time.Hour)
		})
	}
}
