package decode

import (
	"cmp"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// secret is never read. Even a Secret's metadata can hold its data, in kubectl's annotation.
var secret = model.KindOf("", "Secret")

// Other returns a Kind with the role Others, and reports whether it may be read.
func Other(kind model.Kind, plural string) (Kind, bool) {
	return NewKind(Others, kind.Group(), kind.Name(), plural, New[metav1.PartialObjectMetadata]), kind != secret
}

// Saved is an object with the role Others as a file has it. kubectl leaves out the
// record of its writes, so its content must show an edit.
type Saved struct {
	Document
	content model.Hash
}

// UnmarshalJSON keeps the head, and a hash of the rest without status and scale.
func (s *Saved) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &s.Document); err != nil {
		return err
	}
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	for _, name := range [...]string{"apiVersion", "kind", "metadata", "status"} {
		delete(fields, name)
	}
	if spec, ok := fields["spec"].(map[string]any); ok {
		delete(spec, "replicas")
	}
	// Encoding sorts the keys, so a file's layout does not matter.
	content, err := json.Marshal(fields)
	s.content = model.HashOf(string(content))
	return err
}

// otherVersions is versions for a kind that is not built in. Many of those have no
// generation, and where there is one, scaling and status may count in it. So an
// edit is known by the record of who wrote which fields, and when.
func otherVersions(object runtime.Object, now schedule.Instant) *cluster.Details {
	meta := Meta(object)
	content, written := contentWrites(meta)
	spec := content
	if saved, ok := object.(*Saved); ok {
		spec, content, written = saved.content, saved.content, cmp.Or(written, now)
	} else if meta.Generation > 0 {
		spec = model.Hash(meta.Generation)
	}
	if content == 0 {
		content = cmp.Or(model.Hash(meta.Generation), model.HashOf(meta.ResourceVersion))
	}

	metadata := hashMap(meta.Labels).With(hashMap(meta.Annotations))
	d := &cluster.Details{
		Spec:  specVersion(meta, uidOf(meta).With(spec), now),
		Whole: wholeVersion(meta, uidOf(meta).With(content).With(metadata), now),
	}
	// A version counts as admitted only by its time, and only a write of content moves that.
	d.Spec.Latest = min(d.Spec.Latest, max(written, d.Spec.Earliest))
	return d
}

// contentWrites returns a hash of the record of writes to anything but metadata,
// status and scale, and the time of the last. Both are zero if there is none.
func contentWrites(meta *metav1.ObjectMeta) (record model.Hash, last schedule.Instant) {
	for _, manager := range meta.ManagedFields {
		if manager.Subresource != "" || manager.Time == nil || manager.FieldsV1 == nil {
			continue
		}
		fields := manager.FieldsV1.GetRawBytes()
		if hasContent(fields) {
			// To remove a field changes the list of fields, and not the time.
			record += model.HashOf(string(fields)).With(model.Hash(manager.Time.Unix()))
			last = max(last, schedule.At(manager.Time.Time))
		}
	}
	return record, last
}

// hasContent reports whether a manager's fields have any beside metadata and status.
func hasContent(fields []byte) bool {
	var top map[string]json.RawMessage
	if json.Unmarshal(fields, &top) != nil {
		return false
	}
	delete(top, "f:metadata")
	delete(top, "f:status")
	return len(top) > 0
}
