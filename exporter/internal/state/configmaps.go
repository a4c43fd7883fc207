package state

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	stateLabel     = "violation-exporter/state"
	damagedLabel   = "violation-exporter/damaged-state"
	termAnnotation = "violation-exporter/term"
	dataKey        = "shard"
)

// ConfigMaps is a Store with a ConfigMap for each shard. Leader election does
// not fence, so each carries its writer's term, and every write is conditional
// on the version last seen. A writer that meets another's term stops.
type ConfigMaps struct {
	client typedcorev1.ConfigMapInterface
	rest   rest.Interface
	// metadataOnly lists the ConfigMaps without their data.
	metadataOnly    metadata.ResourceInterface
	namespace, name string
	term            int64
	// versions has each shard's resource version. loaded has their data until Claim.
	versions map[string]string
	loaded   map[string][]byte
}

// NewConfigMaps returns the Store of the installation called name.
func NewConfigMaps(cfg *rest.Config, namespace, name string) (*ConfigMaps, error) {
	core, coreErr := typedcorev1.NewForConfig(cfg)
	metadataOnly, metadataErr := metadata.NewForConfig(cfg)
	if err := cmp.Or(coreErr, metadataErr); err != nil {
		return nil, err
	}
	resource := corev1.SchemeGroupVersion.WithResource("configmaps")
	return &ConfigMaps{
		client: core.ConfigMaps(namespace), rest: core.RESTClient(), metadataOnly: metadataOnly.Resource(resource).Namespace(namespace),
		namespace: namespace, name: name,
	}, nil
}

func (s *ConfigMaps) objectName(shard string) string { return s.name + "-state-" + shard }

func termOf(object metav1.Object) int64 {
	term, _ := strconv.ParseInt(object.GetAnnotations()[termAnnotation], 10, 64)
	return term
}

func (s *ConfigMaps) selector() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: stateLabel + "=" + s.name}
}

// Names implements Store.
func (s *ConfigMaps) Names(ctx context.Context) ([]string, error) {
	list, err := s.metadataOnly.List(ctx, s.selector())
	if err != nil {
		return nil, err
	}
	var names []string
	for i := range list.Items {
		if shard, ok := strings.CutPrefix(list.Items[i].Name, s.objectName("")); ok {
			names = append(names, shard)
		}
	}
	maps.DeleteFunc(s.versions, func(shard, _ string) bool { return !slices.Contains(names, shard) })
	return names, nil
}

// Load implements Store.
func (s *ConfigMaps) Load(ctx context.Context) (map[string][]byte, error) {
	list, err := s.client.List(ctx, s.selector())
	if err != nil {
		return nil, err
	}
	s.term, s.versions, s.loaded = 1, map[string]string{}, map[string][]byte{}
	for i := range list.Items {
		object := &list.Items[i]
		if shard, ok := strings.CutPrefix(object.Name, s.objectName("")); ok {
			s.versions[shard], s.loaded[shard] = object.ResourceVersion, object.BinaryData[dataKey]
			s.term = max(s.term, termOf(object)+1)
		}
	}
	return maps.Clone(s.loaded), nil
}

// Claim implements Store. It stamps the head shard first, which stops the last
// leader from creating any shard.
func (s *ConfigMaps) Claim(ctx context.Context) error {
	if _, ok := s.loaded[headShard]; !ok {
		empty, err := new(encoder).encode(nil)
		if err != nil {
			return err
		}
		s.loaded[headShard] = empty
	}
	if err := s.stamp(ctx, []string{headShard}); err != nil {
		return err
	}
	delete(s.loaded, headShard)
	if err := s.stamp(ctx, slices.Sorted(maps.Keys(s.loaded))); err != nil {
		return err
	}
	s.loaded = nil
	// A stamp notices a shard that was changed since Load, but not one that was created.
	list, err := s.metadataOnly.List(ctx, s.selector())
	if err != nil {
		return err
	}
	for i := range list.Items {
		object := &list.Items[i]
		if strings.HasPrefix(object.Name, s.objectName("")) && termOf(object) != s.term {
			return fmt.Errorf("another replica wrote %s during the takeover", object.Name)
		}
	}
	return nil
}

// stampsAtOnce shortens a takeover, which has hundreds of shards to stamp in a large cluster.
const stampsAtOnce = 8

// stamp writes loaded shards back with this term.
func (s *ConfigMaps) stamp(ctx context.Context, shards []string) error {
	versions := make([]string, len(shards))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(stampsAtOnce)
	for i, shard := range shards {
		group.Go(func() (err error) {
			versions[i], err = s.send(ctx, shard, s.loaded[shard])
			if err != nil {
				return fmt.Errorf("stamp %s: %w", s.objectName(shard), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, shard := range shards {
		s.versions[shard] = versions[i]
	}
	return nil
}

func (s *ConfigMaps) write(ctx context.Context, shard string, data []byte) error {
	version, err := s.send(ctx, shard, data)
	if err == nil {
		s.versions[shard] = version
	}
	return err
}

// acceptMetadata keeps the API server from sending back the data that it was sent.
const acceptMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// send writes a shard over the version last seen, and returns the new version.
func (s *ConfigMaps) send(ctx context.Context, shard string, data []byte) (version string, err error) {
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: s.objectName(shard), ResourceVersion: s.versions[shard],
			Labels:      map[string]string{stateLabel: s.name},
			Annotations: map[string]string{termAnnotation: strconv.FormatInt(s.term, 10)},
		},
		BinaryData: map[string][]byte{dataKey: data},
	}
	request := s.rest.Post()
	if object.ResourceVersion != "" {
		request = s.rest.Put().Name(object.Name)
	}
	result := request.UseProtobufAsDefault().Namespace(s.namespace).Resource("configmaps").SetHeader("Accept", acceptMetadata).Body(object).Do(ctx)
	if err := result.Error(); err != nil {
		return "", err
	}
	answer, _ := result.Raw()
	var written metav1.PartialObjectMetadata
	err = json.Unmarshal(answer, &written)
	return written.ResourceVersion, err
}

// refresh learns a shard's version, unless a later leader has written it.
func (s *ConfigMaps) refresh(ctx context.Context, shard string) error {
	object, err := s.client.Get(ctx, s.objectName(shard), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		delete(s.versions, shard)
	case err != nil:
		return err
	case termOf(object) > s.term:
		return ErrDeposed
	default:
		s.versions[shard] = object.ResourceVersion
	}
	return nil
}

// conditionally runs a write, and runs it again if the shard had changed for
// another reason than a new leader: an edit by hand, or an answer that was lost.
func (s *ConfigMaps) conditionally(ctx context.Context, shard string, write func() error) error {
	for retried := false; ; retried = true {
		if s.versions[shard] == "" {
			if err := s.refresh(ctx, headShard); err != nil {
				return err
			}
		}
		err := write()
		if retried || !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
			return err
		}
		if err := s.refresh(ctx, shard); err != nil {
			return err
		}
	}
}

// Put implements Store.
func (s *ConfigMaps) Put(ctx context.Context, shard string, data []byte) error {
	wasStored := s.versions[shard] != ""
	return s.conditionally(ctx, shard, func() error {
		if wasStored && s.versions[shard] == "" {
			return errDeleted
		}
		return s.write(ctx, shard, data)
	})
}

// Delete implements Store.
func (s *ConfigMaps) Delete(ctx context.Context, shard string) error {
	if s.versions[shard] == "" {
		// It may have been created by a write whose answer was lost.
		if err := s.refresh(ctx, shard); err != nil {
			return err
		}
	}
	return s.conditionally(ctx, shard, func() error {
		version, stored := s.versions[shard]
		if !stored {
			return nil
		}
		err := s.client.Delete(ctx, s.objectName(shard), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &version}})
		if err == nil {
			delete(s.versions, shard)
		}
		return err
	})
}

// SetAside implements Store. The caller then writes or deletes the shard itself.
func (s *ConfigMaps) SetAside(ctx context.Context, shard string, data []byte) (string, error) {
	aside := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: s.objectName(shard) + "-damaged", Labels: map[string]string{damagedLabel: s.name}},
		BinaryData: map[string][]byte{dataKey: data},
	}
	_, err := s.client.Create(ctx, aside, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = s.client.Update(ctx, aside, metav1.UpdateOptions{})
	}
	return "ConfigMap " + aside.Name, err
}
