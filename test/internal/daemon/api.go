package daemon

import (
	"io"
	"net/http"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// API asks the page for a path under /api/v1/, with a bearer token unless that is empty.
func (d *Daemon) API(tb proc.T, token, path string) (code int, body string) {
	tb.Helper()
	request, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, d.UIURL(tb)+"/api/v1/"+path, nil)
	if err != nil {
		tb.Fatal(err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		tb.Fatal(err)
	}
	return response.StatusCode, string(data)
}
