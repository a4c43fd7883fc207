package tools

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const setupEnvtest = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"

// Fetch returns the path of a program, and first fetches it if it is missing.
func Fetch(name Name, log io.Writer) (string, error) {
	path, err := Find(name)
	var missing missingError
	if !errors.As(err, &missing) {
		return path, err
	}
	t := missing.tool
	home, err := t.home(name)
	if err != nil {
		return "", err
	}
	target := filepath.Join(home, "bin", string(name))
	_, noMamba := exec.LookPath("micromamba")

	var cmd *exec.Cmd
	switch {
	case t.conda != "" && noMamba == nil:
		cmd = exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", home,
			"--override-channels", "--channel", "conda-forge", t.conda+"="+t.version)
	case t.envtest:
		fmt.Fprintf(log, "fetching %s with setup-envtest\n", name)
		if err := linkEnvtest(t.version, target, log); err != nil {
			return "", fmt.Errorf("fetch %s (or set KUBEBUILDER_ASSETS, or install micromamba): %w", name, err)
		}
		return Find(name)
	case t.install != "":
		cmd = exec.Command("go", "install", "-tags="+t.tags, t.install)
		cmd.Env = append(os.Environ(), "GOBIN="+filepath.Dir(target))
	case t.module != "":
		root, err := root()
		if err != nil {
			return "", err
		}
		cmd = exec.Command("go", "build", "-C", filepath.Join(root, "test", "tools", string(name)), "-o", target, t.module)
	default:
		return "", missing
	}
	fmt.Fprintf(log, "fetching %s into %s\n", name, home)
	// An interrupted fetch leaves a folder that micromamba refuses.
	if err := os.RemoveAll(home); err != nil {
		return "", err
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("fetch %s (or set %s to its path): %s: %w", name, name.setting(), cmd, err)
	}
	return Find(name)
}

// linkEnvtest takes the newest patch of version's minor release, since envtest does not build every patch.
func linkEnvtest(version, target string, log io.Writer) error {
	parts := strings.Split(version, ".")
	if len(parts) < 2 {
		return fmt.Errorf("KUBE_VERSION=%s is not a version such as 1.34.3", version)
	}
	cmd := exec.Command("go", "run", setupEnvtest, "use", "--print", "path", parts[0]+"."+parts[1]+".x")
	cmd.Stderr = log
	assets, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return os.Symlink(filepath.Join(strings.TrimSpace(string(assets)), filepath.Base(target)), target)
}
