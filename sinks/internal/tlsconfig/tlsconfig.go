// Package tlsconfig holds the TLS settings of the sinks.
package tlsconfig

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	promconfig "github.com/prometheus/common/config"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
)

// Config is a tls_config, with Prometheus's keys.
type Config struct {
	CA                 string       `mapstructure:"ca" doc:"The PEM certificates to trust in place of the system's."`
	CAFile             string       `mapstructure:"ca_file" doc:"A file that holds ca."`
	Cert               string       `mapstructure:"cert" doc:"The PEM client certificate, for mutual TLS."`
	CertFile           string       `mapstructure:"cert_file" doc:"A file that holds cert."`
	Key                sinks.Secret `mapstructure:"key" doc:"The PEM key of the client certificate."`
	KeyFile            string       `mapstructure:"key_file" doc:"A file that holds key."`
	ServerName         string       `mapstructure:"server_name" doc:"The name to expect in the server's certificate, if not the host's."`
	InsecureSkipVerify bool         `mapstructure:"insecure_skip_verify" doc:"Accept any server certificate."`
	MinVersion         string       `mapstructure:"min_version" enum:"TLS12,TLS13" doc:"The oldest protocol version to accept; TLS12 by default."`
}

// Validate returns the problems of the settings.
func (c Config) Validate() []sinks.Problem {
	var p check.Problems
	p.Secret("ca", sinks.Secret(c.CA), c.CAFile)
	if p.Secret("cert", sinks.Secret(c.Cert), c.CertFile) != p.Secret("key", c.Key, c.KeyFile) {
		p.Add("", "a client certificate needs both cert (or cert_file) and key (or key_file)")
	}
	if c.MinVersion != "" && c.MinVersion != "TLS12" && c.MinVersion != "TLS13" {
		p.Add("min_version", "min_version must be TLS12 or TLS13, not %q", c.MinVersion)
	}
	if len(p) == 0 && c.CAFile == "" && c.CertFile == "" && c.KeyFile == "" {
		if _, err := c.Build(); err != nil {
			p.Add("", "%v", err)
		}
	}
	return p
}

// Read returns the settings with each file's present content inline. Comparing
// two results tells whether a certificate was rotated.
func (c Config) Read() (Config, error) {
	ca, errCA := sinks.Secret(c.CA).Or(c.CAFile)
	cert, errCert := sinks.Secret(c.Cert).Or(c.CertFile)
	key, errKey := c.Key.Or(c.KeyFile)
	c.CA, c.Cert, c.Key = ca, cert, sinks.Secret(key)
	c.CAFile, c.CertFile, c.KeyFile = "", "", ""
	return c, errors.Join(errCA, errCert, errKey)
}

// Prometheus returns settings that name no file in Prometheus's form.
func (c Config) Prometheus() promconfig.TLSConfig {
	return promconfig.TLSConfig{
		CA: c.CA, Cert: c.Cert, Key: promconfig.Secret(c.Key),
		ServerName:         c.ServerName,
		InsecureSkipVerify: c.InsecureSkipVerify,
		MinVersion:         promconfig.TLSVersions[c.MinVersion],
	}
}

// Build returns the client configuration for settings that name no file.
func (c Config) Build() (*tls.Config, error) {
	settings := c.Prometheus()
	built, err := promconfig.NewTLSConfig(&settings)
	if err != nil {
		return nil, &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("tls_config: %w", err)}
	}
	return built, nil
}

// Refused reports whether err says that one side did not accept the other's
// certificate, or that the server does not speak TLS. Waiting mends neither.
func Refused(err error) bool {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return true
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return true
	}
	// crypto/tls reports the peer's alert as an OpError of this name.
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}
