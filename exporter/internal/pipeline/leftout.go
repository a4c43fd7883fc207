package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

// leftOut has the reasons for which objects that look like a violation opened none.
type leftOut map[status.Notice]*omissions

// omissions are the objects that were left out for one reason.
type omissions struct {
	count int
	// example names the latest, which came at last.
	example   string
	last      schedule.Instant
	bySetting bool
}

const (
	// maxReasons bounds the reasons that are shown, since tenants choose some of their words.
	maxReasons = 50
	maxExample = 300
	// showLeftOutFor is how long a reason is shown after its last object.
	showLeftOutFor = 24 * time.Hour
)

// joinedError is what errors.Join returns.
type joinedError interface {
	error
	Unwrap() []error
}

// leaveOut counts an object that is forged, that cannot be read, or that only looks
// like a violation, and keeps the reason for the Health page. err may join several.
func (p *Pipeline) leaveOut(kind string, object runtime.Object, err error) {
	if joined, ok := errors.AsType[joinedError](err); ok {
		for _, each := range joined.Unwrap() {
			p.leaveOut(kind, object, each)
		}
		return
	}
	meta := decode.Meta(object)
	example := kind + " " + path.Join(meta.Namespace, meta.Name)
	var reason status.Notice
	if skipped, ok := errors.AsType[*engine.SkipError](err); ok {
		p.metrics.Ignored.WithLabelValues(skipped.Reason).Inc()
		reason = status.Notice{Text: skipped.Text, Cure: skipped.Cure}
	} else if untrusted, ok := errors.AsType[*engine.UntrustedError](err); ok {
		p.metrics.Untrusted.WithLabelValues(untrusted.Engine).Inc()
		p.warn("untrusted object ignored", "kind", kind, "namespace", meta.Namespace, "name", meta.Name, "error", err)
		reason = untrustedNotice(untrusted)
	} else {
		p.metrics.Unreadable.WithLabelValues(kind).Inc()
		p.warn("unreadable object ignored", "kind", kind, "namespace", meta.Namespace, "name", meta.Name, "error", err)
		reason = status.Notice{Text: "Not every " + kind + " could be read.", Cure: "The log says why."}
	}
	p.leftOut.note(reason, example, bySetting(err), schedule.At(p.clock()))
}

func untrustedNotice(e *engine.UntrustedError) status.Notice {
	notice := status.Notice{Text: fmt.Sprintf("Namespace %.63q spoke for objects outside it, and is not trusted to.", e.From)}
	if e.Setting != "" {
		notice.Cure = "If the engine writes its Events there, add it to " + e.Setting + "."
	}
	return notice
}

// bySetting reports whether another config might read what was left out with err.
func bySetting(err error) bool {
	if skipped, ok := errors.AsType[*engine.SkipError](err); ok {
		return skipped.BySetting
	}
	_, untrusted := errors.AsType[*engine.UntrustedError](err)
	return untrusted
}

func (l leftOut) note(reason status.Notice, example string, bySetting bool, now schedule.Instant) {
	reason.Text, _ = model.Shorten(reason.Text, maxExample)
	if l[reason] == nil && len(l) >= maxReasons {
		reason = status.Notice{Text: "Objects were left out for further reasons.", Cure: "The metrics count them by reason."}
	}
	if l[reason] == nil {
		l[reason] = &omissions{}
	}
	o := l[reason]
	o.count++
	o.example, _ = model.Shorten(example, maxExample)
	o.last, o.bySetting = now, bySetting
}

// forget drops the reasons that fit.
func (l leftOut) forget(fits func(*omissions) bool) {
	maps.DeleteFunc(l, func(_ status.Notice, o *omissions) bool { return fits(o) })
}

// notices returns the reasons, those of the most objects first.
func (l leftOut) notices() []status.Notice {
	notices := slices.SortedFunc(maps.Keys(l), func(a, b status.Notice) int {
		return cmp.Or(l[b].count-l[a].count, cmp.Compare(a.Text, b.Text), cmp.Compare(a.Cure, b.Cure))
	})
	for i, reason := range notices {
		o := l[reason]
		notices[i].Text += fmt.Sprintf(" Left out %s, last in %s.", terminal.Plural(o.count, "time"), o.example)
	}
	return notices
}
