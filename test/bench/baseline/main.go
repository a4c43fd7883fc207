// Command baseline watches Warning Events over protobuf and discards them,
// which is about the least that any exporter can cost. Its argument is a kubeconfig.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	cfg, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	cfg.ContentType = runtime.ContentTypeProtobuf
	client, err := typedcorev1.NewForConfig(cfg)
	if err != nil {
		log.Fatal(err)
	}
	warnings := cache.NewListWatchFromClient(client.RESTClient(), "events", "", fields.OneTermEqualSelector("type", corev1.EventTypeWarning))
	cache.NewReflector(warnings, &corev1.Event{}, discard{}, 0).RunWithContext(context.Background())
}

type discard struct{}

func (discard) Add(any) error    { return nil }
func (discard) Update(any) error { return nil }
func (discard) Delete(any) error { return nil }
func (discard) Resync() error    { return nil }

func (discard) Replace([]any, string) error {
	_, err := fmt.Println("listed")
	return err
}
