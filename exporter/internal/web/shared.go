package web

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/violation-exporter/violation-exporter/exporter/internal/access"
	"github.com/violation-exporter/violation-exporter/exporter/internal/peer"
)

// maxTokenBytes leaves room for an ID token that lists hundreds of groups.
const maxTokenBytes = 64 << 10

var errNoLeader = refuse(http.StatusServiceUnavailable, "no replica that leads can be reached at the moment; try again in a few seconds")

// Sharing is what a page with a login needs.
type Sharing struct {
	Reviewer *access.Reviewer
	// AllowedHosts, if empty, allows any: a site that rebinds its name to this address has no token to send.
	AllowedHosts []string
	// Leader says whether another replica leads, and how to reach it.
	Leader func() (contact string, other bool)
	Log    *slog.Logger
}

type shared struct {
	Sharing
	forwarder peer.Forwarder
	// Callers can cause warnings at will, so these are paced.
	warnings rate.Sometimes
}

// NewShared returns the handler of a page whose API asks for a bearer token,
// and the handler of the requests that other replicas pass on. The second
// checks each token itself, and passes nothing further.
func NewShared(source Source, sharing Sharing) (page, peers http.Handler) {
	s := &shared{Sharing: sharing, warnings: rate.Sometimes{Interval: 10 * time.Second}}
	peers = newAPI(source, s.guard)
	page = withPage(s.viaLeader(peers))
	if len(s.AllowedHosts) > 0 {
		page = onlyHosts(s.AllowedHosts, page)
	}
	return withHeaders(page), peers
}

func (s *shared) viaLeader(local http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		contact, other := s.Leader()
		if !other {
			local.ServeHTTP(w, r)
			return
		}
		if err := s.forwarder.Forward(w, r, contact); err != nil {
			s.warn(r, "cannot pass a request for the page on to the leader", err)
			writeError(w, errNoLeader)
		}
	}
}

func (s *shared) guard(answer endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := s.identify(r)
		if err == nil {
			err = answer(w, r, v)
		}
		if err == nil {
			return
		}
		if _, told := errors.AsType[*refusal](err); !told {
			s.warn(r, "cannot check a caller's access, and shows them nothing", err)
		}
		writeError(w, err)
	}
}

func (s *shared) identify(r *http.Request) (viewer, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return viewer{}, refuse(http.StatusUnauthorized, "send a Kubernetes token in the header Authorization: Bearer TOKEN")
	}
	if len(token) > maxTokenBytes {
		return viewer{}, refuse(http.StatusUnauthorized, "the token has %d bytes; the most is %d", len(token), maxTokenBytes)
	}
	caller, err := s.Reviewer.Authenticate(r.Context(), token)
	if errors.Is(err, access.ErrUnknownToken) {
		return viewer{}, refuse(http.StatusUnauthorized, "%v", err)
	}
	if err != nil {
		return viewer{}, err
	}
	everywhere, err := caller.MayList(r.Context(), "")
	return viewer{caller: caller, restricted: !everywhere}, err
}

// warn logs a failure, unless its cause is that the caller hung up.
func (s *shared) warn(r *http.Request, message string, err error) {
	if r.Context().Err() == nil {
		s.warnings.Do(func() { s.Log.Warn(message, "error", err) })
	}
}
