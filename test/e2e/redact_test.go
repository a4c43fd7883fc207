package e2e_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const (
	redactionKey = "0123456789abcdef0123456789abcdef"
	image, user  = "ghcr.io/acme/falcon:2", "lee@example.com"
	digest       = "@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
)

// hashed follows the recipe in docs/receivers.md.
func hashed(value string) string {
	mac := hmac.New(sha256.New, []byte(redactionKey))
	mac.Write([]byte(value))
	return hex.EncodeToString(mac.Sum(nil))[:16]
}

func (s scene) refuseSensitive(name string) {
	s.t.Helper()
	s.emit(refusal{namespace: "shop", name: name, user: user, message: "container <web> pulls <" + image + digest + ">, says " + user}.event())
}

func TestRedactionHoldsAtEverySink(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	all := startEverySink(t)
	d := s.run(all.config(fmt.Sprintf("redact: {key_file: %q, patterns: ['project-[a-z]+']},", proc.WriteFile(t, "key", redactionKey+"\n"))))
	s.refuseSensitive("project-heron")
	for sink, text := range all.await(d, "image-"+hashed(image)+digest) {
		contains(t, sink, text, "user-"+hashed(user), "redacted-"+hashed("project-heron"))
	}

	// Endings, Slack's updates among them, are redacted too, and find their alert.
	s.deleteNamespace("shop")
	d.AwaitMetric(t, float64(len(sinkNames)), "delivered_total", "reason", "deleted")
	awaitAlerts(t, d, all.am)
	for sink, text := range all.got(d) {
		lacks(t, sink, text, "falcon", "ghcr.io", "lee@", "heron")
	}
}

func TestRedactionIsPerReceiverAndFailsClosed(t *testing.T) {
	s := borrow(t)
	s.namespace("shop")
	key := filepath.Join(t.TempDir(), "key")
	l := s.listen(preamble + fmt.Sprintf(`
route: {receiver: inside, routes: [{receiver: outside, continue: true}, {receiver: inside}]}
receivers: [{name: inside, stdout: {}}, {name: outside, stdout: {}, redact: {key_file: %q}}]`, key))
	l.AwaitLog(t, `cannot deliver until its file can be read" receiver=outside`)
	s.refuseSensitive("api")
	l.AwaitLog(t, `msg="delivery failed" receiver=outside`)
	contains(t, "inside", l.hears("inside new shop/api")[0].Messages[0], image, user)

	s.must(os.WriteFile(key, []byte(redactionKey), 0o600))
	if r := l.hears("outside new shop/api")[0]; strings.Contains(r.Messages[0], image) || r.Users[0] != "user-"+hashed(user) {
		t.Errorf("%+v", r)
	}
}
