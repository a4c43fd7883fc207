package watch

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/restmapper"
)

// served is what the API server says of some API groups.
type served struct {
	groups []*restmapper.APIGroupResources
	// failure is the first error for a version of a group, whose kinds are then missing.
	failure error
}

// discover asks for the resources of the groups that are wanted, and of no others.
func (w *Watcher) discover(ctx context.Context, wanted func(group string) bool) (served, error) {
	ctx, cancel := context.WithTimeout(ctx, min(w.timeout, 30*time.Second))
	defer cancel()
	var list metav1.APIGroupList
	if err := w.client.get(ctx, "/apis", &list); err != nil {
		return served{}, err
	}
	core := metav1.GroupVersionForDiscovery{Version: "v1"}
	list.Groups = append(list.Groups, metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{core}, PreferredVersion: core})

	var s served
	for _, group := range list.Groups {
		if !wanted(group.Name) {
			continue
		}
		found := &restmapper.APIGroupResources{Group: group, VersionedResources: map[string][]metav1.APIResource{}}
		for _, version := range group.Versions {
			var resources metav1.APIResourceList
			s.failure = cmp.Or(s.failure, w.client.get(ctx, groupPath(group.Name, version.Version), &resources))
			found.VersionedResources[version.Version] = resources.APIResources
		}
		s.groups = append(s.groups, found)
	}
	return s, nil
}

func watchable(r metav1.APIResource) bool { return slices.Contains(r.Verbs, "watch") }
