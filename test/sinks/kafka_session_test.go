package sinks_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// bearerService is the contract's Kafka with a token in place of a password.
func bearerService(t *testing.T) service {
	gate := kafkatest.Bearer{Now: time.Now, Check: func(token string, _ map[string]string) time.Time {
		if token != secret {
			return time.Time{}
		}
		return time.Now().Add(time.Hour)
	}}
	cluster := kafkatest.StartFake(t, gate.Option())
	cluster.ClientOptions = []kgo.Opt{kgo.SASL(oauth.Auth{Token: secret}.AsMechanism())}
	return kafkaService(t, cluster, "mechanism: OAUTHBEARER, token_file")
}

func TestKafkaTokenFile(t *testing.T) {
	t.Parallel()
	clock := newClock(time.Now())
	gate := kafkatest.Bearer{Now: clock.now, MaxSession: 10 * time.Minute, Check: func(token string, extensions map[string]string) time.Time {
		if token != secret || extensions["logicalCluster"] != "lkc-1" {
			return time.Time{}
		}
		return clock.now().Add(time.Hour)
	}}
	fake, file := kafkatest.StartFake(t, kfake.SeedTopics(3, "violations"), gate.Option()), proc.WriteFile(t, "token", "")
	r := openAt(t, clock.now, kafkaKeys(&fake.Cluster,
		fmt.Sprintf("topic: violations, sasl: {mechanism: oauthbearer, token_file: %q, extensions: {logicalCluster: lkc-1}}", file)))
	for wrong, words := range map[string]string{"mistaken": "invalid_token", "Bearer mistaken": "without Bearer", "mistaken\x01a=b": "no bearer token has"} {
		rewrite(t, file, wrong)
		err := r.send(t, firing("checkout"))[0]
		wantClass(t, err, sinks.NeedsPerson, words)
		if strings.Contains(err.Error(), "mistaken") {
			t.Errorf("the error quotes the token: %v", err)
		}
	}

	// The token stays the same, so only the broker's word tells when a session ends.
	rewrite(t, file, secret+"\n")
	for range 8 {
		r.deliver(t, many(10)...)
		clock.advance(3 * time.Minute)
	}
}

func TestKafkaRenewsAGrantedTokenBeforeItExpires(t *testing.T) {
	t.Parallel()
	clock := newClock(time.Now())
	var expiries sync.Map
	endpoint := newFront(t, "", nil)
	endpoint.fail(func(w http.ResponseWriter, r *http.Request) {
		if id, password, _ := r.BasicAuth(); id != "exporter" || password != secret || r.PostFormValue("scope") != "kafka" {
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
			return
		}
		token := fmt.Sprint("granted-", len(endpoint.seen()))
		expiries.Store(token, clock.now().Add(5*time.Minute))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 300}`, token)
	})
	gate := kafkatest.Bearer{Now: clock.now, Check: func(token string, _ map[string]string) time.Time {
		stored, _ := expiries.Load(token)
		expiry, _ := stored.(time.Time)
		return expiry
	}}
	fake := kafkatest.StartFake(t, kfake.SeedTopics(3, "violations"), gate.Option())
	keys := func(clientSecret string) string {
		return kafkaKeys(&fake.Cluster, fmt.Sprintf(
			"topic: violations, sasl: {mechanism: OAUTHBEARER, oauth2: {client_id: exporter, client_secret: %s, token_url: %q, scopes: [kafka]}}",
			clientSecret, endpoint.URL))
	}
	r := openAt(t, clock.now, keys(secret))
	for range 15 {
		r.deliver(t, many(10)...)
		clock.advance(time.Minute)
	}
	if got := len(endpoint.seen()); got != 3 {
		t.Errorf("%d tokens of five minutes were fetched in fifteen, want 3", got)
	}
	wantClass(t, openAt(t, clock.now, keys("mistaken")).send(t, firing("checkout"))[0], sinks.NeedsPerson, "token endpoint", "401")
}

// The credentials are in the environment, so the SDK asks no server for any.
func TestKafkaMSK(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "AKIDFIRST", "AWS_SECRET_ACCESS_KEY": secret,
		"AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_DEFAULT_PROFILE": "",
		"AWS_CONFIG_FILE": proc.WriteFile(t, "config", ""), "AWS_SHARED_CREDENTIALS_FILE": proc.WriteFile(t, "credentials", ""),
	} {
		t.Setenv(name, value)
	}
	clock, server := newClock(time.Now()), newIdentity(t)
	var signer atomic.Value
	gate := kafkatest.Bearer{
		Now: clock.now, TLS: server.serving(), Welcome: `{"version":"2020_10_22","request-id":"1"}`,
		// MSK's token is a presigned URL in base64.
		Check: func(token string, _ map[string]string) time.Time {
			decoded, _ := base64.RawURLEncoding.DecodeString(token)
			u, err := url.Parse(string(decoded))
			if err != nil || u.Query().Get("Action") != "kafka-cluster:Connect" || u.Query().Get("X-Amz-Signature") == "" {
				return time.Time{}
			}
			key, scope, _ := strings.Cut(u.Query().Get("X-Amz-Credential"), "/")
			if !strings.HasSuffix(scope, "/eu-west-1/kafka-cluster/aws4_request") {
				return time.Time{}
			}
			signer.Store(key)
			return clock.now().Add(15 * time.Minute)
		},
	}
	fake := kafkatest.StartFake(t, kfake.SeedTopics(1, "violations"), gate.Option())
	const keys = "topic: violations, sasl: {mechanism: AWS_MSK_IAM, region: eu-west-1}"
	// TLS is implied, so without the CA the certificate is refused.
	wantClass(t, openKafka(t, &fake.Cluster, keys).send(t, firing("checkout"))[0], sinks.NeedsPerson, "certificate")

	r := openAt(t, clock.now, kafkaKeys(&fake.Cluster, fmt.Sprintf("%s, tls_config: {ca: %q}", keys, server.cert)))
	r.deliver(t, firing("first"))
	t.Setenv("AWS_ACCESS_KEY_ID", "AKIDSECOND")
	clock.advance(5 * time.Minute)
	r.deliver(t, firing("second"))
	if got := signer.Load(); got != "AKIDSECOND" {
		t.Errorf("after five minutes the token is signed by %v, want the new key", got)
	}
}

func TestKafkaAsEventHubsAnswers(t *testing.T) {
	t.Parallel()
	fake := kafkatest.StartFake(t, kfake.SeedTopics(1, "violations"))
	fake.RefuseSnappy()
	wantClass(t, openKafka(t, &fake.Cluster, "topic: violations, compression: snappy").send(t, firing("chosen"))[0], sinks.NeedsPerson)

	r := openKafka(t, &fake.Cluster, "topic: violations")
	wantClass(t, r.send(t, firing("checkout"))[0], sinks.Retry)
	r.deliver(t, firing("checkout"))
	fake.Server.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.PolicyViolation})
	wantClass(t, r.send(t, firing("throttled"))[0], sinks.Retry)
	r.deliver(t, firing("throttled"))
	if got := len(fake.Records(t, "violations")); got != 2 {
		t.Errorf("%d records, want 2", got)
	}
}

// An orderly close would leave the kernel sending a write that the sink has given up.
func TestKafkaResetsAConnectionThatTimedOut(t *testing.T) {
	t.Parallel()
	listener := proc.Listen(t, proc.FreeAddress(t))
	defer listener.Close()
	ctx, giveUp := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			defer conn.Close()
			_, err = conn.Read(make([]byte, 1))
		}
		giveUp()
		if err == nil {
			_, err = io.Copy(io.Discard, conn)
		}
		ended <- err
	}()
	r := open(t, "kafka: {brokers: [%q], topic: violations}", listener.Addr())
	wantClass(t, r.Send(ctx, "violations", many(1))[0].Err, sinks.Retry)
	if err := <-ended; !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the broker's read ended with %v, want a reset", err)
	}
}
