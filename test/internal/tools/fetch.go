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
	home, err := missing.tool.home(name)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return "", err
	}
	// The program gets its real name only once it is whole, so an interrupted fetch is never found.
	scratch, err := os.MkdirTemp(filepath.Dir(home), ".fetching-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	staged := filepath.Join(scratch, "home")
	if err := fetchInto(staged, missing, log); err != nil {
		return "", err
	}
	// Another checkout may have fetched it meanwhile, and be running it.
	if path, err := Find(name); err == nil {
		return path, nil
	}
	if err := moveInto(home, staged, name); err != nil {
		return "", err
	}
	return Find(name)
}

// moveInto makes staged the folder home. If that exists, it only gains the
// program, since another may be in use there.
func moveInto(home, staged string, name Name) error {
	if _, err := os.Stat(home); errors.Is(err, os.ErrNotExist) {
		return os.Rename(staged, home)
	}
	if err := os.MkdirAll(filepath.Join(home, "bin"), 0o755); err != nil {
		return err
	}
	return os.Rename(name.in(staged), name.in(home))
}

// fetchInto takes the first way to a program that this machine has.
func fetchInto(home string, missing missingError, log io.Writer) error {
	name, t := missing.name, missing.tool
	target := name.in(home)
	_, noMamba := exec.LookPath("micromamba")

	var cmd *exec.Cmd
	switch {
	case t.conda != "" && noMamba == nil:
		cmd = exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", home,
			"--override-channels", "--channel", "conda-forge", t.conda+"="+t.version)
	case t.envtest:
		fmt.Fprintf(log, "fetching %s with setup-envtest\n", name)
		if err := linkEnvtest(t.version, target, log); err != nil {
			return fmt.Errorf("fetch %s (or set KUBEBUILDER_ASSETS, or install micromamba): %w", name, err)
		}
		return nil
	case t.install != "":
		cmd = exec.Command("go", "install", "-tags="+t.tags, t.install)
		cmd.Env = append(os.Environ(), "GOBIN="+filepath.Dir(target))
	case t.module != "":
		root, err := root()
		if err != nil {
			return err
		}
		cmd = exec.Command("go", "build", "-C", filepath.Join(root, "test", "tools", string(name)), "-o", target, t.module)
	default:
		return missing
	}
	fmt.Fprintf(log, "fetching %s\n", name)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("fetch %s (or set %s to its path): %s: %w", name, name.setting(), cmd, err)
	}
	return nil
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
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return os.Symlink(filepath.Join(strings.TrimSpace(string(assets)), filepath.Base(target)), target)
}
