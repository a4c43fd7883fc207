package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

type api struct {
	source Source
	cache  *cache
}

// endpoint answers one viewer. If it returns an error, it has written nothing.
type endpoint func(http.ResponseWriter, *http.Request, viewer) error

// refusal is an error that the caller is meant to read.
type refusal struct {
	code    int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(code int, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// overview is the body of /api/v1/overview.
type overview struct {
	status.Overview
	// User is the caller's name, where the page has a login.
	User string `json:"user,omitempty"`
	// Restricted says that the caller sees only some namespaces, and neither routes nor health.
	Restricted bool `json:"restricted,omitempty"`
	// Incomplete says that some source cannot be read, so violations may be missing.
	Incomplete bool `json:"incomplete,omitempty"`
}

func (a *api) overview(w http.ResponseWriter, _ *http.Request, v viewer) error {
	read := a.source.Overview
	if v.restricted {
		read = a.source.Brief
	}
	o := overview{Overview: read(), User: v.name(), Restricted: v.restricted}
	o.Incomplete = slices.ContainsFunc(o.Sources, func(s status.Source) bool { return s.State == "failing" || s.State == "forbidden" })
	if v.restricted {
		o.Overview = tenantOverview(o.Overview)
	}
	o.Receivers, o.Sources, o.History = array(o.Receivers), array(o.Sources), array(o.History)
	return writeJSON(w, http.StatusOK, o)
}

// unlessStandby keeps a script that reached the wrong replica from reading its
// empty list as a clean cluster.
func (a *api) unlessStandby(next endpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request, v viewer) error {
		o := a.source.Brief()
		switch {
		case v.caller != nil && (o.Mode == "standby" || o.Mode == "starting"):
			// Behind a Service, callers meet a replica that is taking over without having chosen it.
			return errNoLeader
		case o.Mode != "standby":
			return next(w, r, v)
		case o.Leader == "":
			return refuse(http.StatusServiceUnavailable, "this replica is standing by, and no Pod leads at the moment")
		default:
			return refuse(http.StatusServiceUnavailable, "this replica is standing by; ask Pod %q, which leads", o.Leader)
		}
	}
}

// prepare reads a request's query, and returns the violations that the viewer may put it to.
func (a *api) prepare(r *http.Request, v viewer) (query, *snapshot, error) {
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		return query{}, nil, refuse(http.StatusBadRequest, "%v", err)
	}
	if err := v.mayAskFor(r.Context(), q.values("namespace")); err != nil {
		return query{}, nil, err
	}
	visible, err := v.visible(r.Context(), a.cache.get())
	return q, visible, err
}

func (a *api) violations(w http.ResponseWriter, r *http.Request, v viewer) error {
	q, visible, err := a.prepare(r, v)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, visible.list(q))
}

func (a *api) download(w http.ResponseWriter, r *http.Request, v viewer) error {
	q, visible, err := a.prepare(r, v)
	if err != nil {
		return err
	}
	matches, facets := visible.match(q)
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="violations.csv"`)
	// The only possible error is a client that has gone away.
	_ = writeCSV(w, csvColumns(a.source.Brief().Cluster, facets.labels()), matches)
	return nil
}

// lines writes every match as a line of JSON. Unlike a series of pages, that is one consistent copy.
func (a *api) lines(w http.ResponseWriter, r *http.Request, v viewer) error {
	q, visible, err := a.prepare(r, v)
	if err != nil {
		return err
	}
	matches, _ := visible.match(q)
	w.Header().Set("Content-Type", "application/jsonl")
	out := json.NewEncoder(w)
	for _, row := range matches {
		if out.Encode(row) != nil {
			break // The client has gone away.
		}
	}
	return nil
}

func (a *api) violation(w http.ResponseWriter, r *http.Request, v viewer) error {
	fingerprint := strings.ToLower(r.PathValue("fingerprint"))
	d, found, err := a.detail(r.Context(), v, fingerprint)
	if err != nil {
		return err
	}
	if !found {
		return refuse(http.StatusNotFound, "no open or recently ended violation has the fingerprint %q", fingerprint)
	}
	d.Messages, d.Objects, d.Users = array(d.Messages), array(d.Objects), array(d.Users)
	d.Evidence, d.Deliveries, d.Path = array(d.Evidence), array(d.Deliveries), stepWithArrays(d.Path)
	return writeJSON(w, http.StatusOK, d)
}

// detail settles a tenant's rights before the lookup. Anyone can compute a
// fingerprint, so another tenant's violation is answered as one that does not exist.
func (a *api) detail(ctx context.Context, v viewer, fingerprint string) (d status.Detail, found bool, err error) {
	if !v.restricted {
		d, found = a.source.Violation(fingerprint)
		return d, found, nil
	}
	visible, err := v.visible(ctx, a.cache.get())
	if err != nil {
		return d, false, err
	}
	row := visible.find(fingerprint)
	if row == nil {
		return d, false, nil
	}
	d, found = a.source.Listed(row)
	return tenantDetail(d), found, nil
}

func (a *api) routes(w http.ResponseWriter, _ *http.Request, v viewer) error {
	if v.restricted {
		return refuse(http.StatusForbidden, "the routes are shown to those who may list Events in all namespaces, and %q may not", v.name())
	}
	return writeJSON(w, http.StatusOK, routeWithArrays(a.source.Routes()))
}

func unknown(_ http.ResponseWriter, r *http.Request, _ viewer) error {
	return refuse(http.StatusNotFound, "%q is not part of the API; under /api/v1/ are overview, violations, violations.csv, violations.jsonl, violations/FINGERPRINT and routes", r.URL.Path)
}

// array keeps the promise that an empty list is [], never null.
func array[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}

// stepWithArrays and routeWithArrays copy, because the source may share its trees.
func stepWithArrays(s status.Step) status.Step {
	children := make([]status.Step, len(s.Children))
	for i, child := range s.Children {
		children[i] = stepWithArrays(child)
	}
	s.Matchers, s.Children = array(s.Matchers), children
	return s
}

func routeWithArrays(r status.Route) status.Route {
	children := make([]status.Route, len(r.Children))
	for i, child := range r.Children {
		children[i] = routeWithArrays(child)
	}
	r.Matchers, r.Children = array(r.Matchers), children
	return r
}

// writeError tells the caller a refusal. Any other error is a failed review of
// access, whose text is for the log alone: it can name another tenant's namespace.
func writeError(w http.ResponseWriter, err error) {
	told, ok := errors.AsType[*refusal](err)
	if !ok {
		told = &refusal{http.StatusServiceUnavailable, "the exporter cannot check your access at the moment; its log says why"}
	}
	if told.code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	// A map of strings always encodes.
	_ = writeJSON(w, told.code, map[string]string{"error": told.message})
}

func writeJSON(w http.ResponseWriter, code int, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return refuse(http.StatusInternalServerError, "%v", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	// The only possible error is a client that has gone away.
	_, _ = w.Write(append(data, '\n'))
	return nil
}
