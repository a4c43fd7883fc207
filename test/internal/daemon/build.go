package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

var built struct {
	sync.Once
	path string
	err  error
}

// Binary returns the path of the exporter as built from this checkout, with the race detector
// if the caller has it. The packages of a test run share one build, in .cache.
func Binary(tb proc.T) string {
	tb.Helper()
	root := tools.Root(tb)
	built.Do(func() { built.path, built.err = build(root) })
	if built.err != nil {
		tb.Fatal(built.err)
	}
	return built.path
}

func build(root string) (string, error) {
	dir, args := filepath.Join(root, ".cache", "plain"), []string{"build", "-C", root, "-buildvcs=false"}
	if race {
		dir, args = filepath.Join(root, ".cache", "race"), append(args, "-race")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(filepath.Join(dir, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}

	// go build leaves an output that is up to date alone, but does not replace one
	// atomically, so other test processes run a link to it.
	output, link, path := filepath.Join(dir, "output"), filepath.Join(dir, "link"), filepath.Join(dir, "violation-exporter")
	cmd := exec.Command("go", append(args, "-o", output, "./cmd/violation-exporter")...)
	if log, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, log)
	}
	_ = os.Remove(link) // Rename leaves it when both names are one file.
	if err := os.Link(output, link); err != nil {
		return "", err
	}
	return path, os.Rename(link, path)
}
