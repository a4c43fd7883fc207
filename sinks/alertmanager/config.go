// Package alertmanager sends violations as alerts to every replica of an
// Alertmanager, through its API v2.
package alertmanager

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
)

// Config is the settings of an Alertmanager receiver.
type Config struct {
	URLs            []string          `mapstructure:"urls" doc:"The base URL of every replica, not that of a load balancer."`
	RefreshInterval time.Duration     `mapstructure:"refresh_interval" doc:"How often firing alerts are sent again, each time valid for ten minutes or four intervals, whichever is longer; 1m by default."`
	Annotations     map[string]string `mapstructure:"annotations" doc:"Go templates that add annotations or replace the built-in ones; an empty one removes it."`
	GeneratorURL    string            `mapstructure:"generator_url" doc:"The address that an alert links to as its source; the violation's page by default, if external_url is set."`
	MaxBatch        int               `mapstructure:"max_batch" doc:"The most violations in one request; 256 by default."`
	Timeout         time.Duration     `mapstructure:"timeout" doc:"How long a replica may take over one batch; 10s by default."`
	HTTP            httpclient.Config `mapstructure:",squash"`
}

// classicName is what every version of Alertmanager takes as the name of a
// label or annotation.
var classicName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// Validate implements sinks.Settings.
func (c *Config) Validate() []sinks.Problem {
	var p check.Problems
	if len(c.URLs) == 0 {
		p.Add("", "urls is required: list every replica")
	}
	seen := map[string]bool{}
	for i, raw := range c.URLs {
		path := []string{"urls", strconv.Itoa(i)}
		if address, err := endpoint(raw); err != nil {
			p.AddAt(path, "%v", err)
		} else if seen[address.String()] {
			p.AddAt(path, "this replica is listed twice")
		} else {
			seen[address.String()] = true
		}
	}
	if c.RefreshInterval != 0 && c.RefreshInterval < 100*time.Millisecond {
		p.Add("refresh_interval", "refresh_interval must be at least 100ms")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Annotations)) {
		path := []string{"annotations", name}
		if !classicName.MatchString(name) {
			p.AddAt(path, "%q is not an annotation name: use letters, digits and _", name)
		}
		if _, err := tmpl.Parse(name, c.Annotations[name], tmpl.Sample()); err != nil {
			p.AddAt(path, "%v", err)
		}
	}
	if c.GeneratorURL != "" {
		if _, err := httpclient.ParseURL(c.GeneratorURL); err != nil {
			p.Add("generator_url", "%v", err)
		} else if _, err := url.ParseRequestURI(strings.TrimSpace(c.GeneratorURL)); err != nil {
			p.Add("generator_url", "Alertmanager would refuse this URL, and every alert with it; a # needs a / before it")
		}
	}
	check.NotNegative(&p, "max_batch", c.MaxBatch)
	check.NotNegative(&p, "timeout", c.Timeout)
	return append(p, c.HTTP.Validate()...)
}

// Traits implements sinks.Settings.
func (c *Config) Traits() sinks.Traits {
	return sinks.Traits{
		MaxBatch: cmp.Or(c.MaxBatch, 256),
		Timeout:  cmp.Or(c.Timeout, 10*time.Second),
		Refresh:  cmp.Or(c.RefreshInterval, time.Minute),

		MutedByDefault: true,
	}
}

// validity is how long a firing alert lasts without a refresh. It outlasts a
// failover, a restart or a short outage however short the interval is.
func (c *Config) validity() time.Duration {
	return max(4*c.Traits().Refresh, 10*time.Minute)
}

// endpoint returns where a replica takes alerts, given its base URL or that
// very address.
func endpoint(base string) (*url.URL, error) {
	const api = "/api/v2/alerts"
	u, err := httpclient.ParseURL(base)
	if err != nil {
		return nil, err
	}
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), api)+api, ""
	return u, nil
}
