package config

import (
	"strings"
	"testing"
)

func TestNamesInSourcesAreChecked(t *testing.T) {
	for sources, want := range map[string]string{
		"{webhooks: {ignore: ['*.cert-manager.io', policy.sigstore.dev, '*']}}": "",
		"{webhooks: {ignore: ['[a-z.example.com']}}":                            "cannot be a webhook",
		"{webhooks: {ignore: ['']}}":                                            "cannot be a webhook",
		"{flux: {namespaces: ['flux-*']}}":                                      "cannot be a namespace",
		"{argocd: {namespaces: [ArgoCD]}}":                                      "cannot be a namespace",
	} {
		_, err := Parse("c.yaml", []byte("{route: {receiver: r}, receivers: [{name: r, stdout: {}}], sources: "+sources+"}"))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", sources, err, want)
		}
	}
}
