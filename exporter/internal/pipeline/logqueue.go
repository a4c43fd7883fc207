package pipeline

import (
	"context"
	"log/slog"
	"sync"
)

// logQueue keeps what is logged under the pipeline's lock until that is
// released, so that a slow reader of the log cannot hold the lock.
type logQueue struct {
	mu      sync.Mutex
	waiting []queuedRecord
}

type queuedRecord struct {
	handler slog.Handler
	record  slog.Record
}

// logger returns a Logger whose records reach out at the next flush.
func (q *logQueue) logger(out *slog.Logger) *slog.Logger {
	return slog.New(queuedHandler{Handler: out.Handler(), queue: q})
}

// flush writes the waiting records. The caller must not hold the pipeline's lock.
func (q *logQueue) flush() {
	q.mu.Lock()
	waiting := q.waiting
	q.waiting = nil
	q.mu.Unlock()
	for _, queued := range waiting {
		// As in slog.Logger, there is nowhere to report that the log failed.
		_ = queued.handler.Handle(context.Background(), queued.record)
	}
}

type queuedHandler struct {
	slog.Handler
	queue *logQueue
}

func (h queuedHandler) Handle(_ context.Context, record slog.Record) error {
	h.queue.mu.Lock()
	defer h.queue.mu.Unlock()
	h.queue.waiting = append(h.queue.waiting, queuedRecord{h.Handler, record.Clone()})
	return nil
}

func (h queuedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return queuedHandler{Handler: h.Handler.WithAttrs(attrs), queue: h.queue}
}

func (h queuedHandler) WithGroup(name string) slog.Handler {
	return queuedHandler{Handler: h.Handler.WithGroup(name), queue: h.queue}
}
