package podlog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestASavedLogIsReadInEachFormOfKubectl(t *testing.T) {
	const file = `{"plain": 1}` + "\n\n" +
		`2026-03-04T12:00:00.000000001Z {"stamped": 2}` + "\r\n" +
		`2026-03-04T13:00:00.000000001+01:00 {"stamped": 3}` + "\n" +
		`[pod/audit-1/manager] {"prefixed": "] "}` + "\n" +
		`[pod/audit-2/manager] 2026-03-04T12:00:01Z {"both": 5}` + "\n" +
		`2026 was [pod/no/prefix] here`
	var got []string
	err := ReadSaved(strings.NewReader(file), func(l SavedLine) { got = append(got, fmt.Sprintf("%d|%s|%s", l.Number, l.Source, l.Text)) })
	want := []string{
		`1||{"plain": 1}`, `3||{"stamped": 2}`, `4||{"stamped": 3}`,
		`5|audit-1/manager|{"prefixed": "] "}`, `6|audit-2/manager|{"both": 5}`, `7||2026 was [pod/no/prefix] here`,
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("error %v\n%s", err, diff)
	}
}

func TestALongLineIsCutAndTheNextIsWhole(t *testing.T) {
	var got []string
	err := ReadSaved(strings.NewReader("head"+strings.Repeat("x", 3*MaxLine)+"\nnext\n"), func(l SavedLine) {
		got = append(got, fmt.Sprintf("%.4s %d", l.Text, len(l.Text)))
	})
	if diff := cmp.Diff([]string{fmt.Sprint("head ", MaxLine), "next 4"}, got); diff != "" || err != nil {
		t.Errorf("error %v\n%s", err, diff)
	}
}
