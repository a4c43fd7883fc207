package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/access"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// rbac stands in for the API server, which test/e2e has for real. A token is
// its user's name, and each user may list Events in one namespace: "" is all.
type rbac struct {
	mu     sync.Mutex
	rights map[string]string
	// broken names a namespace whose review fails.
	broken  string
	reviews int
}

func (r *rbac) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

type reviews[Review any] func(*Review) error

func (f reviews[Review]) Create(_ context.Context, review *Review, _ metav1.CreateOptions) (*Review, error) {
	return review, f(review)
}

func (r *rbac) reviewToken(review *authenticationv1.TokenReview) error {
	r.change(func() { _, review.Status.Authenticated = r.rights[review.Spec.Token] })
	review.Status.User.Username = review.Spec.Token
	return nil
}

func (r *rbac) reviewAccess(review *authorizationv1.SubjectAccessReview) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reviews++
	asked := review.Spec.ResourceAttributes.Namespace
	if asked != "" && asked == r.broken {
		return errors.New("no answer about " + asked)
	}
	granted, known := r.rights[review.Spec.User]
	review.Status.Allowed = known && (granted == "" || granted == asked)
	return nil
}

func sharedPage(source Source) (http.Handler, *rbac) {
	r := &rbac{rights: map[string]string{"payments": "payments", "admin": ""}}
	page, _ := NewShared(source, Sharing{
		Reviewer: access.New(reviews[authenticationv1.TokenReview](r.reviewToken), reviews[authorizationv1.SubjectAccessReview](r.reviewAccess)),
		Leader:   func() (string, bool) { return "", false }, Log: slog.New(slog.DiscardHandler),
	})
	return page, r
}

// authorized sends an Authorization header with each request.
func authorized(h http.Handler, header string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", header)
		h.ServeHTTP(w, r)
	})
}

// Two clusters differ in all that is not the tenant's, and the tenant cannot tell them apart.
func TestATenantLearnsNothingOfOthers(t *testing.T) {
	crowded, alone := smallCluster(), smallCluster()
	alone.rows = slices.DeleteFunc(alone.rows, func(r status.Row) bool { return r.Namespace != "payments" })
	alone.overview.Receivers, alone.overview.History, alone.routes = nil, nil, status.Route{}
	alone.detail.Path.Children = alone.detail.Path.Children[1:]
	crowded.retention.Cut = map[string]time.Time{"search": noon}
	crowded.overview.Leader, crowded.overview.ConfigError, crowded.overview.StateError = "exporter-1", "search", "search"
	crowded.overview.Notices, crowded.overview.Sources[1].Error = []status.Notice{{Text: "search"}}, "search"
	crowded.detail.Path.Children[1].Matchers = []string{`namespace=~"payments|search"`}
	for source, text := range map[*madeUp]string{crowded: "#search", alone: "something"} {
		source.detail.Deliveries = []status.Delivery{
			{Receiver: "teams", State: status.Failed, Error: text, Why: text},
			{Receiver: "teams", State: status.Failed, GivenUp: true, Why: text},
			{Receiver: "teams", State: status.Muted, Hold: status.Hold{Cause: "mute", Name: text, Until: noon}, Why: text},
		}
	}
	targets := []string{"overview", "routes", "nowhere"}
	for _, r := range crowded.rows {
		targets = append(targets, "violations/"+r.Fingerprint)
	}
	for _, query := range []string{
		"", "q=debug", "q=" + crowded.rows[0].Fingerprint, "namespace=search", "namespace=", "namespace=payments", "namespace=payments&namespace=search",
		"policy=pod-hygiene", "namespace.labels.env=staging", "group=namespace", "group=namespace.labels.Team", "route=route", "offset=3", "bad",
	} {
		targets = append(targets, "violations?"+query, "violations.csv?"+query, "violations.jsonl?"+query)
	}
	answer := func(source Source, target string) string {
		h, _ := sharedPage(source)
		w := get(authorized(h, "Bearer payments"), "/api/v1/"+target)
		return http.StatusText(w.Code) + " " + w.Body.String()
	}
	for _, target := range targets {
		if diff := cmp.Diff(answer(alone, target), answer(crowded, target)); diff != "" {
			t.Errorf("%s (-alone +crowded):\n%s", target, diff)
		}
	}
	if got := answer(crowded, "violations/"+checkout().Fingerprint); !strings.HasPrefix(got, "OK") {
		t.Errorf("the tenant's own violation: %s", got)
	}
}

func TestATenantsRequestsHoldUpNoDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := smallCluster()
		h, _ := sharedPage(source)
		for _, target := range []string{"overview", "routes", "violations", "violations.csv", "violations.jsonl", "violations/" + checkout().Fingerprint} {
			get(authorized(h, "Bearer payments"), "/api/v1/"+target)
		}
		if source.walks != 0 || source.loads != 1 {
			t.Errorf("%d walks and %d copies, want only one copy", source.walks, source.loads)
		}
	})
}

func TestRefusals(t *testing.T) {
	h, cluster := sharedPage(smallCluster())
	for _, header := range []string{"", "Bearer", "Bearer ", "Basic admin", "admin", "Bearer stale", "Bearer " + strings.Repeat("a", maxTokenBytes+1)} {
		for _, target := range everyPath()[2:] {
			w := get(authorized(h, header), target)
			if w.Code != http.StatusUnauthorized || w.Header().Get("WWW-Authenticate") != "Bearer" {
				t.Errorf("GET %s with %.20q: %d", target, header, w.Code)
			}
		}
	}
	if got := list(t, authorized(h, "bearer  admin"), "").Total; got != 6 {
		t.Errorf("an administrator sees %d violations, want 6", got)
	}
	tenant := authorized(h, "Bearer payments")
	wantError(t, tenant, "/api/v1/routes", http.StatusForbidden, "list Events in all namespaces")
	wantError(t, tenant, "/api/v1/violations?namespace=", http.StatusForbidden, "cluster-scoped")
	wantError(t, tenant, "/api/v1/violations?namespace=nowhere", http.StatusForbidden, `may not list Events in the namespace "nowhere"`)
	wantError(t, tenant, "/api/v1/violations?namespace=Pay+ments", http.StatusBadRequest, "is not the name of a namespace")

	cluster.change(func() { cluster.broken = "search" })
	for _, target := range []string{"violations", "violations.csv", "violations/" + checkout().Fingerprint, "violations/0123"} {
		if w := get(tenant, "/api/v1/"+target); w.Code != http.StatusServiceUnavailable || strings.Contains(w.Body.String(), "search") {
			t.Errorf("%s while a review fails: %d %s", target, w.Code, w.Body)
		}
	}
}

func TestRightsAreRememberedBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, cluster := sharedPage(smallCluster())
		tenant := authorized(h, "Bearer payments")
		list(t, tenant, "")
		asked := cluster.reviews
		cluster.rights["payments"] = "search"
		if got := list(t, tenant, "").Total; got != 3 || cluster.reviews != asked {
			t.Errorf("asking again gives %d violations after %d more reviews, want 3 after none", got, cluster.reviews-asked)
		}

		time.Sleep(access.Life + time.Second)
		if got := list(t, tenant, "").Total; got != 0 {
			t.Errorf("a right that was taken away still shows %d violations", got)
		}
		if got := list(t, tenant, "namespace=search").Total; got != 2 {
			t.Errorf("a new right, asked for by name, shows %d violations, want 2", got)
		}

		delete(cluster.rights, "payments")
		time.Sleep(access.Life + time.Second)
		wantError(t, tenant, "/api/v1/overview", http.StatusUnauthorized, "does not accept this token")
	})
}

func TestAStandbyWithNoWayToTheLeaderShowsNothing(t *testing.T) {
	page, _ := NewShared(smallCluster(), Sharing{Leader: func() (string, bool) { return "", true }, Log: slog.New(slog.DiscardHandler)})
	wantError(t, authorized(page, "Bearer admin"), "/api/v1/violations", http.StatusServiceUnavailable, "no replica that leads")
}

func TestATakeoverIsNoCleanCluster(t *testing.T) {
	source := sourceOf()
	source.overview.Mode = "starting"
	h, _ := sharedPage(source)
	for _, target := range []string{"violations", "violations.csv", "violations/0123"} {
		wantError(t, authorized(h, "Bearer payments"), "/api/v1/"+target, http.StatusServiceUnavailable, "try again")
	}
}

func TestSharedHosts(t *testing.T) {
	for want, hosts := range map[int][]string{http.StatusOK: nil, http.StatusForbidden: {"violations.example.com"}} {
		page, _ := NewShared(smallCluster(), Sharing{AllowedHosts: hosts})
		w := httptest.NewRecorder()
		page.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://exporter-ui.policy.svc/", nil))
		if w.Code != want {
			t.Errorf("with the allowed hosts %q: %d, want %d", hosts, w.Code, want)
		}
	}
}
