package redact

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"regexp"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Redactor hides what its Config names. It is safe for concurrent use.
type Redactor struct {
	key           sinks.Secret
	keyFile       string
	images, users bool
	patterns      []*regexp.Regexp
}

// New returns a Redactor. It reads no file.
func New(c Config) (*Redactor, error) {
	if problems := c.Validate(); len(problems) > 0 {
		return nil, fmt.Errorf("redact: %s", problems[0].Message)
	}
	r := &Redactor{key: c.Key, keyFile: c.KeyFile, images: enabled(c.Images), users: enabled(c.Users)}
	for _, pattern := range c.Patterns {
		r.patterns = append(r.patterns, regexp.MustCompile(pattern))
	}
	return r, nil
}

// Apply returns a redacted copy of n. If the key cannot be read, it returns an
// error and nothing of n.
func (r *Redactor) Apply(n violation.Notification) (violation.Notification, error) {
	p, err := r.begin()
	if err != nil {
		return violation.Notification{}, err
	}
	return p.notification(n), nil
}

// Wrap returns a sink that redacts what it passes to next. While the key cannot
// be read, it passes nothing.
func Wrap(next sinks.Sink, r *Redactor) sinks.Sink { return wrapped{next, r} }

type wrapped struct {
	sinks.Sink
	redactor *Redactor
}

func (w wrapped) Send(ctx context.Context, target string, batch []sinks.Message) []sinks.Result {
	p, err := w.redactor.begin()
	if err != nil {
		return sinks.All(len(batch), err)
	}
	return w.Sink.Send(ctx, target, each(batch, func(m sinks.Message) sinks.Message {
		m.Notification = p.notification(m.Notification)
		m.Peers = each(m.Peers, p.notification)
		if m.Heard != nil {
			m.Heard = &sinks.Heard{Facts: m.Heard.Facts, Labels: p.labels(m.Heard.Labels)}
		}
		return m
	}))
}

// Replicas implements sinks.Replicated.
func (w wrapped) Replicas() []sinks.Replica { return sinks.Replicas(w.Sink) }

// pass is a Redactor at work, with one reading of the key.
type pass struct {
	*Redactor
	mac hash.Hash
}

func (r *Redactor) begin() (pass, error) {
	key, err := r.key.Or(r.keyFile)
	if err == nil && len(key) < minKey {
		err = fmt.Errorf("the key in %s has fewer than %d bytes", r.keyFile, minKey)
	}
	if err != nil {
		return pass{}, &sinks.Error{Class: sinks.NeedsPerson, Err: fmt.Errorf("redact: %w", err)}
	}
	return pass{r, hmac.New(sha256.New, []byte(key))}, nil
}

// sum returns the first size bytes of the keyed hash, in hex.
func (p pass) sum(value string, size int) string {
	p.mac.Reset()
	p.mac.Write([]byte(value))
	return hex.EncodeToString(p.mac.Sum(nil)[:size])
}

func (p pass) hide(kind, value string) string { return kind + "-" + p.sum(value, 8) }

func (p pass) notification(n violation.Notification) violation.Notification {
	// The names and labels make an alert's identity, so their redaction must not
	// depend on who the requesters happen to be at the moment.
	identity, cluster := n.Identity, n.Cluster
	for _, field := range []*string{&n.Receiver, &n.Cluster, &n.Namespace, &n.Workload.Kind, &n.Workload.Name, &n.Engine, &n.Policy, &n.PolicyKind, &n.Rule} {
		*field = p.text(*field, nil)
	}
	n.Labels = p.labels(n.Labels)
	if n.Identity != identity || n.Cluster != cluster {
		// These are unkeyed hashes of the names, against which a guess could be tested.
		n.Fingerprint, n.Episode, n.ID = p.sum(n.Fingerprint, 16), p.sum(n.Episode, 16), p.sum(n.ID, 16)
		// The link holds the fingerprint.
		n.URL = ""
	}

	requesters := n.Users
	details := []*string{
		&n.Workload.Group, &n.PolicyTitle, &n.PolicyDescription, &n.Basis, &n.BasisText, &n.Exception,
		&n.Release.Kind, &n.Release.Namespace, &n.Release.Name,
	}
	for _, field := range details {
		*field = p.text(*field, requesters)
	}
	n.Messages = each(n.Messages, func(message string) string { return p.text(message, requesters) })
	n.Objects = each(n.Objects, func(ref violation.Ref) violation.Ref {
		return violation.Ref{Kind: p.text(ref.Kind, nil), Name: p.text(ref.Name, requesters), Group: p.text(ref.Group, nil)}
	})
	n.Users = each(n.Users, func(user string) string {
		if p.users {
			return p.hide(kindUser, user)
		}
		// A name such as oidc:alice has the shape of an image, and is none.
		var found spans
		found.addPatterns(p.patterns, user)
		return p.replace(user, found)
	})
	for _, link := range []*string{&n.Runbook, &n.URL} {
		if p.text(*link, requesters) != *link {
			// With a part hidden it would lead nowhere, or to a stranger's host.
			*link = ""
		}
	}
	return n
}

func (p pass) labels(labels map[string]string) map[string]string {
	if labels == nil {
		return nil
	}
	hidden := make(map[string]string, len(labels))
	for name, value := range labels {
		hidden[name] = p.text(value, nil)
	}
	return hidden
}

// text finds everything in the original before it replaces anything, so that no
// rule sees another's output or spoils another's match.
func (p pass) text(s string, requesters []string) string {
	var found spans
	if p.users {
		found.addUsers(s, requesters)
	}
	if p.images {
		found.addImages(s)
	}
	found.addPatterns(p.patterns, s)
	return p.replace(s, found)
}

func (p pass) replace(s string, found spans) string {
	if len(found) == 0 {
		return s
	}
	var out strings.Builder
	written := 0
	for _, part := range found.merged().without(digest.FindAllStringIndex(s, -1)) {
		out.WriteString(s[written:part.from])
		out.WriteString(p.hide(part.kind, s[part.from:part.to]))
		written = part.to
	}
	out.WriteString(s[written:])
	return out.String()
}

// each returns a new list, since those of a message are shared.
func each[T any](list []T, change func(T) T) []T {
	if list == nil {
		return nil
	}
	changed := make([]T, len(list))
	for i, item := range list {
		changed[i] = change(item)
	}
	return changed
}
