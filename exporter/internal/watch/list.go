package watch

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/wire"
)

// We hold one object at a time, but the API server holds a whole page, and must
// send it before a timeout. It can only be asked for a number of objects, so that
// number follows the size of those before.
const (
	pageBytes = 16 << 20
	minPage   = 5
	firstPage = 50
	maxPage   = 500
)

// list returns the resource version to watch from. It is always consistent: a
// stale one, from a lagging server's cache, would look like deletions.
func (i *informer) list(ctx context.Context) (string, error) {
	if i.mustReread.Swap(false) {
		clear(i.read)
	}
	i.feed.BeginList()
	l := listing{informer: i, listed: make(versions, len(i.read)), options: metav1.ListOptions{Limit: int64(min(firstPage, i.pageLimit))}}
	for {
		head, err := l.nextPage(ctx)
		if err != nil {
			if l.options.Continue != "" || errors.Is(err, errStalled) {
				// The page may have been too large, and would be so again.
				i.pageLimit = max(i.pageLimit/4, minPage)
			}
			return "", i.failed(ctx, err)
		}
		i.contacted()
		if head.Continue == "" {
			i.read, i.pageLimit = l.listed, maxPage
			i.feed.EndList()
			i.w.metrics.Lists.WithLabelValues(i.Resource).Inc()
			i.settle()
			return head.ResourceVersion, nil
		}
		l.options.Continue = head.Continue
	}
}

// listing is one list under way.
type listing struct {
	*informer
	// options ask for the next page.
	options metav1.ListOptions
	listed  versions
	// unchanged says that the last page had nothing new.
	unchanged bool
}

// nextPage asks only for metadata while nothing has changed. A page on which
// something has is asked for again, in full: its token gives the same objects.
func (l *listing) nextPage(ctx context.Context) (metav1.ListMeta, error) {
	if l.unchanged && !l.isMetadata() {
		head, err := l.page(ctx, l.metadata(), func(o *wire.Object) { l.unchanged = l.unchanged && l.keep(o) })
		if err != nil || l.unchanged {
			return head, err
		}
	}
	l.unchanged = true
	var count, size int
	head, err := l.page(ctx, l.endpoint, func(o *wire.Object) {
		count, size = count+1, size+o.Size()
		if !l.keep(o) {
			l.unchanged = false
			l.listed.add(o)
			l.put(o)
		}
	})
	fitting := pageBytes / (size/max(count, 1) + 1)
	l.options.Limit = int64(min(max(fitting, minPage), l.pageLimit))
	return head, err
}

// keep reports whether an object is as it was last read, and then needs nothing more.
func (l *listing) keep(o *wire.Object) bool {
	kept := l.read.has(o) && l.feed.Keep(model.HashOf(string(o.UID)))
	if kept {
		l.listed.add(o)
	}
	return kept
}

func (l *listing) page(ctx context.Context, e endpoint, each func(*wire.Object)) (metav1.ListMeta, error) {
	ctx, cancel := context.WithTimeout(ctx, l.w.timeout)
	defer cancel()
	head, err := l.w.client.page(ctx, e, l.options, each)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return head, errStalled
	}
	return head, err
}
