package web

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// onlyHosts refuses foreign Host headers. Listening on loopback is not enough:
// a web site can point its own name at 127.0.0.1 and then read a port-forward
// through its visitor's browser.
func onlyHosts(hosts []string, next http.Handler) http.Handler {
	allowed := map[string]bool{"localhost": true}
	for _, host := range hosts {
		if name := hostName(host); name != "" {
			allowed[name] = true
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := hostName(r.Host)
		if !allowed[name] && !isLoopback(name) {
			http.Error(w, fmt.Sprintf("The host %q is not allowed. Open this page as localhost, or add the name to --ui-allowed-hosts.", name), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// hostName drops what does not tell two hosts apart.
func hostName(host string) string {
	host = strings.TrimSpace(host)
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}

func isLoopback(name string) bool {
	addr, err := netip.ParseAddr(name)
	return err == nil && addr.IsLoopback()
}
