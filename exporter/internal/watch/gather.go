package watch

import (
	"io"
	"time"
)

// To wake up for an Event costs more than to handle it. So while Events come in a
// stream, they are left to gather for a moment, and are then handled and sent together.
// One that comes alone is taken at once, and so are those of a backlog.
const (
	// gatherFor is that moment, and the longest gap between the Events of a stream.
	gatherFor = 10 * time.Millisecond
	// backlogRead is more than a read takes whose bytes are there already.
	backlogRead = 200 * time.Microsecond
)

// gathering is the body of the Events' watch.
type gathering struct{ io.Reader }

func (g gathering) Read(into []byte) (int, error) {
	began := time.Now()
	n, err := g.Reader.Read(into)
	if waited := time.Since(began); err == nil && backlogRead < waited && waited < gatherFor {
		time.Sleep(gatherFor)
	}
	return n, err
}
