// Package peer lets a standby pass requests for the page's API to the leader.
//
// Each replica makes a TLS key when it starts, and the leader's address and
// certificate hash are part of its identity in the Lease. A standby talks only
// to that certificate. So a caller's token is not readable on the Pod network,
// and does not reach a Pod that has inherited a dead leader's IP address.
package peer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"
)

// Listen accepts TLS connections at address. It also returns the contact: what
// a standby needs to reach this replica. A listener on every interface is
// reached at the one that leads to apiServer, which in a Pod is the Pod's IP.
func Listen(address string, apiServer *url.URL) (listener net.Listener, contact string, err error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, "", err
	}
	// The hash is all that is checked, so the certificate needs no name and no dates.
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, "", err
	}
	listener, err = tls.Listen("tcp", address, &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
	})
	if err != nil {
		return nil, "", err
	}
	reachable := *listener.Addr().(*net.TCPAddr)
	if reachable.IP.IsUnspecified() {
		reachable.IP, err = ownIP(apiServer.Hostname())
		if err != nil {
			return nil, "", errors.Join(err, listener.Close())
		}
	}
	return listener, reachable.String() + "/" + hash(certificate), nil
}

// ownIP asks the kernel which address it would use to reach a host. Connecting a UDP socket sends nothing.
func ownIP(toward string) (net.IP, error) {
	conn, err := net.Dial("udp", net.JoinHostPort(toward, "443"))
	if err != nil {
		return nil, fmt.Errorf("cannot tell this replica's own IP address: %w", err)
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).IP, nil
}

func hash(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

// Forwarder passes requests to the leader. Its zero value is ready to use.
type Forwarder struct {
	mu sync.Mutex
	// transport trusts only the certificate with the hash pin.
	pin       string
	transport *http.Transport
}

// Forward answers r from the replica that has the contact. If it returns an error, it has written nothing.
func (f *Forwarder) Forward(w http.ResponseWriter, r *http.Request, contact string) error {
	address, pin, ok := strings.Cut(contact, "/")
	if !ok {
		return errors.New("the Lease does not say how to reach the leader, which may run without --ui-auth")
	}
	var failure error
	proxy := httputil.ReverseProxy{
		Transport: f.transportTo(pin),
		// Only the path, the query and the token go on. Nothing in a request chooses the destination.
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Scheme: "https", Host: address, Path: r.URL.Path, RawQuery: r.URL.RawQuery}
			p.Out.Host = address
			p.Out.Header = http.Header{"Authorization": r.Header.Values("Authorization")}
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
	}
	proxy.ServeHTTP(w, r)
	return failure
}

func (f *Forwarder) transportTo(pin string) *http.Transport {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.transport != nil && f.pin == pin {
		return f.transport
	}
	if f.transport != nil {
		f.transport.CloseIdleConnections()
	}
	f.pin = pin
	f.transport = &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		TLSHandshakeTimeout: 5 * time.Second, ResponseHeaderTimeout: time.Minute, IdleConnTimeout: time.Minute,
		TLSClientConfig: &tls.Config{
			MinVersion: tls.VersionTLS13,
			// No authority signed the certificate. VerifyConnection checks it instead.
			InsecureSkipVerify: true,
			VerifyConnection: func(state tls.ConnectionState) error {
				if hash(state.PeerCertificates[0].Raw) != pin {
					return errors.New("the certificate is not the one that the Lease names")
				}
				return nil
			},
		},
	}
	return f.transport
}
