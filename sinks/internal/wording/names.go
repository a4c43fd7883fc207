package wording

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Kind returns the kind of ref as kubectl takes it. A custom resource's has its
// API group, since it may share its name with another kind.
func Kind(ref violation.Ref) string {
	builtIn := !strings.Contains(ref.Group, ".") || strings.HasSuffix(ref.Group, ".k8s.io")
	if builtIn {
		return ref.Kind
	}
	return ref.Kind + "." + ref.Group
}

// Workload returns such as Deployment/api or Service.serving.knative.dev/api.
func Workload(n *violation.Notification) string {
	return violation.Ref{Kind: Kind(n.Workload), Name: n.Workload.Name}.String()
}

// Policy names the policy, with the rule where that says more.
func Policy(n *violation.Notification) string {
	if n.Rule == "" || n.Rule == n.Policy {
		return n.Policy
	}
	return n.Policy + "/" + n.Rule
}

// About returns the policy's own title and description, or "".
func About(n *violation.Notification) string {
	if n.PolicyTitle == "" || n.PolicyDescription == "" {
		return cmp.Or(n.PolicyTitle, n.PolicyDescription)
	}
	return sentence(n.PolicyTitle) + " " + n.PolicyDescription
}

// Scope names the namespace. No real one has a space in its name.
func Scope(n *violation.Notification) string { return cmp.Or(n.Namespace, "cluster scope") }

// Release returns such as "HelmRelease flux-system/edge", or "" if no release
// was refused.
func Release(n *violation.Notification) string {
	return strings.TrimSpace(n.Release.Kind + " " + path.Join(n.Release.Namespace, n.Release.Name))
}

// Time returns such as "2 Jan 15:04 UTC".
func Time(t time.Time) string { return t.UTC().Format("2 Jan 15:04 UTC") }

// Count returns such as "1 violation" and "3,000 violations".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(n) + " " + noun + "s"
}

// Number groups the digits of n in threes.
func Number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}
