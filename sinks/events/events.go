// Package events writes each violation as a Kubernetes Event on its workload,
// where kubectl describe and Argo CD show it.
package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/text"
)

// Config is the settings of an events receiver.
type Config struct {
	RefreshInterval   time.Duration `mapstructure:"refresh_interval" doc:"How often an open violation's Event is written again; 30m by default. Keep it below the API server's --event-ttl."`
	RequestsPerSecond int           `mapstructure:"requests_per_second" doc:"The most requests to the API server; 20 by default."`
}

// Validate implements sinks.Settings.
func (c *Config) Validate() []sinks.Problem {
	var p check.Problems
	if c.RefreshInterval != 0 && c.RefreshInterval < time.Second {
		p.Add("refresh_interval", "refresh_interval must be at least 1s")
	}
	check.NotNegative(&p, "requests_per_second", c.RequestsPerSecond)
	return p
}

// Traits implements sinks.Settings. Writes are paced, so a namespace's turn is one Event.
func (c *Config) Traits() sinks.Traits {
	return sinks.Traits{
		TargetIsNamespace: true, MaxBatch: 1, Timeout: time.Minute,
		Refresh: cmp.Or(c.RefreshInterval, 30*time.Minute), MutedByDefault: true,
	}
}

// Open implements sinks.Settings.
func (c *Config) Open(env sinks.Env) (sinks.Sink, error) {
	if env.Kubernetes == nil {
		return nil, errors.New("there is no cluster to write Events to")
	}
	rate := cmp.Or(c.RequestsPerSecond, 20)
	config := rest.CopyConfig(env.Kubernetes)
	config.UserAgent, config.WarningHandler = env.UserAgent, rest.NoWarnings{}
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(float32(rate), rate)
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	core, err := typedcorev1.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	workloads, err := newFinder(config, client, env)
	if err != nil {
		return nil, err
	}
	return &sink{core: core, workloads: workloads, now: env.Now}, nil
}

type sink struct {
	core      typedcorev1.EventsGetter
	workloads *finder
	now       func() time.Time
}

func (s *sink) Send(ctx context.Context, _ string, batch []sinks.Message) []sinks.Result {
	results := make([]sinks.Result, len(batch))
	for i := range batch {
		results[i].Err = classify(s.write(ctx, &batch[i]))
	}
	return results
}

func (s *sink) write(ctx context.Context, m *sinks.Message) error {
	// A refresh looks the workload up too, since it may have been made again.
	workload, err := s.workloads.find(ctx, m)
	if err != nil {
		return err
	}
	event := newEvent(m, workload, s.now())
	if m.Refresh {
		if err := s.update(ctx, event); !apierrors.IsNotFound(err) {
			return err
		}
	}
	_, err = s.core.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
	switch {
	case apierrors.IsAlreadyExists(err):
		return s.update(ctx, event)
	case namespaceGone(err) && m.Status == violation.Resolved:
		// The Warning went with its namespace, so there is nothing left to correct.
		return nil
	default:
		return err
	}
}

// update gives the Event a new life, and the latest words.
func (s *sink) update(ctx context.Context, event *corev1.Event) error {
	patch, err := patchFor(event)
	if err != nil {
		return err
	}
	_, err = s.core.Events(event.Namespace).Patch(ctx, event.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func namespaceGone(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// classify returns nil for nil.
func classify(err error) error {
	if err == nil {
		return nil
	}
	failure := &sinks.Error{Class: sinks.Retry, Err: fmt.Errorf("write an Event: %s", text.Shorten(text.Line(err.Error()), 500))}
	switch {
	case namespaceGone(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		failure.Class = sinks.BadMessage
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		failure.Class = sinks.NeedsPerson
	}
	if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
		failure.Wait = time.Duration(seconds) * time.Second
	}
	return failure
}

// Close leaves the connections, which client-go shares with the rest of the program.
func (*sink) Close() error { return nil }
