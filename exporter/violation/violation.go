// Package violation is the vocabulary of violation-exporter: what identifies a
// violation, what can be true of it, and the record that receivers get.
package violation

import (
	"crypto/sha256"
	"encoding/hex"
)

// The engines that are built in. A report producer that the config opts into
// is named by its source.
const (
	Gatekeeper      = "gatekeeper"
	Kyverno         = "kyverno"
	PodSecurity     = "pod-security"
	AdmissionPolicy = "admission-policy"
	OpenShiftSCC    = "openshift-scc"
	// Webhook is any admission webhook that no other engine has.
	Webhook = "webhook"
)

// Action is what a policy does about a violation.
type Action string

// The actions, weakest first.
const (
	DryRun Action = "dryrun"
	Audit  Action = "audit"
	Warn   Action = "warn"
	Deny   Action = "deny"
)

// Stronger reports whether a outranks b. Any action outranks the empty one.
func (a Action) Stronger(b Action) bool { return a.rank() > b.rank() }

func (a Action) rank() int {
	switch a {
	case DryRun:
		return 1
	case Audit:
		return 2
	case Warn:
		return 3
	case Deny:
		return 4
	default:
		return 0
	}
}

// Severity is how urgent a violation is.
type Severity string

// The severities, least urgent first.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Ref names an object in the violation's namespace.
type Ref struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Group is the kind's API group. It is empty for the core group, and where no source gave it.
	Group string `json:"group"`
}

// String returns Kind/name, or the kind alone for an object that was refused
// before it had a name.
func (r Ref) String() string {
	if r.Name == "" {
		return r.Kind
	}
	return r.Kind + "/" + r.Name
}

// Identity is what all sightings of one violation share within a cluster.
type Identity struct {
	// Namespace is that of the offending object. A Namespace belongs to itself;
	// any other cluster-scoped object has the empty one.
	Namespace  string `json:"namespace"`
	Workload   Ref    `json:"workload"`
	Engine     string `json:"engine"`
	Policy     string `json:"policy"`
	PolicyKind string `json:"policy_kind"`
	Rule       string `json:"rule"`
}

// Fingerprint returns the first 16 bytes, in hex, of the SHA-256 of cluster,
// namespace, workload kind, workload name, engine, policy kind, policy and
// rule, each followed by a zero byte.
func (id Identity) Fingerprint(cluster string) string {
	buf := make([]byte, 0, 256)
	for _, part := range [...]string{cluster, id.Namespace, id.Workload.Kind, id.Workload.Name, id.Engine, id.PolicyKind, id.Policy, id.Rule} {
		buf = append(append(buf, part...), 0)
	}
	sum := sha256.Sum256(buf)
	return hex.EncodeToString(sum[:16])
}

// Facts are the properties of a violation whose change is worth telling.
type Facts struct {
	Action Action `json:"action"`
	// Blocked says that the policy really refused a request.
	Blocked bool `json:"blocked"`
	// Stuck says that it is refusing a controller's Pods.
	Stuck    bool     `json:"stuck"`
	Severity Severity `json:"severity"`
	// Enforced says that the policy refuses what breaks it. For a finding, the
	// next rollout or the next replacement of a Pod will be refused.
	Enforced bool `json:"enforced"`
}
