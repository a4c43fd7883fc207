// Package tools finds and fetches the programs that the tests run. They live in
// the user's cache directory, keyed by version, so that every checkout shares them.
package tools

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// Name is a program.
type Name string

// The programs.
const (
	Alertmanager Name = "alertmanager"
	APIServer    Name = "kube-apiserver"
	Chromium     Name = "chromium"
	Controllers  Name = "kube-controller-manager"
	Etcd         Name = "etcd"
	Helm         Name = "helm"
	Kubectl      Name = "kubectl"
	Lint         Name = "golangci-lint"
	OTLPReceiver Name = "otlp-receiver"
	Promtool     Name = "promtool"
)

// ForTests lists what the whole suite needs.
func ForTests() []Name {
	return []Name{APIServer, Controllers, Kubectl, Etcd, Alertmanager, OTLPReceiver, Helm, Promtool, Chromium}
}

// KubeVersion is the Kubernetes release to test against. The two tested minor releases stand for a fixed patch.
func KubeVersion() string {
	version := strings.TrimPrefix(cmp.Or(os.Getenv("KUBE_VERSION"), "1.34"), "v")
	return cmp.Or(map[string]string{"1.30": "1.30.3", "1.34": "1.34.3"}[version], version)
}

// tool says where a program comes from. Fetch takes the first way that this machine has.
type tool struct {
	version string
	onPath  []string // any version will do, under these names
	conda   string   // a conda-forge package
	beside  Name     // a program of the same package, whose folder it shares
	envtest bool     // setup-envtest has it, and so has KUBEBUILDER_ASSETS
	install string   // for `go install`
	tags    string   // its build tags
	module  string   // for `go build` in test/tools/NAME, where `go install` refuses the module
}

func lookup(name Name) (tool, error) {
	switch name {
	case Alertmanager:
		// Later module zips lack the UI assets that the binary embeds.
		return tool{version: "0.31.1", install: "github.com/prometheus/alertmanager/cmd/alertmanager@v0.31.1"}, nil
	case APIServer:
		return tool{version: KubeVersion(), conda: "kubernetes-server", envtest: true}, nil
	case Controllers:
		// setup-envtest lacks it. The module builds 1.34.3, whatever the version.
		return tool{version: KubeVersion(), conda: "kubernetes-server", beside: APIServer, module: "k8s.io/kubernetes/cmd/kube-controller-manager"}, nil
	case Kubectl:
		return tool{version: KubeVersion(), conda: "kubernetes-client", envtest: true}, nil
	case Chromium:
		return tool{onPath: []string{"chromium", "chromium-browser", "google-chrome", "google-chrome-stable"}}, nil
	case Etcd:
		// Packaged builds are 3.4, whose watches fail with "Too large resource version".
		return tool{version: "3.6.17", module: "go.etcd.io/etcd/server/v3"}, nil
	case Helm:
		return tool{version: "4", onPath: []string{"helm"}, conda: "kubernetes-helm", install: "helm.sh/helm/v4/cmd/helm@v4.3.2"}, nil
	case Lint:
		return tool{version: "2.15.0", install: "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0"}, nil
	case OTLPReceiver:
		return tool{version: "0.165.0", module: "."}, nil
	case Promtool:
		// The tag leaves out the cloud SDKs, which are most of the build.
		return tool{version: "3.16.0", onPath: []string{"promtool"}, install: "github.com/prometheus/prometheus/cmd/promtool@v0.316.0", tags: "remove_all_sd"}, nil
	}
	return tool{}, fmt.Errorf("unknown tool %q", name)
}

// setting is the environment variable that names a program outright.
func (n Name) setting() string {
	return "TEST_" + strings.ToUpper(strings.ReplaceAll(string(n), "-", "_"))
}

// in is the path of the program in a tool's folder.
func (n Name) in(home string) string { return filepath.Join(home, "bin", string(n)) }

// home is the folder that holds bin/NAME.
func (t tool) home(name Name) (string, error) {
	dir := os.Getenv("TEST_TOOLS_DIR")
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("set TEST_TOOLS_DIR: %w", err)
		}
		dir = filepath.Join(cache, "violation-exporter")
	}
	return filepath.Abs(filepath.Join(dir, string(cmp.Or(t.beside, name))+"-"+t.version))
}

// missingError is a program that nobody named and that is not there, so it may be fetched.
type missingError struct {
	name Name
	tool tool
}

func (e missingError) Error() string {
	how := "run `make tools`"
	switch e.name {
	case APIServer, Controllers, Kubectl:
		how = "run `make tools KUBE_VERSION=" + e.tool.version + "`"
	case Chromium:
		how = "install Chromium (Debian: apt-get install chromium)"
	}
	return fmt.Sprintf("%s is missing: %s, or set %s to its path", e.name, how, e.name.setting())
}

// Find returns the path of a program, and fetches nothing.
func Find(name Name) (string, error) {
	t, err := lookup(name)
	if err != nil {
		return "", err
	}
	if path := os.Getenv(name.setting()); path != "" {
		return named(name.setting(), path)
	}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" && t.envtest {
		return named("KUBEBUILDER_ASSETS", filepath.Join(assets, string(name)))
	}
	home, err := t.home(name)
	if err != nil {
		return "", err
	}
	for _, candidate := range append([]string{name.in(home)}, t.onPath...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", missingError{name, t}
}

func named(setting, path string) (string, error) {
	path, err := exec.LookPath(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", setting, err)
	}
	return path, nil
}

// Path returns the path of a program, or fails the test and says how to get it.
// With go test -short it skips the test, whether the program is there or not.
func Path(tb proc.T, name Name) string {
	tb.Helper()
	if test, ok := tb.(testing.TB); ok && proc.Short() {
		test.Skipf("-short leaves out what needs %s", name)
	}
	path, err := Find(name)
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// Root returns the root of the checkout, joined with elem.
func Root(tb proc.T, elem ...string) string {
	tb.Helper()
	root, err := root()
	if err != nil {
		tb.Fatal(err)
	}
	return filepath.Join(append([]string{root}, elem...)...)
}

func root() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("no go.mod in or above %s", start)
}
