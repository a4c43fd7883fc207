package violation_test

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

func TestDocumentedRecord(t *testing.T) {
	page, err := os.ReadFile("../../docs/record.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := bytes.Cut(page, []byte("```json\n"))
	decoder := json.NewDecoder(bytes.NewReader(example))
	decoder.DisallowUnknownFields()
	var n violation.Notification
	if err := decoder.Decode(&n); err != nil {
		t.Fatal(err)
	}
	// The page's fingerprint comes from the shell command that it shows.
	if got := n.Identity.Fingerprint(n.Cluster); got != n.Fingerprint {
		t.Errorf("the fingerprint is %s, and the page says %s", got, n.Fingerprint)
	}
	for _, field := range reflect.VisibleFields(reflect.TypeOf(n)) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && !bytes.Contains(page, []byte("`"+name+"`")) {
			t.Errorf("the page does not describe %s", name)
		}
	}
}
