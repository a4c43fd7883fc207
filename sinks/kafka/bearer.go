package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/violation-exporter/violation-exporter/sinks"
)

// bearer is SASL OAUTHBEARER (RFC 7628), which kafka-go lacks.
type bearer struct {
	tokens     tokenSource
	extensions map[string]string
}

// tokenForm is RFC 6750's. Anything else could forge the message's separators.
var tokenForm = regexp.MustCompile(`^[A-Za-z0-9._~+/-]+=*$`)

func (bearer) Name() string { return saslBearer }

// Start asks for the token each time, since the library also dials by itself,
// long after the last Send.
func (b bearer) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	token, err := b.tokens.token(ctx)
	if err != nil {
		return nil, nil, err
	}
	if !tokenForm.MatchString(token) {
		return nil, nil, &sinks.Error{Class: sinks.NeedsPerson, Err: errors.New("sasl: the token holds a character that no bearer token has; give it alone, without Bearer or JSON")}
	}
	const separator = "\x01"
	parts := []string{"n,,", "auth=Bearer " + token}
	for _, name := range slices.Sorted(maps.Keys(b.extensions)) {
		parts = append(parts, name+"="+b.extensions[name])
	}
	return b, []byte(strings.Join(parts, separator) + separator + separator), nil
}

// Next reads the broker's verdict. A refusal is JSON with a status. Success is
// empty, or on MSK is JSON without one.
func (bearer) Next(_ context.Context, challenge []byte) (done bool, response []byte, err error) {
	var verdict struct {
		Status string `json:"status"`
	}
	if json.Unmarshal(challenge, &verdict) == nil && verdict.Status != "" {
		return false, nil, fmt.Errorf("the broker refused the token with %.40q: %w", verdict.Status, kafkago.SASLAuthenticationFailed)
	}
	return true, nil, nil
}
