package deliver

import (
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// A notification is saved as due before it is sent. Otherwise a crash would leave
// the next leader unaware of it: a beginning whose cause is gone by then would
// get no ending, and an ending whose cause is back would get no new beginning.

// maxSaveWait keeps a slow store from holding up alerts.
const maxSaveWait = 2 * time.Second

// writeAhead is the ledger's part in that.
type writeAhead struct {
	// saver is nil if nothing waits for a save.
	saver schedule.Wakeup
	// unsaved has the deliveries that wait for the next save to begin, and saving those that wait for it to end.
	unsaved, saving []*delivery
	// saveFailed says that the last save failed. Nothing waits until one succeeds.
	saveFailed bool
}

// WriteAhead makes notifications wait for a save, and has the ledger wake saver when one does.
func (l *Ledger) WriteAhead(saver schedule.Wakeup) { l.saver = saver }

// awaitSave holds back a notification that has just become due.
func (l *Ledger) awaitSave(d *delivery, reason violation.Reason, now schedule.Instant) {
	if l.saver == nil || l.saveFailed || reason == violation.Repeat || d.dest.summarizes() {
		return
	}
	if reason == violation.New && refusedCreation(d.entry.Episode) {
		return
	}
	d.savesAwaited++
	d.notBefore = max(d.notBefore, now.Add(maxSaveWait))
	l.unsaved = append(l.unsaved, d)
	l.saver.Wake()
}

// refusedCreation reports whether an episode is only about a workload that could not
// be created. A save would add nothing to its Event, which the next leader reads again.
// A GitOps release's refusal may stand only in its status, which the next sync overwrites.
func refusedCreation(episode *model.Episode) bool {
	return episode.Ended == 0 && episode.Release == nil && !slices.ContainsFunc(episode.Evidence, func(e model.Evidence) bool {
		return e.Class != model.Refusal || e.Stuck() || e.WorkloadSeen
	})
}

// SaveBegins says that a save is about to write all that is due now.
func (l *Ledger) SaveBegins() {
	l.saving, l.unsaved = l.unsaved, nil
}

// SaveEnded lets go of what waited for the save. After a failure, it lets go of everything.
func (l *Ledger) SaveEnded(succeeded bool, now schedule.Instant) {
	released := l.saving
	l.saving, l.saveFailed = nil, !succeeded
	if l.saveFailed {
		released = append(released, l.unsaved...)
		l.unsaved = nil
	}
	for _, d := range released {
		d.savesAwaited--
		// A rejection's wait is not the save's to end.
		if d.savesAwaited == 0 && d.rejected == nil && l.has(d) {
			d.notBefore = 0
			l.update(d, now)
		}
	}
}

// endWriteAhead lets go of what waits for a save, and has nothing wait again.
func (l *Ledger) endWriteAhead(now schedule.Instant) {
	l.saver = nil
	l.SaveEnded(false, now)
}
