package proc

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"
)

// Patience is how long a test waits for something that must happen. It is generous, for busy machines.
const Patience = 2 * time.Minute

// Eventually polls check until it returns nil, and fails with its last error after Patience.
func Eventually(tb T, check func() error) {
	tb.Helper()
	Within(tb, Patience, check)
}

// Within is Eventually with a limit of its own.
func Within(tb T, limit time.Duration, check func() error) {
	tb.Helper()
	deadline := time.Now().Add(limit)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("after %v: %v", limit, err)
		}
		time.Sleep(pause)
	}
}

// FreeAddress returns a loopback host:port that stays this test's until it ends, even while
// nothing listens there. The port is below the kernel's range for outgoing connections, and
// other test processes pass it by because this one holds the UDP port of the same number.
func FreeAddress(tb T) string {
	tb.Helper()
	var err error
	for range 200 {
		address := fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(12000))
		var claim, probe io.Closer
		claim, err = net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { claim.Close() })
		probe, err = net.Listen("tcp", address)
		if err == nil {
			probe.Close()
			return address
		}
	}
	tb.Fatalf("no free port: %v", err)
	return ""
}

// Listen listens on an address from FreeAddress. It tries for a while, because a child that
// another test has just forked holds this process's closed listeners until it execs.
func Listen(tb T, address string) (listener net.Listener) {
	tb.Helper()
	Eventually(tb, func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	})
	return listener
}

// Get returns the body of a 200 reply, and an error for any other.
func Get(url string) ([]byte, error) {
	client := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %.500s", url, reply.Status, body)
	}
	return body, err
}
