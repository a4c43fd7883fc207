package install_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
)

func TestWithoutALoginThePageStaysOnLoopback(t *testing.T) {
	objects := render(t, "networkPolicy: {enabled: true}")
	for _, object := range objects {
		if strings.HasSuffix(object.GetName(), "-ui") {
			t.Errorf("there is a %s for the page", object.GetKind())
		}
	}
	container := find[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Spec.Containers[0]
	if slices.ContainsFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, "--ui-") }) {
		t.Errorf("the arguments are %q", container.Args)
	}
	if rules := find[networkingv1.NetworkPolicy](t, objects, "NetworkPolicy").Spec.Ingress; len(rules) != 1 {
		t.Errorf("the NetworkPolicy lets in %v, want the metrics port alone", rules)
	}
}

// checkPageAnswers proves that the chart's roles are enough to review a caller's token and rights.
func checkPageAnswers(t *testing.T, d *daemon.Daemon, token string) {
	t.Helper()
	for header, want := range map[string]int{token: http.StatusOK, "": http.StatusUnauthorized} {
		if code, body := d.API(t, header, "violations"); code != want {
			t.Errorf("the page answers %d, want %d: %s", code, want, body)
		}
	}
}
