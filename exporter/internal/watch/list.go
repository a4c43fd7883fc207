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
	listed := make(versions, len(i.read))
	options := metav1.ListOptions{Limit: int64(min(firstPage, i.pageLimit))}
	for {
		var count, size int
		head, err := i.page(ctx, options, func(o *wire.Object) {
			count, size = count+1, size+o.Size()
			listed.add(o)
			if !i.read.has(o) || !i.feed.Keep(model.HashOf(string(o.UID))) {
				i.put(o)
			}
		})
		if err != nil {
			if options.Continue != "" || errors.Is(err, errStalled) {
				// The page may have been too large, and would be so again.
				i.pageLimit = max(i.pageLimit/4, minPage)
			}
			return "", i.failed(ctx, err)
		}
		i.contacted()
		if head.Continue == "" {
			i.read, i.pageLimit = listed, maxPage
			i.feed.EndList()
			i.w.metrics.Lists.WithLabelValues(i.Resource).Inc()
			i.settle()
			return head.ResourceVersion, nil
		}
		fitting := pageBytes / (size/max(count, 1) + 1)
		options.Continue, options.Limit = head.Continue, int64(min(max(fitting, minPage), i.pageLimit))
	}
}

func (i *informer) page(ctx context.Context, options metav1.ListOptions, each func(*wire.Object)) (metav1.ListMeta, error) {
	ctx, cancel := context.WithTimeout(ctx, i.w.timeout)
	defer cancel()
	head, err := i.w.client.page(ctx, i.endpoint, options, each)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return head, errStalled
	}
	return head, err
}
