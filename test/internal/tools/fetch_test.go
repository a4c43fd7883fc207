package tools

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

// installer puts a micromamba on the PATH that writes one program into its prefix, and then exits with code.
func installer(t *testing.T, name Name, code string) {
	t.Helper()
	dir := t.TempDir()
	path := `"$5/bin/` + string(name) + `"`
	script := "#!/bin/sh\nmkdir -p \"$5/bin\" && touch " + path + " && chmod +x " + path + "\nexit " + code + "\n"
	if err := os.WriteFile(filepath.Join(dir, "micromamba"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

func TestAFetchThatFailsLeavesNothingAndNoneTakesAnotherProgram(t *testing.T) {
	t.Setenv("TEST_TOOLS_DIR", t.TempDir())
	for _, setting := range []string{"KUBEBUILDER_ASSETS", APIServer.setting(), Controllers.setting()} {
		t.Setenv(setting, "")
	}
	// These two share a folder.
	for _, name := range []Name{APIServer, Controllers} {
		installer(t, name, "1")
		if _, err := Fetch(name, io.Discard); err == nil {
			t.Fatalf("%s: the failure is not reported", name)
		}
		if path, err := Find(name); err == nil {
			t.Fatalf("half of a fetch is found at %s", path)
		}
		installer(t, name, "0")
		if _, err := Fetch(name, io.Discard); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Find(APIServer); err != nil {
		t.Error(err)
	}
}
