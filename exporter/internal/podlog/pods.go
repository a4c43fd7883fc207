package podlog

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// runningPods is the running Pods that match a Follower's selector, in every namespace.
type runningPods struct {
	store cache.Store
	// settled is closed once the first list has been stored, or has failed.
	settled chan struct{}
}

// watchPods keeps a runningPods up to date until ctx ends.
func (f *Follower) watchPods(ctx context.Context, running *sync.WaitGroup) runningPods {
	settled := make(chan struct{})
	settle := sync.OnceFunc(func() { close(settled) })
	narrowed := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector = f.Selector
		options.FieldSelector = "status.phase=" + string(corev1.PodRunning)
		return options
	}
	client := f.Client.Pods(metav1.NamespaceAll)
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, narrowed(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, narrowed(options))
		},
	}, &corev1.Pod{}, 0)
	// These three fail only on an informer that has been started. A failure to list
	// Pods is not logged here, since the watch of all Pods reports it.
	_ = informer.SetTransform(keepIdentity)
	_ = informer.SetWatchErrorHandler(func(*cache.Reflector, error) { settle() })
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { f.recheck() },
		UpdateFunc: func(_, _ any) { f.recheck() },
		DeleteFunc: func(any) { f.recheck() },
	})
	quiet := logr.NewContext(ctx, logr.Discard())
	running.Go(func() { informer.RunWithContext(quiet) })
	running.Go(func() {
		cache.WaitFor(quiet, "", informer.HasSyncedChecker())
		settle()
	})
	return runningPods{store: informer.GetStore(), settled: settled}
}

// keepIdentity drops all of a Pod that is not needed to ask for its log.
func keepIdentity(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
		ResourceVersion: pod.ResourceVersion, CreationTimestamp: pod.CreationTimestamp,
	}}, nil
}

// list returns the Pods, newest first.
func (r runningPods) list() []Pod {
	var stored []*corev1.Pod
	for _, object := range r.store.List() {
		stored = append(stored, object.(*corev1.Pod))
	}
	slices.SortFunc(stored, func(a, b *corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	pods := make([]Pod, len(stored))
	for i, pod := range stored {
		pods[i] = Pod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	}
	return pods
}
