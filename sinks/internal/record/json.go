package record

import (
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// AppendJSON appends the record of n to b. It writes what encoding/json would,
// without reflection or allocation, except that a nil list or map is empty and
// not null. On failure, which is a BadMessage, it returns b as it was.
func AppendJSON(b []byte, n *violation.Notification) ([]byte, error) {
	for _, t := range [...]time.Time{n.Time, n.FirstSeen, n.LastSeen, n.ResolvedAt} {
		if year := t.Year(); year < 0 || year > 9999 {
			return b, &sinks.Error{Class: sinks.BadMessage, Err: fmt.Errorf("encode record: RFC 3339 has no year %d", year)}
		}
	}
	b = appendInt(b, `{"version":`, n.Version)
	b = AppendString(b, `,"id":`, n.ID)
	b = AppendString(b, `,"fingerprint":`, n.Fingerprint)
	b = AppendString(b, `,"episode":`, n.Episode)
	b = appendInt(b, `,"sequence":`, n.Sequence)
	b = AppendTime(b, `,"time":`, n.Time)
	b = AppendString(b, `,"receiver":`, n.Receiver)
	b = AppendString(b, `,"status":`, string(n.Status))
	b = AppendString(b, `,"reason":`, string(n.Reason))
	b = AppendString(b, `,"cluster":`, n.Cluster)
	b = AppendString(b, `,"namespace":`, n.Namespace)
	b = appendRef(b, `,"workload":`, n.Workload)
	b = AppendString(b, `,"engine":`, n.Engine)
	b = AppendString(b, `,"policy":`, n.Policy)
	b = AppendString(b, `,"policy_kind":`, n.PolicyKind)
	b = AppendString(b, `,"rule":`, n.Rule)
	b = AppendString(b, `,"action":`, string(n.Action))
	b = strconv.AppendBool(append(b, `,"blocked":`...), n.Blocked)
	b = strconv.AppendBool(append(b, `,"stuck":`...), n.Stuck)
	b = AppendString(b, `,"severity":`, string(n.Severity))
	b = AppendMap(b, `,"labels":`, n.Labels)
	b = appendStrings(b, `,"messages":`, n.Messages)
	b = append(b, `,"objects":[`...)
	for i, object := range n.Objects {
		b = appendRef(b, comma(i), object)
	}
	b = appendInt(b, `],"object_count":`, n.ObjectCount)
	b = appendStrings(b, `,"users":`, n.Users)
	b = appendInt(b, `,"count":`, n.Count)
	b = AppendTime(b, `,"first_seen":`, n.FirstSeen)
	b = AppendTime(b, `,"last_seen":`, n.LastSeen)
	if !n.ResolvedAt.IsZero() {
		b = AppendTime(b, `,"resolved_at":`, n.ResolvedAt)
	}
	if n.Runbook != "" {
		b = AppendString(b, `,"runbook":`, n.Runbook)
	}
	return append(b, '}'), nil
}

func comma(i int) string {
	if i == 0 {
		return ""
	}
	return ","
}

func appendInt(b []byte, before string, value int) []byte {
	return strconv.AppendInt(append(b, before...), int64(value), 10)
}

// AppendTime appends before, then t as a JSON string.
func AppendTime(b []byte, before string, t time.Time) []byte {
	return append(t.AppendFormat(append(append(b, before...), '"'), time.RFC3339Nano), '"')
}

func appendRef(b []byte, before string, ref violation.Ref) []byte {
	b = AppendString(append(b, before...), `{"kind":`, ref.Kind)
	return append(AppendString(b, `,"name":`, ref.Name), '}')
}

func appendStrings(b []byte, before string, list []string) []byte {
	b = append(append(b, before...), '[')
	for i, item := range list {
		b = AppendString(b, comma(i), item)
	}
	return append(b, ']')
}

// AppendMap appends before, then table as a JSON object with sorted keys.
func AppendMap(b []byte, before string, table map[string]string) []byte {
	names := make([]string, 0, 24)
	for name := range table {
		names = append(names, name)
	}
	slices.Sort(names)
	b = append(append(b, before...), '{')
	for i, name := range names {
		b = AppendString(AppendString(b, comma(i), name), ":", table[name])
	}
	return append(b, '}')
}

// AppendString appends before, then s as a JSON string of valid UTF-8. It also
// escapes DEL and the C1 controls, which JSON allows but a terminal obeys.
func AppendString(b []byte, before, s string) []byte {
	const hex = "0123456789abcdef"
	b = append(append(b, before...), '"')
	written := 0
	for i := 0; i < len(s); {
		if c := s[i]; ' ' <= c && c <= '~' && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if r >= 0xa0 && size > 1 && r != '\u2028' && r != '\u2029' {
			i += size
			continue
		}
		b = append(b, s[written:i]...)
		switch r {
		case '"', '\\':
			b = append(b, '\\', byte(r))
		case '\n':
			b = append(b, `\n`...)
		default:
			b = append(b, '\\', 'u', hex[r>>12], hex[r>>8&0xf], hex[r>>4&0xf], hex[r&0xf])
		}
		i += size
		written = i
	}
	return append(append(b, s[written:]...), '"')
}
