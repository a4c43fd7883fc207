package alertmanager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
)

// closeGrace is how long Close lets the slower replicas finish.
const closeGrace = time.Second

// Open implements sinks.Settings.
func (c *Config) Open(env sinks.Env) (sinks.Sink, error) {
	encoder, err := newEncoder(c, env.Log)
	if err != nil {
		return nil, err
	}
	s := &sink{encoder: encoder, now: env.Now, client: httpclient.New(c.HTTP, env), closing: make(chan struct{}), recent: backlog{limit: maxBacklog}}
	for _, base := range c.URLs {
		u, err := endpoint(base)
		if err != nil {
			return nil, err
		}
		s.replicas = append(s.replicas, &replica{
			address:      u.String(),
			name:         u.Scheme + "://" + u.Host,
			client:       s.client,
			traits:       c.Traits(),
			now:          env.Now,
			log:          env.Log.With("replica", u.Host),
			alone:        len(c.URLs) == 1,
			wake:         make(chan struct{}, 1),
			pauses:       catchUpPauses,
			lastReadBack: env.Now(),
			missed:       backlog{limit: maxBacklog},
		})
	}
	s.renew()
	life, stop := context.WithCancel(context.Background())
	s.stop = stop
	for _, r := range s.replicas {
		s.workers.Go(func() { r.run(life, s.closing) })
	}
	s.workers.Go(func() { s.repeatEndings(life, c.Traits().Refresh) })
	return s, nil
}

type sink struct {
	encoder  *encoder
	now      func() time.Time
	client   *httpclient.Client
	replicas []*replica
	sends    uint64

	// sending keeps a repeat of the recent endings out of a Send.
	sending sync.Mutex
	recent  backlog

	// requests is the context of every job, until a Send gives up.
	requests context.Context
	abort    context.CancelFunc

	workers sync.WaitGroup
	closing chan struct{}
	stop    context.CancelFunc
}

func (s *sink) renew() { s.requests, s.abort = context.WithCancel(context.Background()) }

// Send returns once some replica has each message. The others get it in their
// own time, so that one that hangs costs nothing.
func (s *sink) Send(ctx context.Context, _ string, batch []sinks.Message) []sinks.Result {
	if err := ctx.Err(); err != nil {
		return sinks.All(len(batch), err)
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	s.sends++
	now := s.now()
	j := &job{ctx: s.requests, messages: make([][]*alert, len(batch)), answers: make(chan answer, len(s.replicas))}
	for i := range batch {
		j.messages[i] = s.encoder.encode(&batch[i], now, s.sends)
	}
	s.forgetEndings(j)
	for _, r := range s.replicas {
		r.offer(j)
	}
	results := s.await(ctx, j)
	for _, r := range s.replicas {
		r.conclude(j, results)
	}
	s.rememberEndings(j, results)
	return results
}

// await collects answers until each message is settled, every replica has
// answered, or ctx ends.
func (s *sink) await(ctx context.Context, j *job) []sinks.Result {
	results := make([]sinks.Result, len(j.messages))
	done := make([]bool, len(j.messages))
	var answers []answer
	var silence error
	for silence == nil && len(answers) < len(s.replicas) && slices.Contains(done, false) {
		select {
		case a := <-j.answers:
			answers = append(answers, a)
			for i, result := range a.results {
				if result.Err == nil || (!done[i] && a.proven && settled(result.Err)) {
					results[i], done[i] = result, true
				}
			}
		case <-ctx.Done():
			silence = fmt.Errorf("no answer from %d of %d Alertmanager replicas: %w", len(s.replicas)-len(answers), len(s.replicas), ctx.Err())
			s.abort()
			s.renew()
		}
	}
	for i := range results {
		if done[i] {
			continue
		}
		var errs []error
		for _, a := range answers {
			errs = append(errs, a.results[i].Err)
		}
		if silence != nil {
			errs = append(errs, silence)
		}
		results[i].Err = mildest(errs)
	}
	return results
}

// mildest joins the replicas' errors under the most hopeful class and the
// shortest wait among them, since one replica is enough.
func mildest(errs []error) error {
	if len(errs) == 1 {
		return errs[0]
	}
	hope := []sinks.Class{sinks.BadMessage, sinks.NeedsPerson, sinks.Retry}
	joined := &sinks.Error{}
	texts := make([]string, len(errs))
	for i, err := range errs {
		texts[i] = err.Error()
		class, wait := sinks.Classify(err)
		if slices.Index(hope, class) > slices.Index(hope, joined.Class) || (class == joined.Class && wait < joined.Wait) {
			joined.Class, joined.Wait = class, wait
		}
	}
	slices.Sort(texts)
	joined.Err = errors.New(strings.Join(texts, "; "))
	return joined
}

// Replicas implements sinks.Replicated.
func (s *sink) Replicas() []sinks.Replica {
	replicas := make([]sinks.Replica, len(s.replicas))
	for i, r := range s.replicas {
		replicas[i] = r.health()
	}
	return replicas
}

func (s *sink) Close() error {
	halt := func() {
		s.stop()
		s.abort()
	}
	close(s.closing)
	timer := time.AfterFunc(closeGrace, halt)
	s.workers.Wait()
	timer.Stop()
	halt()
	s.client.Close()
	return nil
}
