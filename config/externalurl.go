package config

import (
	"net/url"
	"strings"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
)

// maxExternalURL keeps a link within what every service takes.
const maxExternalURL = 1024

// baseURL checks external_url, and returns it escaped and with no final slash,
// so that a page's path can be appended.
func baseURL(written string, at *strict.Place) string {
	written = strings.TrimSpace(written)
	if written == "" {
		return ""
	}
	u, err := url.Parse(written)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		at.Errorf("external_url must be an http or https URL, such as https://violations.example.com")
	case u.User != nil:
		at.Errorf("external_url must hold no user name or password, since every notification shows it")
	case strings.ContainsAny(written, "?#"):
		at.Errorf("external_url must end before any ? or #, since each link adds its own")
	case len(u.String()) > maxExternalURL:
		at.Errorf("external_url must have at most %d bytes", maxExternalURL)
	default:
		return strings.TrimRight(u.String(), "/")
	}
	return ""
}
