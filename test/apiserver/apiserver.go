// Package apiserver lends a real API server to the tests of internal packages
// outside test, which may not import test/internal. It is not for other programs.
package apiserver

import (
	"testing"

	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
)

// Start runs an API server until the test ends, and returns an administrator's config.
func Start(tb testing.TB) *rest.Config {
	tb.Helper()
	return kube.Start(tb).Config
}
