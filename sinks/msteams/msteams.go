// Package msteams tells a Microsoft Teams channel of violations, by posting
// Adaptive Cards to a Workflows webhook.
package msteams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
	"github.com/violation-exporter/violation-exporter/sinks/internal/wording"
)

const (
	// maxBatch is large so that a backlog is seen whole, and folded into one card.
	maxBatch         = 5000
	defaultGroupWait = 10 * time.Second
	// defaultPostInterval keeps to the 25 posts in five minutes that Teams allows
	// a workflow. Past that it fails after the webhook has answered 202.
	defaultPostInterval = 12 * time.Second
)

// Config is the settings of a Microsoft Teams receiver.
type Config struct {
	WebhookURL     sinks.Secret      `mapstructure:"webhook_url" doc:"The URL of a Workflows webhook."`
	WebhookURLFile string            `mapstructure:"webhook_url_file" doc:"A file that holds webhook_url."`
	GroupWait      *time.Duration    `mapstructure:"group_wait" doc:"How long a notification waits for others to share its card; 10s by default."`
	PostInterval   *time.Duration    `mapstructure:"post_interval" doc:"The least time between two cards; 12s by default."`
	HTTP           httpclient.Config `mapstructure:",squash"`
}

// Validate implements sinks.Settings.
func (c *Config) Validate() []sinks.Problem {
	var p check.Problems
	httpclient.RequireURL(&p, "webhook_url", c.WebhookURL, c.WebhookURLFile)
	check.NotNegative(&p, "group_wait", c.Traits().GroupWait)
	check.NotNegative(&p, "post_interval", c.postInterval())
	return append(p, c.HTTP.Validate()...)
}

// Traits implements sinks.Settings.
func (c *Config) Traits() sinks.Traits {
	return sinks.Traits{
		MaxBatch:       maxBatch,
		Timeout:        30 * time.Second,
		GroupWait:      *cmp.Or(c.GroupWait, new(defaultGroupWait)),
		MutedByDefault: true,
	}
}

func (c *Config) postInterval() time.Duration {
	return *cmp.Or(c.PostInterval, new(defaultPostInterval))
}

// Open implements sinks.Settings.
func (c *Config) Open(env sinks.Env) (sinks.Sink, error) {
	return &sink{config: *c, now: env.Now, client: httpclient.New(c.HTTP, env)}, nil
}

type sink struct {
	config   Config
	now      func() time.Time
	client   *httpclient.Client
	nextPost time.Time
}

var errPacing = errors.New("waiting to keep within Teams' rate limit")

// Send posts one card for the whole batch. An expiry is not worth a post, since
// nothing was learnt.
func (s *sink) Send(ctx context.Context, _ string, batch []sinks.Message) []sinks.Result {
	var news []*sinks.Message
	for i := range batch {
		if batch[i].Reason != violation.Expired {
			news = append(news, &batch[i])
		}
	}
	results := make([]sinks.Result, len(batch))
	if len(news) == 0 {
		return results
	}
	err := s.post(ctx, news)
	for i := range batch {
		if batch[i].Reason != violation.Expired {
			results[i].Err = err
		}
	}
	return results
}

func (s *sink) post(ctx context.Context, news []*sinks.Message) error {
	if wait := s.nextPost.Sub(s.now()); wait > 0 {
		return &sinks.Error{Class: sinks.Later, Wait: wait, Err: errPacing}
	}
	address, err := s.config.WebhookURL.Or(s.config.WebhookURLFile)
	if err != nil {
		return err
	}
	slices.SortFunc(news, func(a, b *sinks.Message) int { return wording.Compare(&a.Notification, &b.Notification) })
	body, err := encode(news)
	if err != nil {
		return err
	}
	err = s.client.Post(ctx, address, body)
	if class, _ := sinks.Classify(err); class == sinks.BadMessage {
		// Every card has the same form and fits, so no one message is at fault. A
		// workflow that is turned off answers 400.
		return &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("%w; check that the workflow is turned on", err)}
	}
	if err == nil {
		s.nextPost = s.now().Add(s.config.postInterval())
	}
	return err
}

func (s *sink) Close() error {
	s.client.Close()
	return nil
}
