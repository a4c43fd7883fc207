package slack

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
)

func TestValidate(t *testing.T) {
	const hook = "https://hooks.example.com/hush"
	lookup := func(allow, fallback string) *sinks.Lookup { return &sinks.Lookup{Allow: allow, Fallback: fallback} }
	for name, c := range map[string]struct {
		config Config
		// want begins the only problem, after its path.
		want string
	}{
		"token":             {Config{Token: "hush", Channel: "#a"}, ""},
		"files are unread":  {Config{TokenFile: "missing", Channel: "C0123"}, ""},
		"webhook":           {Config{WebhookURL: hook + "\n"}, ""},
		"self-service":      {Config{Token: "hush", ChannelFrom: lookup("#.*", "#a")}, ""},
		"nothing":           {Config{}, ": token, token_file, webhook_url or webhook_url_file is required"},
		"both ways":         {Config{Token: "hush", WebhookURL: hook}, ": set either a token or a webhook URL"},
		"two tokens":        {Config{Token: "hush", TokenFile: "f", Channel: "a"}, "token_file: set either"},
		"URL as token":      {Config{Token: hook, Channel: "a"}, "token: token is a URL"},
		"token as URL":      {Config{WebhookURL: "xoxb-hush"}, "webhook_url: not a valid URL"},
		"unquoted #":        {Config{Token: "hush"}, ": a token needs channel or channel_from; quote"},
		"two channels":      {Config{Token: "hush", Channel: "#a, #b"}, `channel: "#a, #b" is not`},
		"channel and from":  {Config{Token: "hush", Channel: "a", ChannelFrom: lookup(".*", "a")}, "channel: set either"},
		"unbounded":         {Config{Token: "hush", ChannelFrom: lookup("", "a")}, "channel_from.allow: allow is required"},
		"bad fallback":      {Config{Token: "hush", ChannelFrom: lookup(".*", "#")}, `channel_from.fallback: "#" is not`},
		"webhook's channel": {Config{WebhookURL: hook, Channel: "a"}, "channel: channel needs a token"},
		"webhook's lookup":  {Config{WebhookURL: hook, ChannelFrom: lookup(".*", "a")}, "channel_from: channel_from needs a token"},
		"webhook's API":     {Config{WebhookURL: hook, APIURL: hook}, "api_url: api_url needs a token"},
		"bad API":           {Config{Token: "hush", Channel: "a", APIURL: "example.com"}, "api_url: not a valid URL"},
		"negative wait":     {Config{WebhookURL: hook, GroupWait: new(-time.Second)}, "group_wait: group_wait must not be negative"},
		"negative budget":   {Config{WebhookURL: hook, MessagesPerHour: new(-1)}, "messages_per_hour: messages_per_hour must not"},
		"unclosed action":   {Config{WebhookURL: hook, Title: "a\n{{.Policy"}, "title: template: title:2: unclosed action"},
		"unknown field":     {Config{WebhookURL: hook, Text: "{{if .Stuck}}{{else}}{{.policy}}{{end}}"}, "text: template: text:1:23: unknown field .policy; did you mean .Policy?"},
		"zero byte":         {Config{WebhookURL: hook, Text: "\x00"}, "text: template: text: has a zero byte"},
	} {
		t.Run(name, func(t *testing.T) {
			var problems []string
			for _, p := range c.config.Validate() {
				problems = append(problems, strings.Join(p.Path, ".")+": "+p.Message)
			}
			got := strings.Join(problems, "\n")
			if len(problems) > 1 || !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if strings.Contains(got, "hush") {
				t.Errorf("a secret is in %q", got)
			}
		})
	}
}

func TestSettingsPrintNoSecret(t *testing.T) {
	c := Config{Token: "hush", WebhookURL: "https://hooks.example.com/hush"}
	if printed := fmt.Sprintf("%v %+v %#v", c, c, c); strings.Contains(printed, "hush") {
		t.Error(printed)
	}
}

func TestTraits(t *testing.T) {
	fixed := (&Config{Channel: "#a"}).Traits()
	if fixed.Target != "#a" || fixed.TargetFrom != nil || fixed.GroupWait != 10*time.Second || fixed.Refresh != 0 {
		t.Errorf("%+v", fixed)
	}
	if wait := (&Config{GroupWait: new(time.Duration(0))}).Traits().GroupWait; wait != 0 {
		t.Errorf("group_wait: 0s became %s", wait)
	}
	for key, want := range map[string]string{"": "violation-exporter/slack-channel", "example.com/chat": "example.com/chat"} {
		c := Config{ChannelFrom: &sinks.Lookup{Key: key, Allow: "#.*", Fallback: "#a"}}
		if got := *c.Traits().TargetFrom; got != (sinks.Lookup{Key: want, Allow: "#.*", Fallback: "#a"}) || c.ChannelFrom.Key != key {
			t.Errorf("for the key %q the lookup is %+v, and the settings have %q", key, got, c.ChannelFrom.Key)
		}
	}
}
