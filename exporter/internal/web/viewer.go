package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/violation-exporter/violation-exporter/exporter/internal/access"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
)

// viewer is who asks. The zero value is anyone at a page with no login, who sees all.
type viewer struct {
	caller *access.Caller
	// restricted says that the caller may not list Events in all namespaces.
	restricted bool
}

func (v viewer) name() string {
	if v.caller == nil {
		return ""
	}
	return v.caller.Name()
}

// mayAskFor refuses a filter on a namespace that the viewer cannot see, since an
// empty list would read as a clean one. The answer depends on RBAC alone, so it
// does not say whether the namespace exists or has violations.
func (v viewer) mayAskFor(ctx context.Context, namespaces []string) error {
	if !v.restricted {
		return nil
	}
	for _, namespace := range namespaces {
		if namespace == "" {
			return refuse(http.StatusForbidden, "cluster-scoped violations are shown to those who may list Events in all namespaces, and %q may not", v.name())
		}
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return refuse(http.StatusBadRequest, `parameter "namespace": %.80q is not the name of a namespace`, namespace)
		}
		allowed, err := v.caller.MayList(ctx, namespace)
		if err != nil {
			return err
		}
		if !allowed {
			return refuse(http.StatusForbidden, "%q may not list Events in the namespace %q, and so cannot see its violations", v.name(), namespace)
		}
	}
	return nil
}

// visible returns the part of a snapshot that the viewer may see.
func (v viewer) visible(ctx context.Context, all *snapshot) (*snapshot, error) {
	if !v.restricted {
		return all, nil
	}
	namespaces := slices.DeleteFunc(all.namespaces(), func(namespace string) bool { return namespace == "" })
	allowed, err := v.caller.Among(ctx, namespaces)
	if err != nil {
		return nil, err
	}
	return all.only(allowed), nil
}

// tenantOverview copies what says nothing of other tenants. A new field stays hidden until it is named here.
func tenantOverview(o status.Overview) status.Overview {
	return status.Overview{Version: o.Version, Cluster: o.Cluster, Mode: o.Mode, DryRun: o.DryRun, Now: o.Now}
}

// tenantDetail leaves out what the central config and the receivers say, since that can name other tenants.
func tenantDetail(d status.Detail) status.Detail {
	d.Path = tenantStep(d.Path)
	deliveries := make([]status.Delivery, len(d.Deliveries))
	for i, delivery := range d.Deliveries {
		deliveries[i] = tenantDelivery(delivery)
	}
	d.Deliveries = deliveries
	return d
}

// tenantStep keeps the tenant's own routes whole, and of the others, those that matched, without their matchers.
func tenantStep(s status.Step) status.Step {
	if s.Source != "" {
		return s
	}
	shown := status.Step{Route: s.Route, Name: s.Name, Matched: s.Matched, Final: s.Final, Protected: s.Protected}
	if s.Final {
		shown.Receiver, shown.Drop = s.Receiver, s.Drop
	}
	for _, child := range s.Children {
		if child.Matched || child.Source != "" {
			shown.Children = append(shown.Children, tenantStep(child))
		}
	}
	return shown
}

// tenantDelivery leaves out a receiver's error and a mute's comment, and the sentences that quote them.
func tenantDelivery(d status.Delivery) status.Delivery {
	// A snooze is the tenant's own.
	centralMute := d.Hold.Cause == "mute" && d.Hold.Source == ""
	switch {
	case d.GivenUp:
		d.Why = "It did not arrive, and will not be tried again."
	case d.State == status.Failed || d.Error != "":
		d.Why = "The last attempt failed. It will be tried again."
	case centralMute:
		d.Why = "A mute in the exporter's config held it back."
		if !d.Hold.Until.IsZero() {
			d.Why = fmt.Sprintf("A mute in the exporter's config holds it back until %s.", d.Hold.Until.UTC().Format("2 Jan 2006, 15:04 MST"))
		}
	}
	d.Error = ""
	if centralMute {
		d.Hold.Name = ""
	}
	return d
}
