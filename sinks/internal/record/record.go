// Package record writes a notification as the JSON record and as a sentence.
package record

import "github.com/violation-exporter/violation-exporter/exporter/violation"

// Summary says in one sentence which workload breaks which policy, where, and
// with what effect.
func Summary(n *violation.Notification) string {
	verb := " violates "
	switch {
	case n.Stuck:
		verb = " is stuck: its Pods are refused by "
	case n.Blocked:
		verb = " was blocked by "
	}
	place := n.Namespace
	if n.Cluster != "" && place != "" {
		place = n.Cluster + "/" + place
	} else if n.Cluster != "" {
		place = n.Cluster
	}
	if place != "" {
		place = " in " + place
	}
	rule := ""
	if n.Rule != "" {
		rule = ", rule " + n.Rule
	}
	return n.Workload.String() + place + verb + n.Engine + " policy " + n.Policy + rule
}
