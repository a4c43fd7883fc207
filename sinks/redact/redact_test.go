package redact

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/tmpl"
)

const key = "0123456789abcdef"

var testDigest = "sha256:" + strings.Repeat("9f", 32)

func apply(tb testing.TB, c Config, n violation.Notification) violation.Notification {
	tb.Helper()
	if c.Key == "" {
		c.Key = key
	}
	r, err := New(c)
	if err != nil {
		tb.Fatal(err)
	}
	n, err = r.Apply(n)
	if err != nil {
		tb.Fatal(err)
	}
	return n
}

func message(tb testing.TB, c Config, text string, users ...string) string {
	tb.Helper()
	return apply(tb, c, violation.Notification{Messages: []string{text}, Users: users}).Messages[0]
}

// hashed is the documented replacement of a value.
func hashed(kind, value string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(value))
	return kind + "-" + hex.EncodeToString(mac.Sum(nil))[:16]
}

// Each text marks what must be hidden as «kind|value».
func TestMessages(t *testing.T) {
	mark := regexp.MustCompile(`«(\w+)\|([^»]+)»`)
	for _, text := range []string{
		"container <web> pulls <«image|docker.io/library/nginx:1.27»> from outside registry.example.com",
		`container <nginx> has an invalid image repo <«image|nginx»>, allowed repos are ["«image|gcr.io/acme»/"]`,
		"container <opa> uses a disallowed tag <«image|openpolicyagent/opa:latest»>",
		"failed to verify «image|ghcr.io/acme/app:v1»@" + testDigest + ": no signature",
		"«image|ghcr.io/acme/app»@" + testDigest,
		"the digest " + testDigest + " is revoked",
		"«image|localhost:5000/app», «image|10.0.0.7:5000/team/app:1» and «image|redis:7».",
		"image: «image|nginx», image:«image|nginx:1.27», Image=«image|busybox»",
		`images ["«image|nginx»", "«image|redis»", "«image|mysql»"] are not allowed`,
		"docker://«image|quay.io/acme/db»",
		"GET «image|https://ghcr.io/v2/acme/app/manifests/v1»: DENIED",
		"see https://scanner.example.com/report?ref=«image|quay.io/acme/db:2»&page=2 or https://a.example.com(«image|redis:7»)",
		"it was cut at <«image|quay.io/acme/d»…",
		"イメージ«image|quay.io/acme/db:2»は禁止です",

		"«user|alice» may not; always ask «user|alice». malice",
		"«user|oidc:bob» and «user|carol@example.com» and «user|system:serviceaccount:ci:deployer»",
		`User "«user|Dave Jones»" cannot, nor «user|arn:aws:sts::123456789012:assumed-role/admin/erin»`,
		"ticket «redacted|ACME-1234» for «image|quay.io/ACME-7/x:1»",

		"validation error: set a memory limit. rule memory failed at path /spec/containers/0/resources/limits/",
		`violates PodSecurity "restricted:latest": must set securityContext.capabilities.drop=["ALL"]`,
		"Deployment/web of apps/v1 lacks app.kubernetes.io/name and/or owner since 2026-01-02T03:04:05Z",
		"see https://wiki.example.com/policies/images",
	} {
		want := mark.ReplaceAllStringFunc(text, func(marked string) string {
			parts := mark.FindStringSubmatch(marked)
			return hashed(parts[1], parts[2])
		})
		if got := message(t, Config{Patterns: []string{`ACME-\d+`}}, mark.ReplaceAllString(text, "$2"), "alice", "oidc:bob"); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestEqualValuesMatchUnderOneKeyOnly(t *testing.T) {
	n := tmpl.Sample()
	n.Messages, n.Labels = []string{"by dev@example.com"}, map[string]string{"owner": "dev@example.com"}
	got, want := apply(t, Config{}, n), n
	user := hashed("user", "dev@example.com")
	want.Users, want.Messages, want.Labels = []string{user}, []string{"by " + user}, map[string]string{"owner": user}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if other := apply(t, Config{Key: key + "!"}, n); other.Users[0] == user {
		t.Error("another key gives the same hash")
	}
}

func TestEachKindCanBeLeftAlone(t *testing.T) {
	n := violation.Notification{Users: []string{"oidc:alice"}, Messages: []string{"bob@example.com ran a.io/b"}}
	if got := apply(t, Config{Users: new(false)}, n); got.Users[0] != "oidc:alice" || got.Messages[0] != "bob@example.com ran "+hashed("image", "a.io/b") {
		t.Errorf("without users: %q, %q", got.Users, got.Messages)
	}
	if got := apply(t, Config{Images: new(false)}, n); got.Messages[0] != hashed("user", "bob@example.com")+" ran a.io/b" {
		t.Errorf("without images: %q", got.Messages)
	}
}

// fill puts text in every plain string under v, so that a field added to the
// record is tested too. The typed strings are fixed words.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() {
			v.SetString(text)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"name": text}))
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, text)
			}
		}
	}
}

type recorder struct {
	sinks.Sink
	got []sinks.Message
}

func (r *recorder) Send(_ context.Context, _ string, batch []sinks.Message) []sinks.Result {
	r.got = append(r.got, batch...)
	return sinks.All(len(batch), nil)
}

func TestEveryFieldIsCovered(t *testing.T) {
	r, err := New(Config{Key: key, Patterns: []string{"hushed"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"quay.io/hidden/db:2", "hidden@example.com", "hushed"} {
		var m, original sinks.Message
		fill(reflect.ValueOf(&m).Elem(), text)
		fill(reflect.ValueOf(&original).Elem(), text)
		// A receipt is the sink's own.
		m.Receipt, original.Receipt = "receipt", "receipt"
		next := &recorder{}
		Wrap(next, r).Send(t.Context(), "", []sinks.Message{m})
		passed, err := json.Marshal(next.got)
		if err != nil || next.got[0].Receipt != "receipt" || strings.Contains(string(passed), "hidden") || strings.Contains(string(passed), "hushed") {
			t.Errorf("%s, %v", passed, err)
		}
		if diff := cmp.Diff(original, m); diff != "" {
			t.Errorf("the shared message was changed:\n%s", diff)
		}
	}
}

func TestAnAlertsIdentityDoesNotDependOnItsRequesters(t *testing.T) {
	n := tmpl.Sample()
	c := Config{Patterns: []string{"payments"}}
	first := apply(t, c, n)
	n.Users = []string{"checkout"}
	second := apply(t, c, n)
	if first.Identity != second.Identity || first.Fingerprint != second.Fingerprint || first.Fingerprint == n.Fingerprint {
		t.Errorf("%s %v, then %s %v", first.Fingerprint, first.Identity, second.Fingerprint, second.Identity)
	}
}

func TestNothingPassesWithoutAKey(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	r, err := New(Config{KeyFile: file})
	if err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{"\n", "too short\n", key + "\r\n"} {
		next := &recorder{}
		class, _ := sinks.Classify(Wrap(next, r).Send(t.Context(), "", []sinks.Message{{Notification: tmpl.Sample()}})[0].Err)
		n, err := r.Apply(tmpl.Sample())
		if class != sinks.NeedsPerson || len(next.got) > 0 || err == nil || !reflect.ValueOf(n).IsZero() {
			t.Errorf("before the key was %q: class %s, passed %v, Apply = %v, %v", content, class, next.got, n, err)
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if n, err := r.Apply(tmpl.Sample()); err != nil || n.Users[0] != hashed("user", "dev@example.com") {
		t.Errorf("with the key: %q, %v", n.Users, err)
	}
}

// checkAmid puts names between any two texts. They must go, and the digest stay.
func checkAmid(t *testing.T, r *Redactor, before, after string, form uint8) {
	t.Helper()
	if strings.Contains(before+after, "zq") {
		return
	}
	images := []string{"zq.io/zq/zq", "zq/zq", "zq:1", "zq.io:5000/zq:zq", "zq.io/zq@" + testDigest, "zq:zq@" + testDigest}
	quotes := []string{"  ", "<>", `""`, "''", "[]", "()", "\n\n", " ,"}
	image, quote := images[int(form)%len(images)], quotes[int(form)/len(images)%len(quotes)]
	for _, name := range []string{image, "zq", "zq@zq.org", "system:serviceaccount:zq:zq", "ZQ-7"} {
		text := fmt.Sprintf("%s%c%s%c%s", before, quote[0], name, quote[1], after)
		var users []string
		if name == "zq" {
			users = []string{name}
		}
		n, err := r.Apply(violation.Notification{Messages: []string{text}, Users: users})
		if err != nil {
			t.Fatal(err)
		}
		got := n.Messages[0]
		if strings.Contains(got, "zq") || strings.Contains(got, "ZQ-7") || strings.Count(got, testDigest) != strings.Count(text, testDigest) ||
			utf8.ValidString(text) && !utf8.ValidString(got) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func amidRedactor(tb testing.TB) *Redactor {
	tb.Helper()
	r, err := New(Config{Key: key, Patterns: []string{`ZQ-\d`}})
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

func TestNamesAreHiddenAmidRandomText(t *testing.T) {
	r, random := amidRedactor(t), rand.New(rand.NewSource(1))
	pieces := []string{"image", "user", " ", ":", "/", "@", ".", `"`, "<", ">", "=", "https://a.io", "Pod", "語", "\xff", "-", "5000", testDigest}
	noise := func() (text string) {
		for range random.Intn(6) {
			text += pieces[random.Intn(len(pieces))]
		}
		return text
	}
	for i := range 1000 {
		checkAmid(t, r, noise(), noise(), uint8(i))
	}
}

func FuzzNamesAreHidden(f *testing.F) {
	f.Add("container <web> pulls", "from outside", uint8(6))
	f.Add("https://example.com/?image=", "@"+testDigest, uint8(4))
	r := amidRedactor(f)
	f.Fuzz(func(t *testing.T, before, after string, form uint8) { checkAmid(t, r, before, after, form) })
}

func BenchmarkApply(b *testing.B) {
	r, n := amidRedactor(b), tmpl.Sample()
	n.Messages = []string{"container <web> pulls <docker.io/library/nginx:1.27> from outside registry.example.com"}
	for b.Loop() {
		if _, err := r.Apply(n); err != nil {
			b.Fatal(err)
		}
	}
}
