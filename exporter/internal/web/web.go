// Package web serves the read-only page, and the same data as JSON and CSV.
// The URLs and JSON names are public; docs/web.md describes them.
package web

import (
	"embed"
	"net/http"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// Source is the pipeline as the page sees it. It is called concurrently.
//
// Overview, Violations, Violation and Routes visit every violation while
// deliveries wait. So a tenant's request reaches none of them, apart from the
// one copy of Violations that all requests share.
type Source interface {
	// Brief is Overview without its receivers, history, notices and faults.
	Brief() status.Overview
	Overview() status.Overview
	// Violations returns an unsorted copy that the caller may keep.
	Violations() []status.Row
	Retention() status.Retention
	Violation(fingerprint string) (status.Detail, bool)
	// Listed is Violation for a row of Violations.
	Listed(*status.Row) (status.Detail, bool)
	Routes() status.Route
}

//go:embed assets
var assets embed.FS

// Tenants write much of what the page shows. Trusted Types make the browser
// refuse any string as markup, should a script ever try.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// New returns the handler of the page and its API, with no login. It answers
// requests for localhost, a loopback address or one of allowedHosts, on any port.
func New(source Source, allowedHosts []string) http.Handler {
	open := newAPI(source, func(answer endpoint) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if err := answer(w, r, viewer{}); err != nil {
				writeError(w, err)
			}
		}
	})
	return withHeaders(onlyHosts(allowedHosts, withPage(open)))
}

// newAPI routes the API's paths. guard decides who the viewer is.
func newAPI(source Source, guard func(endpoint) http.HandlerFunc) http.Handler {
	a := &api{source: source, cache: &cache{source: source}}
	mux := http.NewServeMux()
	mux.Handle("GET /api/v1/overview", guard(a.overview))
	mux.Handle("GET /api/v1/violations", guard(a.unlessStandby(a.violations)))
	mux.Handle("GET /api/v1/violations.csv", guard(a.unlessStandby(a.download)))
	mux.Handle("GET /api/v1/violations.jsonl", guard(a.unlessStandby(a.lines)))
	mux.Handle("GET /api/v1/violations/{fingerprint}", guard(a.unlessStandby(a.violation)))
	mux.Handle("GET /api/v1/routes", guard(a.routes))
	mux.Handle("GET /api/", guard(unknown))
	return mux
}

// withPage serves the page's own files, which hold no data, beside an API.
func withPage(api http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, assets, "assets/index.html")
	})
	mux.HandleFunc("GET /assets/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, assets, "assets/"+r.PathValue("name"))
	})
	mux.Handle("GET /api/", api)
	return mux
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
