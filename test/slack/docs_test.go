package slack_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

func TestDocsShowWhatIsSent(t *testing.T) {
	page := func(name string) string {
		content, err := os.ReadFile(tools.Root(t, "docs", name))
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(content), "\r\n", "\n")
	}
	r := newRig(t)
	r.deliver(checkout())
	sent := r.visible(1)[0]
	r.has(page("slack.md"), "\n"+sent.Text+"\n")

	asMrkdwn := strings.NewReplacer(
		"**Policy violation in payments · prod-eu**", "Policy violation in payments · prod-eu",
		"**", "*", `\`, "", "🚨", ":rotating_light:", "[Runbook]("+checkout().Runbook+")", "<"+checkout().Runbook+"|Runbook>")
	quoted := regexp.MustCompile(`(?m)^> (.+)$`).FindAllStringSubmatch(page("first-alert.md"), -1)
	if len(quoted) == 0 {
		t.Fatal("first-alert.md quotes no message")
	}
	for _, line := range quoted {
		r.has(sent.Shown, asMrkdwn.Replace(line[1]))
	}
}
