package state

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// ReleaseRecord is a model.Release as a shard stores it.
type ReleaseRecord struct {
	violation.Release
	Group    string     `json:"group"`
	Revision model.Hash `json:"revision,string,omitempty"`
	Target   string     `json:"target,omitempty"`
}

func releaseRecord(r *model.Release) *ReleaseRecord {
	if r == nil {
		return nil
	}
	return &ReleaseRecord{Release: r.Public(), Group: r.Kind.Group(), Revision: r.Revision, Target: r.Target}
}

func (r *ReleaseRecord) toRelease() *model.Release {
	if r == nil {
		return nil
	}
	return &model.Release{Key: model.KeyOf(r.Namespace, model.KindOf(r.Group, r.Kind), r.Name), Revision: r.Revision, Target: r.Target}
}
