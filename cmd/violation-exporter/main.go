// Command violation-exporter tells each team which of its workloads breaks
// which Kubernetes policy, and tells it again when that is over.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	// A route's time intervals can name a zone, and a bare image has none.
	_ "time/tzdata"
)

// errLogged stands for an error that is in the log already.
var errLogged = errors.New("see the log")

// exitCode is a result that the command has printed, and that is not success.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	cmd, err := newRootCommand().ExecuteContextC(ctx)
	if err == nil {
		return
	}
	if code, isResult := errors.AsType[exitCode](err); isResult {
		os.Exit(int(code))
	}
	if !errors.Is(err, errLogged) {
		fmt.Fprintln(os.Stderr, "violation-exporter:", err)
	}
	if cmd.Name() == "preflight" {
		os.Exit(couldNotTell)
	}
	os.Exit(1)
}
