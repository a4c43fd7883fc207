// Package webhook posts notifications to a URL, as a JSON array of records.
package webhook

import (
	"cmp"
	"context"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/bisect"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
	"github.com/violation-exporter/violation-exporter/sinks/internal/record"
)

// Config is the settings of a webhook receiver.
type Config struct {
	URL      sinks.Secret      `mapstructure:"url" doc:"Where records are posted."`
	URLFile  string            `mapstructure:"url_file" doc:"A file that holds url."`
	MaxBatch int               `mapstructure:"max_batch" doc:"The most records in one request; 100 by default."`
	Timeout  time.Duration     `mapstructure:"timeout" doc:"How long one batch may take; 30s by default."`
	HTTP     httpclient.Config `mapstructure:",squash"`
}

// Validate implements sinks.Settings.
func (c *Config) Validate() []sinks.Problem {
	var p check.Problems
	httpclient.RequireURL(&p, "url", c.URL, c.URLFile)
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
	return &sink{url: c.URL, urlFile: c.URLFile, client: httpclient.New(c.HTTP, env)}, nil
}

type sink struct {
	url     sinks.Secret
	urlFile string
	client  *httpclient.Client
}

func (s *sink) Send(ctx context.Context, _ string, batch []sinks.Message) []sinks.Result {
	url, err := s.url.Or(s.urlFile)
	if err != nil {
		return sinks.All(len(batch), err)
	}
	return bisect.Send(batch, func(part []sinks.Message) error {
		body := append(make([]byte, 0, 1024*len(part)), '[')
		for i := range part {
			encoded, err := record.JSON(&part[i].Notification)
			if err != nil {
				return err
			}
			body = append(append(body, encoded...), ',')
		}
		body[len(body)-1] = ']'
		return s.client.Post(ctx, url, body)
	})
}

func (s *sink) Close() error {
	s.client.Close()
	return nil
}
