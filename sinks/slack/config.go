// Package slack tells a Slack channel of violations, through a bot token or an
// incoming webhook.
package slack

import (
	"cmp"
	"errors"
	"strings"
	"time"
	"unicode"

	"k8s.io/utils/ptr"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
)

const (
	defaultAPIURL     = "https://slack.com/api/"
	defaultChannelKey = "violation-exporter/slack-channel"
	// maxBatch is large so that a backlog is seen whole, and folded.
	maxBatch = 5000
)

// Config is the settings of a Slack receiver.
type Config struct {
	Token           sinks.Secret         `mapstructure:"token" doc:"A bot token with the chat:write scope."`
	TokenFile       string               `mapstructure:"token_file" doc:"A file that holds the bot token."`
	WebhookURL      sinks.Secret         `mapstructure:"webhook_url" doc:"The URL of an incoming webhook, in place of a token."`
	WebhookURLFile  string               `mapstructure:"webhook_url_file" doc:"A file that holds the URL of an incoming webhook."`
	Channel         string               `mapstructure:"channel" doc:"The name or ID of the channel that a token posts to."`
	ChannelFrom     *sinks.Lookup        `mapstructure:"channel_from" doc:"Takes the channel from the source namespace, in place of channel; key is violation-exporter/slack-channel by default."`
	GroupWait       *time.Duration       `mapstructure:"group_wait" doc:"How long a notification waits for others to share its message; 10s by default."`
	PostInterval    *time.Duration       `mapstructure:"post_interval" doc:"The least time between two posts to a channel; 1s by default."`
	MessagesPerHour *int                 `mapstructure:"messages_per_hour" doc:"Messages in a channel per hour, past which all but stuck workloads fold into digests; 30 by default, and 0 folds from the first."`
	DigestInterval  *time.Duration       `mapstructure:"digest_interval" doc:"A channel gets at most two digests in this time; 5m by default."`
	Summary         *summaryConfig       `mapstructure:"summary" doc:"Posts a summary on a schedule, in place of a message for each violation."`
	Title           string               `mapstructure:"title" doc:"A Go template for the headline of each violation."`
	Text            string               `mapstructure:"text" doc:"A Go template for the body of each violation."`
	APIURL          string               `mapstructure:"api_url" doc:"The base URL of the Web API; https://slack.com/api/ by default."`
	Transport       httpclient.Transport `mapstructure:",squash"`
}

// Validate implements sinks.Settings.
func (c *Config) Validate() []sinks.Problem {
	var p check.Problems
	token := p.Secret("token", c.Token, c.TokenFile)
	webhook := p.Secret("webhook_url", c.WebhookURL, c.WebhookURLFile)
	switch {
	case token && webhook:
		p.Add("", "set either a token or a webhook URL, not both")
	case token:
		c.validateBot(&p)
	case webhook:
		c.validateWebhook(&p)
	default:
		p.Add("", "token, token_file, webhook_url or webhook_url_file is required")
	}
	check.NotNegative(&p, "group_wait", ptr.Deref(c.GroupWait, 0))
	check.NotNegative(&p, "post_interval", ptr.Deref(c.PostInterval, 0))
	check.NotNegative(&p, "messages_per_hour", ptr.Deref(c.MessagesPerHour, 0))
	check.NotNegative(&p, "digest_interval", ptr.Deref(c.DigestInterval, 0))
	if c.Summary != nil {
		p.Nest("summary", c.Summary.validate())
	}
	if _, err := parseTemplate("title", c.Title); err != nil {
		p.Add("title", "%v", err)
	}
	if _, err := parseTemplate("text", c.Text); err != nil {
		p.Add("text", "%v", err)
	}
	return append(p, c.Transport.Validate()...)
}

func (c *Config) validateBot(p *check.Problems) {
	if strings.Contains(string(c.Token), "://") {
		p.Add("token", "token is a URL; an incoming webhook goes in webhook_url")
	}
	checkChannel := func(name string, path ...string) {
		if name == "#" || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == '/' }) {
			p.AddAt(path, "%q is not the name or ID of one channel", name)
		}
	}
	switch {
	case c.Channel != "" && c.ChannelFrom != nil:
		p.Add("channel", "set either channel or channel_from, not both; the default channel goes in channel_from.fallback")
	case c.ChannelFrom != nil:
		p.Nest("channel_from", c.ChannelFrom.Validate())
		checkChannel(c.ChannelFrom.Fallback, "channel_from", "fallback")
	case c.Channel == "":
		p.Add("", "a token needs channel or channel_from; quote a name such as '#alerts', since # begins a comment in YAML")
	default:
		checkChannel(c.Channel, "channel")
	}
	if c.APIURL != "" {
		if _, err := httpclient.ParseURL(c.APIURL); err != nil {
			p.Add("api_url", "%v", err)
		}
	}
}

func (c *Config) validateWebhook(p *check.Problems) {
	if c.WebhookURL != "" {
		if _, err := httpclient.ParseURL(string(c.WebhookURL)); err != nil {
			p.Add("webhook_url", "%v", err)
		}
	}
	refuse := func(key string, set bool) {
		if set {
			p.Add(key, "%s needs a token: an incoming webhook always posts to the channel that it was made for", key)
		}
	}
	refuse("channel", c.Channel != "")
	refuse("channel_from", c.ChannelFrom != nil)
	refuse("api_url", c.APIURL != "")
}

// Traits implements sinks.Settings.
func (c *Config) Traits() sinks.Traits {
	traits := sinks.Traits{
		Target:         c.Channel,
		MaxBatch:       maxBatch,
		Timeout:        30 * time.Second,
		GroupWait:      ptr.Deref(c.GroupWait, 10*time.Second),
		MutedByDefault: true,
	}
	if c.ChannelFrom != nil {
		lookup := *c.ChannelFrom
		lookup.Key = cmp.Or(lookup.Key, defaultChannelKey)
		traits.TargetFrom = &lookup
	}
	if c.Summary != nil {
		// Validate reports a schedule that cannot be read.
		traits.Summary, _ = c.Summary.schedule()
	}
	return traits
}

// Open implements sinks.Settings.
func (c *Config) Open(env sinks.Env) (sinks.Sink, error) {
	title, errTitle := parseTemplate("title", c.Title)
	body, errBody := parseTemplate("text", c.Text)
	if err := errors.Join(errTitle, errBody); err != nil {
		return nil, err
	}
	s := &sink{
		env:        env,
		summarizes: c.Summary != nil,
		deleted:    map[string]bool{},
		client:     &client{http: httpclient.New(httpclient.Config{Transport: c.Transport}, env), now: env.Now},
		cards:      cards{title: title, body: body, log: env.Log},
		pacer: newPacer(pace{
			posts:         window{limit: 1, span: ptr.Deref(c.PostInterval, time.Second)},
			budget:        window{limit: ptr.Deref(c.MessagesPerHour, 30), span: time.Hour},
			digests:       window{limit: digestsPerInterval, span: ptr.Deref(c.DigestInterval, 5*time.Minute)},
			digestReplies: window{limit: digestsPerInterval, span: ptr.Deref(c.DigestInterval, 5*time.Minute)},
		}),
	}
	if c.Token == "" && c.TokenFile == "" {
		s.webhook = &webhook{client: s.client, url: c.WebhookURL, urlFile: c.WebhookURLFile}
		return s, nil
	}
	apiURL := strings.TrimRight(cmp.Or(strings.TrimSpace(c.APIURL), defaultAPIURL), "/") + "/"
	s.bot = &bot{client: s.client, apiURL: apiURL, token: c.Token, tokenFile: c.TokenFile, log: env.Log}
	return s, nil
}
