// Package browser drives the installed Chromium for the tests of the page. It
// lies outside test/internal only because the page's own package uses it too,
// and is not meant for other programs.
package browser

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/go-rod/rod"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// Browser is a headless Chromium with an empty profile.
type Browser struct {
	rod *rod.Browser
}

var devTools = regexp.MustCompile(`DevTools listening on (ws://\S+)\n`)

// Start runs the installed Chromium until the test ends. A missing one fails the test.
func Start(t *testing.T) *Browser {
	t.Helper()
	program := tools.Path(t, tools.Chromium)
	home, err := os.MkdirTemp("", "chromium-")
	if err != nil {
		t.Fatal(err)
	}
	// Chromium's children write to the profile for a moment after it has ended.
	t.Cleanup(func() { proc.Eventually(t, func() error { return os.RemoveAll(home) }) })
	args := []string{
		"--headless", "--remote-debugging-port=0", "--user-data-dir=" + filepath.Join(home, "profile"), "--no-startup-window",
		"--no-first-run", "--hide-scrollbars", "--disable-gpu", "--disable-extensions", "--password-store=basic", "--use-mock-keychain",
		// Nothing may leave this machine.
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // It does not start as root otherwise.
	}
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+home, "XDG_CONFIG_HOME="+home)
	process := proc.Spawn(t, cmd)
	var address []string
	process.Await(t, func() error {
		address = devTools.FindStringSubmatch(process.Stderr())
		if address == nil {
			return errors.New("Chromium has not opened its DevTools port")
		}
		return nil
	})
	b := rod.New().ControlURL(address[1]).NoDefaultDevice()
	if err := b.Connect(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = b.Timeout(proc.Patience).Close() // It may hang up before it answers.
		process.Wait(t)
	})
	return &Browser{b}
}
