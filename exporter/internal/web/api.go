package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

type api struct {
	source Source
	cache  *cache
}

func (a *api) overview(w http.ResponseWriter, _ *http.Request) {
	o := a.source.Overview()
	o.Receivers, o.Sources, o.History = array(o.Receivers), array(o.Sources), array(o.History)
	writeJSON(w, http.StatusOK, o)
}

// unlessStandby keeps a script that reached the wrong replica from reading its
// empty list as a clean cluster.
func (a *api) unlessStandby(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch o := a.source.Overview(); {
		case o.Mode != "standby":
			next(w, r)
		case o.Leader == "":
			writeError(w, http.StatusServiceUnavailable, "this replica is standing by, and no Pod leads at the moment")
		default:
			writeError(w, http.StatusServiceUnavailable, fmt.Sprintf("this replica is standing by; ask Pod %q, which leads", o.Leader))
		}
	}
}

func (a *api) violations(w http.ResponseWriter, r *http.Request) {
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	writeJSON(w, http.StatusOK, a.cache.get().list(q))
}

func (a *api) download(w http.ResponseWriter, r *http.Request) {
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="violations.csv"`)
	// The only possible error is a client that has gone away.
	_ = writeCSV(w, a.source.Overview().Cluster, a.cache.get().matching(q))
}

func (a *api) violation(w http.ResponseWriter, r *http.Request) {
	fingerprint := strings.ToLower(r.PathValue("fingerprint"))
	d, ok := a.source.Violation(fingerprint)
	if !ok {
		writeError(w, http.StatusNotFound, fmt.Sprintf("no open or recently ended violation has the fingerprint %q", fingerprint))
		return
	}
	d.Messages, d.Objects, d.Users = array(d.Messages), array(d.Objects), array(d.Users)
	d.Evidence, d.Deliveries, d.Path = array(d.Evidence), array(d.Deliveries), stepWithArrays(d.Path)
	writeJSON(w, http.StatusOK, d)
}

func (a *api) routes(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, routeWithArrays(a.source.Routes()))
}

func (*api) unknown(w http.ResponseWriter, r *http.Request) {
	writeError(w, http.StatusNotFound, fmt.Sprintf("%q is not part of the API; under /api/v1/ are overview, violations, violations.csv, violations/FINGERPRINT and routes", r.URL.Path))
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

func writeError(w http.ResponseWriter, code int, message string) {
	writeJSON(w, code, map[string]string{"error": message})
}

func writeJSON(w http.ResponseWriter, code int, body any) {
	data, err := json.Marshal(body)
	if err != nil {
		writeError(w, http.StatusInternalServerError, err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	// The only possible error is a client that has gone away.
	_, _ = w.Write(append(data, '\n'))
}
