package main

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// load brings the same Events to each contestant.
type load interface {
	// join returns the kubeconfig of one more contestant.
	join() string
	// send returns once n Events are on their way.
	send(n int, event func(int) *corev1.Event)
}

// realLoad creates Events as fast as the API server takes them.
type realLoad struct {
	tb      proc.T
	cluster *kube.Cluster
}

func (l realLoad) join() string { return l.cluster.Kubeconfig }

func (l realLoad) send(n int, event func(int) *corev1.Event) { create(l.tb, l.cluster, n, event) }

// pacedLoad serves Events from synthetic servers at a set rate, which a busy machine's API server may not reach.
type pacedLoad struct {
	tb      proc.T
	cluster *kube.Cluster
	rate    int
	// routine is how many routine Events there are at the start. Only their warnings are listed.
	routine int
	sources []*source
}

func (l *pacedLoad) join() string {
	events := &source{
		list: corev1.SchemeGroupVersion.WithKind("EventList"), changes: make(chan watch.Event, l.rate),
		count: l.routine / warningEvery, object: func(i int) runtime.Object { return stored(routine(i * warningEvery)) },
	}
	l.sources = append(l.sources, events)
	_, kubeconfig := startSynthetic(l.tb, l.cluster, map[string]*source{"events": events})
	return kubeconfig
}

func (l *pacedLoad) send(n int, event func(int) *corev1.Event) {
	began := time.Now()
	for i := range n {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(l.rate))))
		e := stored(event(i))
		for _, to := range l.sources {
			to.change(l.tb, watch.Added, e.DeepCopy())
		}
	}
}

// stored gives an Event what an API server would.
func stored(e *corev1.Event) *corev1.Event {
	e.UID, e.ResourceVersion = types.UID(e.Name), "1"
	return e
}
