package install_test

import (
	"fmt"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

func TestOnlyGatekeepersLogsMayBeRead(t *testing.T) {
	t.Parallel()
	cluster := kube.Start(t)
	cluster.Namespace(t, name, nil)
	readable := func(want ...string) {
		t.Helper()
		proc.Eventually(t, func() error {
			var got []string
			for _, namespace := range []string{"default", name, "gatekeeper-system", "opa"} {
				review, err := cluster.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
					Spec: authorizationv1.SubjectAccessReviewSpec{
						User:               "system:serviceaccount:" + name + ":" + name,
						ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "get", Resource: "pods", Subresource: "log"},
					},
				}, metav1.CreateOptions{})
				must(t, err)
				if review.Status.Allowed {
					got = append(got, namespace)
				}
			}
			return expect(slices.Equal(got, want), fmt.Sprintf("logs may be read in %v, want %v", got, want))
		})
	}
	install := func(values string) {
		helm(t, "upgrade", "--install", name, chart(t), "--kubeconfig", cluster.Kubeconfig, "--namespace", name,
			"--values", proc.WriteFile(t, "values.yaml", values))
	}

	install("replicas: 1")
	readable()
	cluster.Namespace(t, "gatekeeper-system", nil)
	cluster.Namespace(t, "opa", nil)
	install("replicas: 1")
	readable("gatekeeper-system")
	install("rbac: {gatekeeperNamespace: opa}")
	readable("opa")
	install("rbac: {gatekeeperLog: false}")
	readable()
	cluster.Kubectl(t, "apply", "-f", tools.Root(t, "deploy", "kustomize", "gatekeeper-role.yaml"))
	readable("gatekeeper-system")
}
