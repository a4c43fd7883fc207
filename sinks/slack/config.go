// Package slack tells a Slack channel of violations, through a bot token or an
// incoming webhook.
package slack

import (
	"errors"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
)

// Config is the settings of a Slack receiver.
type Config struct {
	Token           sinks.Secret   `mapstructure:"token" doc:"A bot token with the chat:write scope."`
	TokenFile       string         `mapstructure:"token_file" doc:"A file that holds the bot token."`
	WebhookURL      sinks.Secret   `mapstructure:"webhook_url" doc:"The URL of an incoming webhook, in place of a token."`
	WebhookURLFile  string         `mapstructure:"webhook_url_file" doc:"A file that holds the URL of an incoming webhook."`
	Channel         string         `mapstructure:"channel" doc:"The name or ID of the channel that a token posts to."`
	ChannelFrom     *sinks.Lookup  `mapstructure:"channel_from" doc:"Takes the channel from the source namespace, in place of channel."`
	GroupWait       *time.Duration `mapstructure:"group_wait" doc:"How long a notification waits for others to share its message; 10s by default."`
	MessagesPerHour *int           `mapstructure:"messages_per_hour" doc:"Messages in a channel per hour, past which all but stuck workloads fold into digests; 30 by default."`
	Title           string         `mapstructure:"title" doc:"A Go template for the headline of each violation."`
	Text            string         `mapstructure:"text" doc:"A Go template for the body of each violation."`
	APIURL          string         `mapstructure:"api_url" doc:"The base URL of the Web API; https://slack.com/api/ by default."`
}

// Validate implements sinks.Settings.
func (c *Config) Validate() []sinks.Problem {
	if c.Token == "" && c.TokenFile == "" && c.WebhookURL == "" && c.WebhookURLFile == "" {
		return []sinks.Problem{{Message: "needs token, token_file, webhook_url or webhook_url_file"}}
	}
	return nil
}

// Traits implements sinks.Settings.
func (c *Config) Traits() sinks.Traits {
	traits := sinks.Traits{Target: c.Channel, TargetFrom: c.ChannelFrom, MaxBatch: 5000, Timeout: 30 * time.Second, GroupWait: 10 * time.Second}
	if c.GroupWait != nil {
		traits.GroupWait = *c.GroupWait
	}
	return traits
}

// Open implements sinks.Settings.
func (c *Config) Open(sinks.Env) (sinks.Sink, error) {
	return nil, errors.New("the Slack sink cannot send yet")
}
