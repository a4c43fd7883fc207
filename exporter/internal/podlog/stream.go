package podlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

var errSilent = errors.New("the API server or the kubelet stopped answering")

// stream reads one Pod's log for as long as the Pod runs.
type stream struct {
	follower *Follower
	pod      Pod
	reader   Reader
	cursor   cursor
	stop     context.CancelFunc
	// settled is closed once the first attempt to read the log has ended.
	settled chan struct{}
	// lastContact is in Unix seconds.
	lastContact atomic.Int64

	// The Follower's lock guards these.
	status Status
	logged string
}

func backoff() wait.Backoff {
	return wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 15 * time.Second, Steps: math.MaxInt}
}

// run reads what the log holds, and then follows it until ctx ends.
func (s *stream) run(ctx context.Context) {
	defer s.reader.Close()
	pause := backoff()
	err := s.catchUp(ctx)
	close(s.settled)
	for err != nil {
		if !schedule.Sleep(ctx, pause.Step()) {
			return
		}
		err = s.catchUp(ctx)
	}
	for {
		before, began := s.cursor.at, time.Now()
		err := s.read(ctx, true)
		s.follower.report(ctx, s, err)
		// A log that is only quiet is asked for again at once, since a rotation during a pause loses lines.
		if err == nil && (!s.cursor.at.Equal(before) || time.Since(began) >= s.follower.Timeout) {
			pause = backoff()
		}
		if !schedule.Sleep(ctx, pause.Step()) {
			return
		}
	}
}

// catchUp reads to the present end of the log. A request that follows would not
// show where the old lines end.
func (s *stream) catchUp(ctx context.Context) error {
	err := s.read(ctx, false)
	if err == nil {
		s.reader.CaughtUp()
	}
	s.follower.report(ctx, s, err)
	return err
}

// read makes one request, and hands over its new lines.
func (s *stream) read(ctx context.Context, follow bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(s.follower.Timeout, func() { cancel(errSilent) })
	defer silence.Stop()

	options := &corev1.PodLogOptions{Container: s.follower.Container, Follow: follow, Timestamps: true, SinceTime: s.cursor.resume()}
	body, err := s.follower.Client.Pods(s.pod.Namespace).GetLogs(s.pod.Name, options).Stream(ctx)
	if err != nil {
		return firstCause(ctx, err)
	}
	defer body.Close()
	if follow {
		s.follower.report(ctx, s, nil)
	}
	err = firstCause(ctx, s.copyLines(body, func() { silence.Reset(s.follower.Timeout) }))
	// A quiet log looks the same as a dead connection. Asking again is harmless, and tells them apart.
	if follow && errors.Is(err, errSilent) {
		return nil
	}
	return err
}

// copyLines hands over whole lines only. The next request repeats one that was cut.
func (s *stream) copyLines(body io.Reader, onLine func()) error {
	lines := newLineReader(body)
	// The kubelet has answered 200 by the time that it meets most faults, so it
	// writes them at the end of the body, where they are the only text without a time.
	var complaint error
	for {
		line, err := lines.next()
		onLine()
		at, text, stamped := cutTimestamp(line)
		switch {
		case stamped:
			complaint = nil
			if err == nil && s.cursor.advance(at) {
				s.lastContact.Store(time.Now().Unix())
				s.reader.Line(text)
			}
		case len(line) > 0:
			complaint = fmt.Errorf("the kubelet says %.200q", line)
		}
		if errors.Is(err, io.EOF) {
			return complaint
		}
		if err != nil {
			return err
		}
	}
}

// firstCause replaces the error of a request that was cancelled with the reason for that.
func firstCause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func stateOf(err error) State {
	switch {
	case err == nil:
		return Reading
	case apierrors.IsForbidden(err):
		return Forbidden
	default:
		return Failing
	}
}
