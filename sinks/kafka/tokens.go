package kafka

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
)

// tokenSource gives bearer tokens, and a new one before the last expires. It is
// safe for concurrent use.
type tokenSource interface {
	token(ctx context.Context) (string, error)
	// forget drops a token that a broker may have refused.
	forget()
	close()
}

// tokens returns nil for a mechanism that uses none.
func (s *saslConfig) tokens(now func() time.Time) tokenSource {
	switch {
	case s.name() == saslMSK:
		return &mskTokens{region: s.Region, now: now}
	case s.name() != saslBearer:
		return nil
	case s.OAuth2 != nil:
		return grantedTokens{httpclient.NewTokens(s.OAuth2.Client, s.OAuth2.transport(), now)}
	default:
		return tokenFile(s.TokenFile)
	}
}

// tokenFile is a file that something else keeps fresh.
type tokenFile string

func (f tokenFile) token(context.Context) (string, error) { return sinks.Secret("").Or(string(f)) }

func (tokenFile) forget() {}

func (tokenFile) close() {}

// grantedTokens come from an OAuth2 token endpoint.
type grantedTokens struct{ endpoint *httpclient.Tokens }

func (g grantedTokens) token(ctx context.Context) (string, error) {
	token, err := g.endpoint.Get(ctx)
	if err != nil {
		return "", err
	}
	return token.AccessToken, nil
}

func (g grantedTokens) forget() { g.endpoint.Forget() }

func (g grantedTokens) close() { g.endpoint.Close() }

// mskTokenReuse is well below a token's 15 minutes, since it dies with the
// credentials that signed it, and those may have only five left.
const mskTokenReuse = 4 * time.Minute

// mskTokens are signed with the AWS credentials of the Pod.
type mskTokens struct {
	region  string
	now     func() time.Time
	current atomic.Pointer[signedToken]
}

type signedToken struct {
	value   string
	renewAt time.Time
}

func (m *mskTokens) token(ctx context.Context) (string, error) {
	if held := m.current.Load(); held != nil && m.now().Before(held.renewAt) {
		return held.value, nil
	}
	value, _, err := signer.GenerateAuthToken(ctx, m.region)
	if err != nil {
		return "", &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("sasl: no AWS credentials for MSK; give the ServiceAccount an IAM role: %w", err)}
	}
	m.current.Store(&signedToken{value: value, renewAt: m.now().Add(mskTokenReuse)})
	return value, nil
}

func (m *mskTokens) forget() { m.current.Store(nil) }

func (*mskTokens) close() {}
