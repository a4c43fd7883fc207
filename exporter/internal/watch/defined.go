package watch

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/exporter/internal/catalog"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// defined is the feed of CRDs. It keeps their names, which are those of their resources.
type defined struct {
	// changed is signalled after a list, and for a change in a group that the catalog reads.
	changed schedule.Wakeup
	mu      sync.Mutex
	// listing replaces names at the end of a list.
	names, listing map[string]bool
}

func inCatalog(resource string) bool {
	_, group, _ := strings.Cut(resource, ".")
	return catalog.HasGroup(group)
}

// read returns the resources in the groups that the catalog reads.
func (d *defined) read() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var names []string
	for name := range d.names {
		if inCatalog(name) {
			names = append(names, name)
		}
	}
	return names
}

func (d *defined) has(resource string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.names[resource]
}

func (d *defined) BeginList() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.listing = map[string]bool{}
}

func (d *defined) EndList() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.names, d.listing = d.listing, nil
	d.changed.Wake()
}

func (d *defined) Put(object runtime.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	name := decode.Meta(object).Name
	if d.listing != nil {
		d.listing[name] = true
		return
	}
	d.names[name] = true
	if inCatalog(name) {
		d.changed.Wake()
	}
}

func (d *defined) Delete(object runtime.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	name := decode.Meta(object).Name
	delete(d.names, name)
	if inCatalog(name) {
		d.changed.Wake()
	}
}

func (d *defined) Forbidden() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.names)
}

func (d *defined) Failing()  {}
func (d *defined) Watching() {}
func (d *defined) Settle()   {}

// Keep has the CRD read again: names are kept, and no UIDs.
func (d *defined) Keep(model.Hash) bool { return false }

// Unreadable is never called, since metadata has only one shape.
func (d *defined) Unreadable(runtime.Object, error) {}
