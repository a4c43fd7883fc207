// Package otlp sends each notification as an OpenTelemetry log record, over
// HTTP. It writes protobuf, since some backends take no JSON.
package otlp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/logs/v1"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/bisect"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
)

const (
	logsPath = "/v1/logs"
	protobuf = "application/x-protobuf"
)

// Config is the settings of an OTLP receiver.
type Config struct {
	URL                sinks.Secret      `mapstructure:"url" doc:"The OTLP/HTTP endpoint, such as http://collector:4318; /v1/logs is added if it is missing."`
	URLFile            string            `mapstructure:"url_file" doc:"A file that holds url."`
	ResourceAttributes map[string]string `mapstructure:"resource_attributes" doc:"Attributes of every record's resource, which may replace service.name."`
	MaxBatch           int               `mapstructure:"max_batch" doc:"The most records in one request; 100 by default."`
	Timeout            time.Duration     `mapstructure:"timeout" doc:"How long one batch may take; 30s by default."`
	HTTP               httpclient.Config `mapstructure:",squash"`
}

// Validate implements sinks.Settings.
func (c *Config) Validate() []sinks.Problem {
	var p check.Problems
	httpclient.RequireURL(&p, "url", c.URL, c.URLFile)
	if _, unnamed := c.ResourceAttributes[""]; unnamed {
		p.Add("resource_attributes", "an attribute needs a name")
	}
	check.NotNegative(&p, "max_batch", c.MaxBatch)
	check.NotNegative(&p, "timeout", c.Timeout)
	return append(p, c.HTTP.Validate()...)
}

// Traits implements sinks.Settings.
func (c *Config) Traits() sinks.Traits {
	return sinks.Traits{MaxBatch: cmp.Or(c.MaxBatch, 100), Timeout: cmp.Or(c.Timeout, 30*time.Second)}
}

// Open implements sinks.Settings.
func (c *Config) Open(env sinks.Env) (sinks.Sink, error) {
	return &sink{config: *c, now: env.Now, client: httpclient.New(c.HTTP, env)}, nil
}

type sink struct {
	config Config
	now    func() time.Time
	client *httpclient.Client
}

func (s *sink) Send(ctx context.Context, _ string, batch []sinks.Message) []sinks.Result {
	address, err := s.endpoint()
	if err != nil {
		return sinks.All(len(batch), err)
	}
	now := s.now()
	return bisect.Send(batch, func(part []sinks.Message) error {
		body, err := encode(part, s.config.ResourceAttributes, now)
		if err != nil {
			return &sinks.Error{Class: sinks.BadMessage, Err: err}
		}
		return s.export(ctx, address, body)
	})
}

func (s *sink) endpoint() (string, error) {
	base, err := s.config.URL.Or(s.config.URLFile)
	if err != nil {
		return "", err
	}
	u, err := httpclient.ParseURL(base)
	if err != nil {
		return "", &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("url: %w", err)}
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), logsPath) + logsPath
	u.RawPath = ""
	return u.String(), nil
}

func (s *sink) export(ctx context.Context, address string, body []byte) error {
	reply, err := s.client.Exchange(ctx, httpclient.Request{Method: http.MethodPost, Address: address, ContentType: protobuf, Body: body})
	if err != nil {
		return err
	}
	if !reply.OK() {
		var refusal status.Status
		if reply.MediaType() == protobuf && proto.Unmarshal(reply.Body, &refusal) == nil {
			return reply.Refusal(refusal.Message)
		}
		return reply.Refusal(string(reply.Body))
	}
	if reply.MediaType() == "text/html" {
		return &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("%s answered with a web page; check url and any proxy", reply.Host())}
	}
	var answer collector.ExportLogsServiceResponse
	if reply.MediaType() != protobuf || proto.Unmarshal(reply.Body, &answer) != nil {
		return nil
	}
	// The server does not say which records it rejected. Halving the batch finds
	// them, at the price of repeating the others.
	if partial := answer.PartialSuccess; partial.GetRejectedLogRecords() > 0 {
		return &sinks.Error{Class: sinks.BadMessage, Err: fmt.Errorf("%s rejected the record: %s", reply.Host(), reply.Quote(partial.ErrorMessage))}
	}
	return nil
}

func (s *sink) Close() error {
	s.client.Close()
	return nil
}
