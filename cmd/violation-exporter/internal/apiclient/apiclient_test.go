package apiclient

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// exporter answers in process, so no request reaches a network. It notes each Authorization header.
type exporter struct {
	// refusal is the status for a request with no token.
	refusal int
	heard   []string
}

func (e *exporter) RoundTrip(r *http.Request) (*http.Response, error) {
	w, header := httptest.NewRecorder(), r.Header.Get("Authorization")
	if header != "" {
		e.heard = append(e.heard, r.URL.Host+r.URL.Path+" "+header)
	}
	if header == "" && e.refusal != 0 || r.URL.Host == "moved.test" {
		w.Header().Set("Location", "https://elsewhere.test/")
		w.WriteHeader(e.refusal)
	}
	_, err := w.WriteString(`{"mode":"leading"}`)
	return w.Result(), err
}

func TestWhereATokenGoes(t *testing.T) {
	token := rest.Config{BearerToken: "secret"}
	plugin := rest.Config{ExecProvider: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode, Command: "echo",
		Args: []string{`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"minted"}}`},
	}}
	for name, test := range map[string]struct {
		options     Options
		credentials rest.Config
		refusal     int
		heard       []string
		failure     string
	}{
		"no login":    {Options{Server: "https://page.test"}, token, 0, nil, ""},
		"TLS":         {Options{Server: "https://page.test/prefix/#/violations"}, token, 401, []string{"page.test/prefix/api/v1/overview Bearer secret"}, ""},
		"a proxy":     {Options{Server: "https://page.test"}, plugin, 403, []string{"page.test/api/v1/overview Bearer minted"}, ""},
		"loopback":    {Options{Server: "http://[::1]:8081"}, token, 401, []string{"[::1]:8081/api/v1/overview Bearer secret"}, ""},
		"plain HTTP":  {Options{Server: "http://localhost.test"}, token, 401, nil, "--allow-http"},
		"asked for":   {Options{Server: "http://page.test", AllowHTTP: true}, token, 401, []string{"page.test/api/v1/overview Bearer secret"}, ""},
		"a redirect":  {Options{Server: "https://moved.test"}, token, 302, []string{"moved.test/api/v1/overview Bearer secret"}, "302 Found"},
		"a password":  {Options{Server: "https://page.test"}, rest.Config{Username: "admin", Password: "secret"}, 401, nil, "--token"},
		"not an URL":  {Options{Server: "page.test:8081"}, token, 401, nil, "--server must be"},
		"a bad proxy": {Options{Server: "https://page.test"}, token, 502, nil, "502 Bad Gateway"},
	} {
		server := &exporter{refusal: test.refusal}
		test.options.Credentials = func() (*rest.Config, error) { return &test.credentials, nil }
		_, err := connect(t.Context(), test.options, server)
		if (err == nil) != (test.failure == "") || err != nil && !strings.Contains(err.Error(), test.failure) {
			t.Errorf("%s: the error is %v, want %q", name, err, test.failure)
		}
		if !slices.Equal(server.heard, test.heard) {
			t.Errorf("%s: the credentials went to %q, want %q", name, server.heard, test.heard)
		}
	}
}
