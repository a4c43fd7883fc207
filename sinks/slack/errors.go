package slack

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
)

// limitedWait stands in for a Retry-After that Slack left out.
const limitedWait = 5 * time.Second

const rotationHint = "a rotating token lasts 12 hours; have something renew token_file, or use an app without token rotation"

// fate is what an error says of the message that was updated or replied to.
// Most say nothing, which is zero.
type fate int

const (
	// frozen messages take replies but no updates.
	frozen fate = iota + 1
	// gone messages take neither, so the news needs a post of its own.
	gone
)

// refusal is what one of Slack's error codes means.
type refusal struct {
	class sinks.Class
	fate  fate
	hint  string
}

// refusals lists the codes that matter. Any other needs a person, which keeps
// the message.
var refusals = map[string]refusal{
	"ratelimited":         {class: sinks.Retry},
	"rate_limited":        {class: sinks.Retry},
	"internal_error":      {class: sinks.Retry},
	"service_unavailable": {class: sinks.Retry},
	"fatal_error":         {class: sinks.Retry},
	"request_timeout":     {class: sinks.Retry},
	"rollup_error":        {class: sinks.Retry},
	"update_failed":       {class: sinks.Retry},

	// A receipt's channel need not be the target's: the name may have passed to
	// another channel or workspace, or the target may be a fallback.
	"channel_not_found":                     {sinks.NoTarget, gone, "check the name, and invite the app if the channel is private"},
	"not_in_channel":                        {sinks.NoTarget, gone, "invite the app to the channel"},
	"is_archived":                           {sinks.NoTarget, gone, "the channel is archived"},
	"channel_is_archived":                   {sinks.NoTarget, gone, "the channel is archived"},
	"restricted_action":                     {sinks.NoTarget, gone, "the channel limits who may post"},
	"restricted_action_read_only_channel":   {sinks.NoTarget, gone, "the channel is read-only"},
	"restricted_action_thread_only_channel": {sinks.NoTarget, gone, "the channel takes only replies in threads"},
	"team_access_not_granted":               {sinks.NoTarget, gone, "add the app to the channel's workspace"},
	"no_permission":                         {sinks.NoTarget, gone, "the app may not post there; invite it to the channel"},
	"ekm_access_denied":                     {sinks.NoTarget, gone, "an administrator has suspended posting"},

	"token_expired": {class: sinks.NeedsPerson, hint: rotationHint},
	"invalid_auth":  {class: sinks.NeedsPerson, hint: "check the token"},
	"token_revoked": {class: sinks.NeedsPerson, hint: "install the app again, and use its new token"},
	"missing_scope": {class: sinks.NeedsPerson, hint: "the token needs the chat:write scope"},
	"no_service":    {class: sinks.NeedsPerson, hint: "the webhook was removed, or its URL is wrong"},

	"invalid_blocks":        {class: sinks.BadMessage},
	"invalid_blocks_format": {class: sinks.BadMessage},
	"invalid_payload":       {class: sinks.BadMessage},
	"msg_blocks_too_long":   {class: sinks.BadMessage},
	"msg_too_long":          {class: sinks.BadMessage},

	"cant_update_message": {class: sinks.NeedsPerson, fate: frozen},
	"edit_window_closed":  {class: sinks.NeedsPerson, fate: frozen},

	"message_not_found":                        {class: sinks.NeedsPerson, fate: gone},
	"thread_not_found":                         {class: sinks.NeedsPerson, fate: gone},
	"cannot_reply_to_message":                  {class: sinks.NeedsPerson, fate: gone},
	"restricted_action_thread_locked":          {class: sinks.NeedsPerson, fate: gone},
	"restricted_action_non_threadable_channel": {class: sinks.NeedsPerson, fate: gone},
}

// codeForm is all of a reply that may be repeated. Anything else could be a
// proxy's page that echoes the token or the webhook's URL.
var codeForm = regexp.MustCompile(`^[a-z_]{1,64}$`)

// codeError is one of Slack's error codes.
type codeError string

func (code codeError) Error() string {
	message := "Slack answered " + string(code)
	if hint := refusals[string(code)].hint; hint != "" {
		message += ": " + hint
	}
	return message
}

func fateOf(err error) fate {
	code, _ := errors.AsType[codeError](err)
	return refusals[string(code)].fate
}

func refusalError(code string) *sinks.Error {
	if !codeForm.MatchString(code) {
		return &sinks.Error{Class: sinks.NeedsPerson, Err: errors.New("the reply is an error, but none of Slack's; check the URL and any proxy")}
	}
	failure := &sinks.Error{Class: sinks.NeedsPerson, Err: codeError(code)}
	if known, ok := refusals[code]; ok {
		failure.Class = known.class
	}
	if code == "ratelimited" || code == "rate_limited" {
		failure.Wait = limitedWait
	}
	return failure
}

// statusError classifies a reply that is not 2xx. Webhooks fail this way.
func statusError(resp *http.Response, code string, now time.Time) *sinks.Error {
	failure := &sinks.Error{Class: httpclient.Class(resp.StatusCode), Err: fmt.Errorf("Slack answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))}
	// Slack names the fault of a bad message. A bare 400 is some proxy's, and no
	// reason to give a message up.
	if failure.Class == sinks.BadMessage && resp.StatusCode != http.StatusRequestEntityTooLarge {
		failure.Class = sinks.NeedsPerson
	}
	if known, ok := refusals[code]; ok {
		failure.Class = known.class
	}
	if codeForm.MatchString(code) {
		failure.Err = codeError(code)
	}
	failure.Wait = httpclient.RetryAfter(resp.Header, now)
	if failure.Wait == 0 && resp.StatusCode == http.StatusTooManyRequests {
		failure.Wait = limitedWait
	}
	return failure
}
