package logwatch

import (
	"fmt"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/podlog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

func (w *Watcher) current() []followed {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logs
}

// pods parts the Pods that match the selector into those that are followed, and those that are not trusted.
func (l followed) pods() (trusted, untrusted []podlog.Status) {
	if l.follower == nil {
		return nil, nil
	}
	for _, s := range l.follower.Statuses() {
		if s.State == podlog.Untrusted {
			untrusted = append(untrusted, s)
		} else {
			trusted = append(trusted, s)
		}
	}
	return trusted, untrusted
}

// Sources returns the health of each log that is followed.
func (w *Watcher) Sources() []status.Source {
	var sources []status.Source
	for _, l := range w.current() {
		trusted, _ := l.pods()
		for _, s := range trusted {
			source := status.Source{Resource: "pods/log of " + s.Pod.String(), State: string(s.State), LastContact: s.LastContact}
			if s.Err != nil {
				source.Error = s.Err.Error()
			}
			sources = append(sources, source)
		}
	}
	return sources
}

// Cure says how to hear of all the findings of an engine's audits.
func (w *Watcher) Cure(engine string) string {
	for _, l := range w.current() {
		if l.Engine == engine {
			return l.cure() + " " + l.Alternative
		}
	}
	return ""
}

func (l followed) cure() string {
	trusted, untrusted := l.pods()
	faulty := slices.IndexFunc(trusted, func(s podlog.Status) bool { return s.Err != nil })
	switch {
	case !l.Enabled:
		return fmt.Sprintf("Set %s to true, to read the rest from the audit Pod's log.", l.Setting)
	case faulty >= 0 && trusted[faulty].State == podlog.Forbidden:
		return fmt.Sprintf("Grant the exporter get on pods/log in namespace %s, to read the rest from the audit Pod's log.", trusted[faulty].Pod.Namespace)
	case faulty >= 0:
		return fmt.Sprintf("The rest are in the log of Pod %s, which cannot be read; check that kubectl logs can.", trusted[faulty].Pod)
	case len(trusted) > 0:
		return fmt.Sprintf("The log of Pod %s lacked lines of the last audit; the next may be whole. %s", trusted[0].Pod, l.Needs)
	case len(untrusted) > 0:
		return fmt.Sprintf("If Pod %s is the engine's own, add its namespace to %s, to read the rest from its log.", untrusted[0].Pod, l.Trust.Setting)
	default:
		return fmt.Sprintf("The rest are in the audit Pod's log, but no running Pod has the label %s.", l.Selector)
	}
}
