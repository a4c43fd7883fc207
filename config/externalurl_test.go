package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestExternalURL(t *testing.T) {
	for _, c := range []struct{ written, want, fault string }{
		{written: "", want: ""},
		{written: "https://violations.example.com/", want: "https://violations.example.com"},
		{written: " HTTP://tools.example.com:8080/policy page/ ", want: "http://tools.example.com:8080/policy%20page"},
		{written: "violations.example.com", fault: "must be an http or https URL"},
		{written: "javascript:alert(1)", fault: "must be an http or https URL"},
		{written: "https://admin:hunter2@example.com", fault: "no user name or password"},
		{written: "https://example.com/#/violations", fault: "before any ? or #"},
		{written: "https://example.com/" + strings.Repeat("a", 1024), fault: "at most 1024 bytes"},
	} {
		cfg, err := Parse("config.yaml", fmt.Appendf(nil, "external_url: %q\nroute: {receiver: a}\nreceivers: [{name: a, stdout: {}}]", c.written))
		switch {
		case c.fault == "" && (err != nil || cfg.ExternalURL != c.want):
			t.Errorf("%q: got %+v, %v; want %q", c.written, cfg, err, c.want)
		case c.fault != "" && (err == nil || !strings.Contains(err.Error(), "config.yaml:1:") || !strings.Contains(err.Error(), c.fault)):
			t.Errorf("%.40q: got %v; want %q on line 1", c.written, err, c.fault)
		}
	}
}
