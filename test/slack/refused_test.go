//go:build unix

package slack_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/violation-exporter/violation-exporter/sinks"
)

// refusingAddress is a port that the test holds and does not listen on. A port
// that was only closed could pass to another program.
func refusingAddress(t *testing.T) string {
	t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Close(socket) })
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		t.Fatal(err)
	}
	bound, err := syscall.Getsockname(socket)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port)
}

func TestRefusedConnectionNamesOnlyTheHost(t *testing.T) {
	bothWays(t, func(t *testing.T, via option) {
		address := refusingAddress(t)
		r := newRig(t, via, at("http://"+address))
		r.fails(r.send(checkout())[0], sinks.Retry, address)
	})
}
