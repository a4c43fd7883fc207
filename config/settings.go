package config

import (
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
)

const (
	maxName = 253
	// minMessageBytes leaves room for some text before the mark of a cut.
	minMessageBytes = 64
)

// checkSettings checks what refers to nothing else in the file.
func (f *file) checkSettings(root *strict.Place) {
	if f.Cluster == "" {
		root.At("cluster").Warnf("cluster is not set, so notifications do not say which cluster they are about; violations that are open when it is set stay without it")
	}
	checkName("cluster", f.Cluster, root.At("cluster"))
	warnOfSplitRoutes(&f.Route, root.At("route"))

	checkNamespaces(f.Sources.Gatekeeper.Namespaces, root.At("sources", "gatekeeper"))
	checkNamespaces(f.Sources.Kyverno.Namespaces, root.At("sources", "kyverno"))
	checkNamespaces(f.Sources.Flux.Namespaces, root.At("sources", "flux"))
	checkNamespaces(f.Sources.ArgoCD.Namespaces, root.At("sources", "argocd"))
	for i, producer := range f.Sources.Reports.Producers {
		if strings.TrimSpace(producer) == "" {
			root.At("sources", "reports").Item("producers", i).Errorf("a producer must not be empty")
		}
	}
	for i, name := range f.Sources.Webhooks.Ignore {
		if len(validation.IsDNS1123Subdomain(strings.ReplaceAll(name, "*", "x"))) > 0 {
			root.At("sources", "webhooks").Item("ignore", i).Errorf("%.100q cannot be a webhook: give the name that its denials quote, in lower case, such as *.cert-manager.io", name)
		}
	}
	for i, user := range f.Sources.Preflight.Users {
		if strings.TrimSpace(user) == "" || strings.Contains(user, "*") {
			root.At("sources", "preflight").Item("users", i).Errorf("give a user's whole name with no wildcard, such as system:serviceaccount:NAMESPACE:NAME")
		}
	}

	for key, value := range map[string]time.Duration{
		"expire_denials_after":  f.Lifecycle.ExpireDenialsAfter,
		"expire_findings_after": f.Lifecycle.ExpireFindingsAfter,
	} {
		if value == 0 {
			root.At("lifecycle", key).Warnf("%s: 0 means at once, not never", key)
		}
	}

	atLeast := func(key string, value, least int) {
		if value < least {
			root.At("limits", key).Errorf("%s must be at least %d", key, least)
		}
	}
	l := f.Limits.plain()
	atLeast("violations", l.Violations, 1)
	atLeast("violations_per_namespace", l.ViolationsPerNamespace, 1)
	atLeast("undelivered_endings", l.UndeliveredEndings, 1)
	atLeast("state_bytes", l.StateBytes, 1)
	atLeast("message_bytes", l.MessageBytes, minMessageBytes)
	atLeast("metric_series", l.MetricSeries, 1)
}

func checkNamespaces(names []string, source *strict.Place) {
	for i, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			source.Item("namespaces", i).Errorf("%.100q cannot be a namespace: give each name as a list item, in lower case and with no wildcard", name)
		}
	}
}

// checkName checks text that ends up in labels, logs and terminals.
func checkName(what, name string, at *strict.Place) {
	if len(name) > maxName || name != strings.TrimSpace(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		at.Errorf("%s must be one line of at most %d bytes, with no space around it and no invisible character", what, maxName)
	}
}
