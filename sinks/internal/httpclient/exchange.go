package httpclient

import (
	"bytes"
	"context"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
)

// maxReply is how much of a reply is read.
const maxReply = 16 << 10

// Request is a request whose body is at hand.
type Request struct {
	Method, Address string
	// Query is added to that of Address.
	Query       url.Values
	ContentType string
	Body        []byte
}

// Reply is a server's answer, of any status.
type Reply struct {
	// Body is the start of the answer. It may repeat a secret, so only Quote and
	// Refusal may put it in an error.
	Body []byte

	response *http.Response
	host     string
	hidden   secrets
	received time.Time
}

// Post sends a JSON body, and returns nil for a 2xx reply or else a classified
// error.
func (c *Client) Post(ctx context.Context, address string, body []byte) error {
	reply, err := c.Exchange(ctx, Request{Method: http.MethodPost, Address: address, ContentType: "application/json", Body: body})
	if err != nil || reply.OK() {
		return err
	}
	return reply.Refusal(string(reply.Body))
}

// Exchange sends a request. It fails, with a class, only if there is no reply.
func (c *Client) Exchange(ctx context.Context, request Request) (*Reply, error) {
	u, err := ParseURL(request.Address)
	if err != nil {
		return nil, &sinks.Error{Class: sinks.NeedsPerson, Err: err}
	}
	if len(request.Query) > 0 {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+request.Query.Encode(), "&")
	}
	req, err := http.NewRequestWithContext(ctx, request.Method, u.String(), bytes.NewReader(request.Body))
	if err != nil {
		return nil, describe(u.Host, err, nil)
	}
	if request.ContentType != "" {
		req.Header.Set("Content-Type", request.ContentType)
	}
	var hidden secrets
	resp, err := c.do(req, &hidden)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	// The status decides; a reply that breaks off only explains less.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	return &Reply{Body: body, response: resp, host: u.Host, hidden: hidden, received: c.env.Now()}, nil
}

// OK reports whether the status is 2xx.
func (r *Reply) OK() bool { return r.response.StatusCode/100 == 2 }

// Host names the server, with no secret.
func (r *Reply) Host() string { return r.host }

// MediaType is the Content-Type without its parameters, or empty.
func (r *Reply) MediaType() string {
	mediaType, _, _ := mime.ParseMediaType(r.response.Header.Get("Content-Type"))
	return mediaType
}

// Quote makes a part of the reply fit for an error: short, on one line, and
// without the request's secrets.
func (r *Reply) Quote(part string) string { return excerpt(r.hidden.scrub(part)) }

// Refusal returns the classified error for a status other than 2xx.
func (r *Reply) Refusal(explanation string) error {
	return statusError(r.host, r.response, r.hidden.scrub(explanation), r.received)
}
