package gatekeeper

import (
	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
)

const templateKind = "ConstraintTemplate"

// template is a ConstraintTemplate. Those of Gatekeeper's library have a title
// and a description, and their Constraints seldom do.
type template struct {
	decode.Document
	Spec struct {
		CRD struct {
			Spec struct{ Names struct{ Kind string } }
		}
	}
}

// Attachment implements decode.AttachmentDocument.
func (t *template) Attachment() *cluster.Attachment {
	info := &model.PolicyInfo{}
	describe(info, t.Annotations)
	return &cluster.Attachment{Target: t.Spec.CRD.Spec.Names.Kind, Info: info}
}

func describe(info *model.PolicyInfo, annotations map[string]string) {
	decode.Describe(info, annotations["metadata.gatekeeper.sh/title"], annotations["description"])
}
