package watch

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/wire"
)

// follow opens one watch after another, each from where the last one ended. It
// returns when only a list can catch up.
func (i *informer) follow(ctx context.Context) error {
	pause := backoff()
	for ctx.Err() == nil {
		began := time.Now()
		err := i.watch(ctx)
		// A server that restarts or sheds load is spared the lists.
		if err != nil && !utilnet.IsConnectionRefused(err) && !apierrors.IsTooManyRequests(err) {
			return err
		}
		if err == nil && time.Since(began) >= time.Second {
			pause = backoff()
			continue
		}
		schedule.Sleep(ctx, pause.Step())
	}
	return ctx.Err()
}

// watch asks the server to end the watch before the timeout. One that lasts
// longer has stalled. The error is nil if the next can go on where this one ended.
func (i *informer) watch(ctx context.Context) error {
	seconds := max(int64((i.w.timeout/2+rand.N(i.w.timeout/4+1))/time.Second), 1)
	watchCtx, cancel := context.WithTimeout(ctx, i.w.timeout)
	defer cancel()
	body, err := i.w.client.watch(watchCtx, i.endpoint, string(i.position), seconds)
	opened := err == nil
	if opened {
		defer body.Close()
		i.contacted()
		i.w.recordHealth(i, nil)
		err = i.readEvents(body)
	}
	switch {
	case errors.Is(watchCtx.Err(), context.DeadlineExceeded):
		return i.failed(ctx, errStalled)
	case errors.Is(err, wire.ErrMalformed):
		return i.failed(ctx, err)
	case opened || apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
		// To be told to list again is routine.
		return err
	default:
		return i.failed(ctx, err)
	}
}

// readEvents returns nil when the connection ends, however it does.
func (i *informer) readEvents(body io.Reader) error {
	if i.Role == decode.Events {
		body = gathering{body}
	}
	events := wire.NewWatch(body)
	for {
		change, object, err := events.Next()
		if errors.Is(err, wire.ErrMalformed) {
			return err
		}
		if err != nil {
			return nil
		}
		switch change {
		case watch.Error:
			return statusError(object)
		case watch.Added, watch.Modified:
			i.put(object)
		case watch.Deleted:
			i.delete(object)
		}
		i.contacted()
		if len(object.ResourceVersion) > 0 {
			i.position = append(i.position[:0], object.ResourceVersion...)
		}
	}
}

func statusError(object *wire.Object) error {
	var failure apierrors.StatusError
	var decoder wire.Decoder
	if err := decoder.Decode(object, &failure.ErrStatus, nil); err != nil {
		failure.ErrStatus = metav1.Status{Message: err.Error()}
	}
	return &failure
}

func (i *informer) put(raw *wire.Object) {
	i.read.add(raw)
	object, err := i.reader.Read(raw)
	if err != nil {
		i.feed.Unreadable(i.reader.Head(raw), err)
		return
	}
	i.feed.Put(object)
}

func (i *informer) delete(raw *wire.Object) {
	i.read.remove(raw)
	i.feed.Delete(i.reader.Head(raw))
}
