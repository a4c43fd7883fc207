package saved

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/podlog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// headSize is how much of a file is searched for a line of an engine's log.
const headSize = 64 << 10

// logFile is what kubectl logs printed of an engine's audit Pods.
type logFile struct {
	name, engine string
	audits       []audit
	lost         []lostLine
}

// audit is one that a Pod logged. Without --prefix, the file stands for the Pod.
type audit struct {
	pod string
	*cluster.LoggedAudit
}

type lostLine struct {
	number int
	err    error
}

// recognizeLog returns the log that the head of a file is from, if any.
func recognizeLog(head []byte) (log engine.AuditLog, found bool) {
	for _, log := range catalog.New(config.Sources{}).Engines.AuditLogs() {
		// Reading from memory does not fail.
		_ = podlog.ReadSaved(bytes.NewReader(head), func(line podlog.SavedLine) { found = found || log.Recognize(line.Text) })
		if found {
			return log, true
		}
	}
	return engine.AuditLog{}, false
}

func (in *Input) readLog(name string, file io.Reader, log engine.AuditLog) error {
	saved := logFile{name: name, engine: log.Engine}
	readers := map[string]engine.AuditLogReader{}
	err := podlog.ReadSaved(file, func(line podlog.SavedLine) {
		pod := cmp.Or(line.Source, name)
		if readers[pod] == nil {
			readers[pod] = log.NewReader(func(a *cluster.LoggedAudit) { saved.audits = append(saved.audits, audit{pod, a}) })
		}
		if err := readers[pod].Line(line.Text); err != nil {
			saved.lost = append(saved.lost, lostLine{line.Number, err})
		}
	})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, pod := range slices.Sorted(maps.Keys(readers)) {
		readers[pod].Flush()
	}
	in.logs = append(in.logs, saved)
	return nil
}

// whole reports whether the file has an audit with all the lines that it counts.
func (f logFile) whole() bool {
	return slices.ContainsFunc(f.audits, func(a audit) bool {
		for _, result := range a.Results {
			if !result.Complete {
				return false
			}
		}
		return a.Finished
	})
}

// readable returns the audits of the logs that the config reads, in the order of their ends.
func (p *player) readable(files []logFile, log *slog.Logger) []audit {
	var audits []audit
	for _, settings := range catalog.New(p.config.Sources).Engines.AuditLogs() {
		for _, file := range files {
			if file.engine != settings.Engine {
				continue
			}
			if !settings.Enabled {
				log.Warn("audit log ignored, since the config turns it off", "file", file.name, "setting", settings.Setting)
				continue
			}
			if !file.whole() {
				log.Warn("the log has no whole audit; with -l, kubectl logs prints ten lines unless it is given --tail=-1", "file", file.name)
			}
			for _, line := range file.lost {
				p.UnreadableAuditLine(fmt.Sprintf("%s:%d", file.name, line.number), line.err)
			}
			audits = append(audits, file.audits...)
		}
	}
	slices.SortStableFunc(audits, func(a, b audit) int { return cmp.Compare(a.Ended, b.Ended) })
	return audits
}

// orderAudits parts the audits that go with the objects as they stood from those
// that follow, and moves the start to suit them. Without watch events nothing
// shows how the objects changed, so audits are not compared with each other.
func orderAudits(audits []audit, standing, changing bool, start schedule.Instant) (first, later []audit, _ schedule.Instant) {
	switch {
	case len(audits) == 0:
	case standing && !changing:
		start = max(start, audits[len(audits)-1].Ended)
	case !standing:
		start = min(cmp.Or(start, schedule.Never), audits[0].Ended)
	}
	history, past := 0, 0
	for ; past < len(audits) && audits[past].Ended <= start; past++ {
		if audits[past].Finished {
			history = past
		}
	}
	return audits[history:past], audits[past:], min(start, latestTime)
}

// auditUntil plays the audits that ended by a time, and returns the rest.
func (p *player) auditUntil(audits []audit, end schedule.Instant) []audit {
	for len(audits) > 0 && audits[0].Ended <= end {
		p.runUntil(min(audits[0].Ended, latestTime))
		p.PutAudit(audits[0].pod, audits[0].LoggedAudit)
		audits = audits[1:]
	}
	return audits
}
