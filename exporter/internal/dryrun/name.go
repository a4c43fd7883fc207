// Package dryrun lets the daemon tell preflight's requests from real ones.
// Engines write the same Event for both.
package dryrun

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
)

// suffix ends the name of each object that preflight sends in a controller's
// place. deploy/preflight/policies.yaml keeps real objects from having it.
const suffix = "--preflight"

// Name returns a name for a dry run of an object. It begins as the real name
// does, so that exceptions by prefix apply. It is random in the middle, because
// a repeated Event about one name does not say who asked.
func Name(own string) string { return nameWithin(own, validation.DNS1123LabelMaxLength) }

// JobName is Name for a Job. An indexed Job is valid only if its name leaves room
// for an index, so the result has as much room as the real name, or enough.
func JobName(own string) string {
	const roomy = validation.DNS1123LabelMaxLength - len("-99999")
	return nameWithin(own, max(len(own), roomy))
}

func nameWithin(own string, length int) string {
	end := "-" + rand.String(5) + suffix
	start := own[:min(len(own), length-len(end))]
	return strings.TrimRight(start, "-.") + end
}
