package exporter

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
)

// reportFallbacks tells each team, by an Event in its namespace, that its own
// destination could not be used.
func (d *daemon) reportFallbacks(ctx context.Context) {
	pace, complain := rate.NewLimiter(10, 50), rate.Sometimes{Interval: time.Minute}
	for pace.Wait(ctx) == nil {
		select {
		case <-ctx.Done():
		case f := <-d.pipeline.Fallbacks:
			event := fallbackEvent(f)
			if d.DryRun {
				d.Log.Info("would create an Event", "namespace", f.Namespace, "message", event.Message)
				continue
			}
			attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
			_, err := d.core.Events(f.Namespace).Create(attempt, event, metav1.CreateOptions{})
			cancel()
			if err != nil && ctx.Err() == nil {
				complain.Do(func() { d.Log.Warn("cannot tell a namespace of its fallback", "namespace", f.Namespace, "error", err) })
			}
		}
	}
}

func fallbackEvent(f deliver.Fallback) *corev1.Event {
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "violation-exporter-", Namespace: f.Namespace},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: f.Namespace, Name: f.Namespace},
		Type:           corev1.EventTypeWarning, Reason: "DestinationFallback",
		Message: fmt.Sprintf("Receiver %s sends this namespace's policy violations to %s, because %s.", f.Receiver, f.Used, f.FallbackReason),
		Source:  corev1.EventSource{Component: "violation-exporter"}, Count: 1, FirstTimestamp: now, LastTimestamp: now,
	}
}
