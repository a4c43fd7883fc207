package slack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/slack-go/slack"
	"k8s.io/utils/ptr"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
)

// maxReply has room for the message, which the Web API sends back.
const maxReply = 1 << 20

// client is the HTTP client under slack-go. It turns every status but 2xx into
// a classified error, which the library hands back as it is.
type client struct {
	http *httpclient.Client
	now  func() time.Time
}

func (c *client) Do(req *http.Request) (*http.Response, error) {
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxReply)
	if resp.StatusCode/100 == 2 {
		return resp, nil
	}
	defer resp.Body.Close()
	return nil, statusError(resp, errorCode(resp.Body), c.now())
}

// errorCode returns the error of a JSON reply, or else the whole of the reply.
func errorCode(body io.Reader) string {
	// The status has decided; a reply that breaks off only explains less.
	reply, _ := io.ReadAll(body)
	var parsed struct {
		OK    *bool  `json:"ok"`
		Error string `json:"error"`
	}
	if json.Unmarshal(reply, &parsed) != nil {
		return string(bytes.TrimSpace(reply))
	}
	if parsed.Error == "" && !ptr.Deref(parsed.OK, true) {
		return "not_ok"
	}
	return parsed.Error
}

// place is where a post goes.
type place struct {
	channel, thread string
	// broadcast shows a reply in the channel too.
	broadcast bool
	// underDigest says that the thread is a digest's.
	underDigest bool
}

// bot calls the Web API.
type bot struct {
	client    *client
	apiURL    string
	token     sinks.Secret
	tokenFile string
	log       *slog.Logger
	// warned is set once a rotating token has been logged.
	warned bool
}

// answer is what Slack says of a message that it took.
type answer struct {
	receipt
	// inChannel says that it is in no thread. Slack posts a reply there if its
	// parent was deleted.
	inChannel bool
}

func (b *bot) post(ctx context.Context, at place, m message) (answer, error) {
	options := []slack.MsgOption{slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl()}
	if at.thread != "" {
		options = append(options, slack.MsgOptionTS(at.thread))
	}
	if at.broadcast {
		options = append(options, slack.MsgOptionBroadcast())
	}
	return b.send(ctx, at.channel, m, options...)
}

func (b *bot) update(ctx context.Context, old receipt, m message) error {
	_, err := b.send(ctx, old.channelID, m, slack.MsgOptionUpdate(old.ts))
	return err
}

func (b *bot) send(ctx context.Context, channel string, m message, options ...slack.MsgOption) (answer, error) {
	token, err := b.token.Or(b.tokenFile)
	if err != nil {
		return answer{}, err
	}
	if strings.HasPrefix(token, "xoxe.") && !b.warned {
		b.warned = true
		b.log.Warn("the Slack token will expire: " + rotationHint)
	}
	api := slack.New(token, slack.OptionAPIURL(b.apiURL), slack.OptionHTTPClient(b.client))
	// An option that updates takes the place of the post.
	channelID, ts, echo, err := api.PostMessageWithResponseContext(ctx, channel, append(options,
		slack.MsgOptionText(m.text, false), slack.MsgOptionBlocks(m.blocks...),
		slack.MsgOptionParse(false), slack.MsgOptionDisableMarkdown())...)
	if refused, ok := errors.AsType[slack.SlackErrorResponse](err); ok {
		return answer{}, refusalError(refused.Err)
	}
	if failure, ok := errors.AsType[*sinks.Error](err); ok {
		if token != "" && strings.Contains(failure.Error(), token) {
			failure.Err = errors.New(strings.ReplaceAll(failure.Error(), token, b.token.String()))
		}
		return answer{}, failure
	}
	// The library returns no error for a reply that has neither ts nor error.
	if err != nil || ts == "" {
		return answer{}, errors.New("the reply broke off or is not Slack's; if this lasts, check api_url and any proxy")
	}
	return answer{receipt: receipt{channelID: channelID, ts: ts}, inChannel: echo.Timestamp != "" && echo.ThreadTimestamp == ""}, nil
}

// webhook posts to an incoming webhook. It does without slack.PostWebhook,
// which discards the reply that says what is wrong.
type webhook struct {
	client  *client
	url     sinks.Secret
	urlFile string
}

func (w *webhook) post(ctx context.Context, m message) error {
	address, err := w.url.Or(w.urlFile)
	if err != nil {
		return err
	}
	u, err := httpclient.ParseURL(address)
	if err != nil {
		return &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("webhook_url: %w", err)}
	}
	payload := struct {
		slack.WebhookMessage
		Markdown bool `json:"mrkdwn"`
	}{WebhookMessage: slack.WebhookMessage{Text: m.text, Parse: "none", UnfurlLinks: new(false), UnfurlMedia: new(false)}}
	if len(m.blocks) > 0 {
		payload.Blocks = &slack.Blocks{BlockSet: m.blocks}
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return &sinks.Error{Class: sinks.BadMessage, Err: err}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(body))
	if err != nil {
		// The error would quote the URL.
		return &sinks.Error{Class: sinks.NeedsPerson, Err: errors.New("webhook_url: not a valid URL")}
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := w.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch code := errorCode(resp.Body); {
	case code == "" || code == "ok":
		return nil
	case strings.HasPrefix(code, "<"):
		return &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("%s answered with a web page; check webhook_url and any proxy", u.Host)}
	default:
		return refusalError(code)
	}
}
