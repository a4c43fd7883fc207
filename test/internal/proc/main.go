package proc

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// T is the part of testing.TB that the harness needs. Main gives one to code that is no test.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	TempDir() string
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatal(args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
}

// Main runs body as if it were a test, then its cleanups, and returns an exit code.
// It is for a benchmark's main, or a TestMain whose tests share a server:
//
//	os.Exit(proc.Main(func(tb proc.T) int { cluster = kube.Start(tb); return m.Run() }))
//
// An interrupt also runs the cleanups. With go test -short, nothing runs.
func Main(body func(T) int) int {
	if Short() {
		return 0
	}
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s := &scope{ctx: ctx}
	result := make(chan int, 1)
	go func() {
		code := 1
		defer func() { result <- code }()
		code = body(s)
	}()
	code := 1
	select {
	case code = <-result:
	case <-ctx.Done():
	}
	cancel()
	for cleanup := s.pop(); cleanup != nil; cleanup = s.pop() {
		var wg sync.WaitGroup
		wg.Go(cleanup) // Fatal ends its goroutine, and the other cleanups must still run.
		wg.Wait()
	}
	if code == 0 && s.Failed() {
		return 1
	}
	return code
}

// Short reports whether this is a run of go test -short, which starts no server and no browser.
func Short() bool {
	if !testing.Testing() {
		return false
	}
	if !flag.Parsed() {
		flag.Parse()
	}
	return testing.Short()
}

type scope struct {
	ctx      context.Context
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

func (s *scope) pop() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cleanups) == 0 {
		return nil
	}
	last := s.cleanups[len(s.cleanups)-1]
	s.cleanups = s.cleanups[:len(s.cleanups)-1]
	return last
}

func (s *scope) Helper()                  {}
func (s *scope) Context() context.Context { return s.ctx }
func (s *scope) Failed() bool             { return s.failed.Load() }
func (s *scope) Fatal(args ...any)        { s.Fatalf("%s", fmt.Sprint(args...)) }

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "violation-exporter-")
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *scope) Errorf(format string, args ...any) {
	s.failed.Store(true)
	s.Logf(format, args...)
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

// WriteFile saves text under a name in a new temporary folder, and returns its path.
func WriteFile(tb T, name, text string) string {
	tb.Helper()
	path := tb.TempDir() + string(os.PathSeparator) + name
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}
