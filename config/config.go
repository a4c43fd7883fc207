// Package config loads the config file strictly, and checks all that can be
// checked without a cluster, a secret file or a receiver.
package config

import (
	"time"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/redact"
)

// Config is a valid config, with its defaults filled in.
type Config struct {
	Cluster string
	// ExternalURL is the base URL of the web page, with no final slash, or empty.
	ExternalURL string
	Tree        *routes.Tree
	Receivers   []Receiver
	Sources     Sources
	Lifecycle   Lifecycle
	Limits      Limits
	// SelfService is nil if ViolationRoutes are not used.
	SelfService *SelfService
	// Warnings are what is valid, but unlikely to be meant.
	Warnings []Problem
}

// Receiver is a named sink. Settings and Redact are deeply equal across loads
// unless the file changed them.
type Receiver struct {
	Name string
	// PreviousNames are receivers whose history this one takes over.
	PreviousNames []string
	// Sink is the key of Settings in the file, such as "slack".
	Sink     string
	Settings sinks.Settings
	// Redact is nil if nothing is hidden.
	Redact *redact.Config
}

// Sources says whose word is taken.
type Sources struct {
	Gatekeeper struct {
		Namespaces []string `mapstructure:"namespaces" default:"gatekeeper-system,cattle-gatekeeper-system,openshift-gatekeeper-system" doc:"The namespaces whose Gatekeeper Events and audit log may speak for other namespaces."`
		AuditLog   bool     `mapstructure:"audit_log" default:"true" doc:"Read every finding from the audit Pod's log."`
	} `mapstructure:"gatekeeper" doc:"Gatekeeper's Events and audit log."`
	Kyverno struct {
		Namespaces []string `mapstructure:"namespaces" default:"default" doc:"The namespaces whose Kyverno Events may speak for other namespaces."`
	} `mapstructure:"kyverno" doc:"Kyverno's Events."`
	Reports struct {
		Producers []string `mapstructure:"producers" doc:"The sources of PolicyReport results to read besides Kyverno's own."`
	} `mapstructure:"reports" doc:"PolicyReports."`
	Flux struct {
		Namespaces []string `mapstructure:"namespaces" default:"flux-system" doc:"The namespaces whose releases may speak for other namespaces."`
	} `mapstructure:"flux" doc:"Flux's Kustomizations and HelmReleases."`
	ArgoCD struct {
		Namespaces []string `mapstructure:"namespaces" default:"argocd,openshift-gitops" doc:"The namespaces whose Applications may speak for other namespaces."`
		Clusters   []string `mapstructure:"clusters" default:"in-cluster" doc:"The destination names and servers that are this cluster, besides https://kubernetes.default.svc."`
	} `mapstructure:"argocd" doc:"Argo CD's Applications."`
	Webhooks struct {
		Ignore []string `mapstructure:"ignore" doc:"The names of the webhooks whose denials are no violation. * stands for any text."`
	} `mapstructure:"webhooks" doc:"Admission webhooks other than Gatekeeper's and Kyverno's."`
	Preflight Preflight `mapstructure:"preflight" doc:"Which Events come from dry runs, and open nothing."`
}

// Preflight says what marks a dry run.
type Preflight struct {
	Users         []string `mapstructure:"users" doc:"The requesters that are confined to dry runs, by their whole user names."`
	ReservedNames bool     `mapstructure:"reserved_names" doc:"Whether an admission policy keeps names that end in --preflight from real objects."`
}

// Lifecycle says when violations begin and end.
type Lifecycle struct {
	ResolveDelay        time.Duration `mapstructure:"resolve_delay" default:"1m" doc:"How long an ending must hold before it is told."`
	ExpireDenialsAfter  time.Duration `mapstructure:"expire_denials_after" default:"2h" doc:"How long a refusal stays open with no evidence either way."`
	ExpireFindingsAfter time.Duration `mapstructure:"expire_findings_after" default:"6h" doc:"How long a finding stays open with no evidence either way."`
	OwnerWait           time.Duration `mapstructure:"owner_wait" default:"5s" doc:"How long a sighting waits for its owner to appear before it stands alone."`
	RememberEndedFor    time.Duration `mapstructure:"remember_ended_for" default:"24h" doc:"How long an ended violation is remembered, so that the page lists it and old Events do not reopen it."`
}

// Limits bounds memory, state and metrics.
type Limits struct {
	Violations             int
	ViolationsPerNamespace int
	UndeliveredEndings     int
	StateBytes             int
	MessageBytes           int
	MetricSeries           int
}

// Problem is an error or a warning, with its File, Line, Column and Message.
type Problem = strict.Problem

// InvalidError is the error for a file with faults. Its Problems are all of them.
type InvalidError = strict.InvalidError

// Load reads and parses a file.
func Load(path string) (*Config, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Read returns the content of a file, unless it is too large to be a config.
func Read(path string) ([]byte, error) { return strict.Read(path) }

// Parse reads YAML or JSON. Problems call the file name.
func Parse(name string, data []byte) (*Config, error) {
	var f file
	doc, err := strict.Decode(name, data, &f)
	if err != nil {
		return nil, err
	}
	root := doc.Root()
	f.checkSettings(root)
	externalURL := baseURL(f.ExternalURL, root.At("external_url"))
	b := newBuilder(&f, root)
	spec, mutes := b.rootRoute(&f.Route, root.At("route")), b.mutes(f.Mutes, root)
	selfService := b.selfService(f.SelfService, root)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	tree := routes.New(spec, mutes)
	b.warn(tree)
	return &Config{
		Cluster:     f.Cluster,
		ExternalURL: externalURL,
		Tree:        tree,
		Receivers:   b.receivers,
		Sources:     f.Sources,
		Lifecycle:   f.Lifecycle,
		Limits:      f.Limits.plain(),
		SelfService: selfService,
		Warnings:    doc.Warnings(),
	}, nil
}

// Default returns the config that sends everything to a receiver named stdout.
func Default() *Config {
	cfg, err := Parse("default", []byte("{route: {receiver: stdout}, receivers: [{name: stdout, stdout: {}}]}"))
	if err != nil {
		panic(err)
	}
	cfg.Warnings = nil
	return cfg
}
