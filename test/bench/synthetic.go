package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// source is one resource of a synthetic cluster. Its objects are made as they
// are asked for, since a real server takes too long to load with so many.
type source struct {
	// list is the kind of its lists. Without one, its objects are served as JSON.
	list   schema.GroupVersionKind
	count  int
	object func(i int) runtime.Object
	// changes are sent to its watch.
	changes chan watch.Event
	// log, if set, makes it a Pod's log, and writes that.
	log func(io.Writer)
	// lists counts those that were read to their end.
	lists atomic.Int64
}

// withSelector ends the name of a source that answers the requests with a label selector.
const withSelector = "?labelSelector"

var metadataList = schema.GroupVersionKind{Group: metav1.GroupName, Version: "v1", Kind: "PartialObjectMetadataList"}

// asMetadata returns the source of the same objects' metadata.
func (src *source) asMetadata() *source {
	return &source{list: metadataList, count: src.count, object: func(i int) runtime.Object {
		return meta.AsPartialObjectMetadata(src.object(i).(metav1.Object))
	}}
}

// change sends one to the source's watch.
func (src *source) change(tb proc.T, change watch.EventType, object runtime.Object) {
	select {
	case src.changes <- watch.Event{Type: change, Object: object}:
	case <-time.After(time.Minute):
		tb.Fatal("the watch is no longer being read")
	}
}

// synthetic serves lists and watches of its sources, in the encodings that a
// real server uses. All else, the Lease and the state too, goes to a real one.
type synthetic struct {
	sources map[string]*source
	real    http.Handler
	mu      sync.Mutex
	expired chan struct{}
}

func startSynthetic(tb proc.T, cluster *kube.Cluster, sources map[string]*source) (s *synthetic, kubeconfig string) {
	transport, err := rest.TransportFor(cluster.Config)
	if err != nil {
		tb.Fatal(err)
	}
	address, err := url.Parse(cluster.Config.Host)
	if err != nil {
		tb.Fatal(err)
	}
	s = &synthetic{sources: sources, expired: make(chan struct{}), real: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(address) }, Transport: transport, FlushInterval: -1,
		ErrorLog: log.New(io.Discard, "", 0),
	}}
	server := httptest.NewUnstartedServer(s)
	server.EnableHTTP2 = true
	server.StartTLS()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	tb.Cleanup(server.Close)
	return s, proc.WriteFile(tb, "kubeconfig", fmt.Sprintf(
		`{clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}`,
		server.URL, proc.WriteFile(tb, "ca.pem", string(authority))))
}

// expire answers every open watch with 410, so that each source is listed again.
func (s *synthetic) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.expired)
	s.expired = make(chan struct{})
}

// listed reports whether each of some sources has been listed n times.
func (s *synthetic) listed(n int64, names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return s.sources[name].lists.Load() < n })
}

func (s *synthetic) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := path.Base(r.URL.Path)
	if r.URL.Query().Has("labelSelector") {
		name += withSelector
	}
	src := s.sources[name]
	if src == nil || r.Method != http.MethodGet {
		s.real.ServeHTTP(w, r)
		return
	}
	if r.URL.Query().Has("sendInitialEvents") {
		http.Error(w, "lists are not streamed", http.StatusUnprocessableEntity)
		return
	}
	serve := s.list
	switch {
	case src.log != nil:
		serve = serveLog
	case r.URL.Query().Get("watch") == "true":
		serve = s.watch
	}
	if err := serve(w, r, src); err != nil && r.Context().Err() == nil {
		log.Print("synthetic server: ", err)
	}
}

// serveLog has nothing to add for a request that follows the log.
func serveLog(w http.ResponseWriter, r *http.Request, src *source) error {
	if r.URL.Query().Get("follow") != "true" {
		src.log(w)
		return nil
	}
	err := http.NewResponseController(w).Flush()
	<-r.Context().Done()
	return err
}

func (src *source) setContentType(w http.ResponseWriter, parameters string) {
	contentType := runtime.ContentTypeProtobuf + parameters
	if src.list.Empty() {
		contentType = runtime.ContentTypeJSON
	}
	w.Header().Set("Content-Type", contentType)
}

var encoder = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func (s *synthetic) list(w http.ResponseWriter, r *http.Request, src *source) error {
	// What is not a number is absent, and means the beginning.
	from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
	to, head := src.count, metav1.ListMeta{ResourceVersion: "1"}
	if limit > 0 && from+limit < to {
		to, head.Continue = from+limit, strconv.Itoa(from+limit)
	}
	if head.Continue == "" {
		src.lists.Add(1)
	}
	if strings.Contains(r.Header.Get("Accept"), metadataList.Kind) {
		src = src.asMetadata()
	}
	src.setContentType(w, "")
	var items []runtime.Object
	for i := from; i < to; i++ {
		items = append(items, src.object(i))
	}
	if src.list.Empty() {
		return json.NewEncoder(w).Encode(struct {
			Metadata metav1.ListMeta  `json:"metadata"`
			Items    []runtime.Object `json:"items"`
		}{head, items})
	}
	list, err := scheme.Scheme.New(src.list)
	if src.list.Group == metav1.GroupName {
		list, err = &metav1.PartialObjectMetadataList{}, nil
	}
	if err != nil {
		return err
	}
	if err := meta.SetList(list, items); err != nil {
		return err
	}
	list.GetObjectKind().SetGroupVersionKind(src.list)
	*list.(metav1.ListMetaAccessor).GetListMeta().(*metav1.ListMeta) = head
	return encoder.Encode(list, w)
}

func (s *synthetic) watch(w http.ResponseWriter, r *http.Request, src *source) error {
	src.setContentType(w, ";stream=watch")
	s.mu.Lock()
	expired := s.expired
	s.mu.Unlock()
	seconds, _ := strconv.Atoi(r.URL.Query().Get("timeoutSeconds"))
	timeout := time.After(time.Duration(seconds) * time.Second)
	for {
		if err := http.NewResponseController(w).Flush(); err != nil {
			return err
		}
		select {
		case <-r.Context().Done():
			return nil
		case <-timeout:
			return nil
		case <-expired:
			return src.send(w, watch.Error, &metav1.Status{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
				Status:   metav1.StatusFailure, Reason: metav1.StatusReasonExpired, Code: http.StatusGone,
			})
		case change := <-src.changes:
			change.Object.GetObjectKind().SetGroupVersionKind(src.list.GroupVersion().WithKind(strings.TrimSuffix(src.list.Kind, "List")))
			if err := src.send(w, change.Type, change.Object); err != nil {
				return err
			}
		}
	}
}

func (src *source) send(w io.Writer, change watch.EventType, object runtime.Object) error {
	event := metav1.WatchEvent{Type: string(change), Object: runtime.RawExtension{Object: object}}
	if src.list.Empty() {
		return json.NewEncoder(w).Encode(event)
	}
	var err error
	event.Object.Raw, err = runtime.Encode(encoder, object)
	if err != nil {
		return err
	}
	frame, err := event.Marshal()
	if err == nil {
		_, err = protobuf.LengthDelimitedFramer.NewFrameWriter(w).Write(frame)
	}
	return err
}
