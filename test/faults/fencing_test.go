package faults

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// The store is internal to exporter, as the API server's harness is to test, so
// the store's own tests are run from here.
func TestTheStoreAgainstTheAPIServer(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), "go", "test", "-C", tools.Root(t), "-tags=apiserver", "-count=1", "-run=^TestAPI", "-v", "./exporter/internal/state")
	cmd.Env = append(os.Environ(), "VIOLATION_EXPORTER_TEST_KUBECONFIG="+shared.Kubeconfig)
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: TestAPI") {
		t.Errorf("%v\n%s", err, output)
	}
}
