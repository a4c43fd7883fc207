// Package proc runs the daemon and other programs for tests. Each child ends with
// its test, and its output is shown if the test fails.
package proc

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// shownOnFailure is how much of the end of each stream a failed test prints.
const shownOnFailure = 12 << 10

// Process is a running or finished child.
type Process struct {
	name           string
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

// Spawn starts cmd. It captures the streams that cmd does not already direct elsewhere.
func Spawn(tb T, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{name: filepath.Base(cmd.Path), cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	cmd.SysProcAttr = dieWithParent()
	cmd.WaitDelay = 5 * time.Second
	started := make(chan error)
	go func() {
		// The kernel kills the child when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Wait reports the exit code.
		}
		close(p.done)
	}()
	if err := <-started; err != nil {
		tb.Fatalf("start %s: %v", p.name, err)
	}
	tb.Cleanup(func() {
		p.Kill()
		if _, report, found := strings.Cut(p.Stderr(), "WARNING: DATA RACE"); found {
			tb.Errorf("%s has a data race:%.8000s", p.name, report)
		}
		if tb.Failed() {
			tb.Logf("%s (pid %d, %s)\n--- stdout\n%s\n--- stderr\n%s", p.name, p.PID(), cmd.ProcessState, tail(p.Stdout()), tail(p.Stderr()))
		}
	})
	return p
}

// Output runs a program to its end and returns its stdout. It fails the test if the program fails.
func Output(tb T, program string, args ...string) string {
	tb.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}

// PID is the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns all that the process has written to stdout so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns all that the process has written to stderr so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal, such as SIGHUP, SIGSTOP or SIGCONT, and does not wait.
func (p *Process) Signal(tb T, signal syscall.Signal) {
	tb.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		tb.Fatalf("send %v to %s: %v", signal, p.name, err)
	}
}

// Wait waits for the process to end, and returns how it did.
func (p *Process) Wait(tb T) *os.ProcessState {
	tb.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		tb.Fatalf("%s is still running after %v", p.name, Patience)
	}
	return p.cmd.ProcessState
}

// Stop sends SIGTERM, and fails the test unless the process then exits with 0.
func (p *Process) Stop(tb T) {
	tb.Helper()
	p.Signal(tb, syscall.SIGTERM)
	if state := p.Wait(tb); !state.Success() {
		tb.Fatalf("%s after SIGTERM: %s", p.name, state)
	}
}

// Kill sends SIGKILL and waits. It does nothing to a process that has ended.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.done
}

// Await is Eventually, but fails at once if the process ends.
func (p *Process) Await(tb T, check func() error) {
	tb.Helper()
	Eventually(tb, func() error {
		tb.Helper()
		err := check()
		if err != nil && p.Exited() {
			tb.Fatal(errors.Join(errors.New(p.name+" ended early: "+p.cmd.ProcessState.String()), err))
		}
		return err
	})
}

func tail(s string) string {
	if len(s) > shownOnFailure {
		return "…" + s[len(s)-shownOnFailure:]
	}
	return s
}

// buffer can be read while the child writes.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
