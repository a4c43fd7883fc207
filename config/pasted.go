package config

import (
	"reflect"
	"strings"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
)

// Configs often begin as a copy of Alertmanager's. This file says what to write
// for each of its keys that has no place here.

// Advise implements strict.Adviser.
func (*file) Advise(key string) (advice, meant string) {
	return map[string]string{
		"global":              "each receiver holds its own address and credentials",
		"templates":           "templates are written in the receiver, as title and text of slack, or annotations of alertmanager",
		"inhibit_rules":       "keep those in Alertmanager's own config, and route to it with an alertmanager receiver",
		"mute_time_intervals": "define them under time_intervals, and name them in a route's mute_time_intervals",
	}[key], ""
}

// Advise implements strict.Adviser.
func (*route) Advise(key string) (advice, meant string) {
	switch key {
	case "group_by", "group_wait", "group_interval":
		return "routes do not group; set group_wait in a slack or msteams receiver, and grouping of alerts in Alertmanager's own config", ""
	case "match":
		return `did you mean "matchers"? Write them as ['namespace="shop"']`, ""
	case "match_re":
		return `did you mean "matchers"? Write them as ['namespace=~"shop-.*"']`, ""
	default:
		return "", ""
	}
}

// Advise implements strict.Adviser.
func (*receiver) Advise(key string) (advice, meant string) {
	service, isList := strings.CutSuffix(key, "_configs")
	switch {
	case !isList:
		return "", ""
	case service == "slack" || service == "webhook" || service == "msteams" || service == "msteamsv2":
		meant = strings.TrimSuffix(service, "v2")
		return `did you mean "` + meant + `"? It takes one set of keys and no list, and send_resolved belongs on the route`, meant
	default:
		return "reach that service through Alertmanager, with an alertmanager receiver here", "alertmanager"
	}
}

// warnOfSplitRoutes finds a last route whose matchers and settings were written
// as two list items. Anywhere else the second hides the routes after it, which
// the tree warns of.
func warnOfSplitRoutes(r *route, at *strict.Place) {
	for i := range r.Routes {
		warnOfSplitRoutes(&r.Routes[i], at.Item("routes", i))
	}
	last := len(r.Routes) - 1
	if last < 1 || len(r.Routes[last].Matchers) > 0 {
		return
	}
	before := r.Routes[last-1]
	onlyMatches := len(before.Matchers) > 0 && reflect.DeepEqual(before, route{Name: before.Name, Matchers: before.Matchers})
	if onlyMatches {
		at.Item("routes", last).Warnf("this route takes all that the matchers on line %d do not match; "+
			"a route's matchers and receiver belong in one list item, or else give that route a receiver of its own", at.Item("routes", last-1).Line())
	}
}
