package teamroutes

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prometheus/common/model"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/routes"
)

const (
	maxRouteName = 63
	maxMinCount  = 100
	// minRepeatInterval keeps one team's reminders from filling a receiver that others share.
	minRepeatInterval = time.Hour
	// maxDestinations is for all of a namespace's objects together. Each one costs
	// memory for every violation, and a share of a rate limit that teams have in common.
	maxDestinations = 10
)

type destination struct{ receiver, target string }

var (
	// durationForm is the one that the CRD admits.
	durationForm = regexp.MustCompile(`^([0-9]+[smhdw])+$`)
	// targetForm takes in Slack's channels and Kafka's topics, and no URL.
	// With maxTarget written into it, it would take 6 MiB.
	targetForm = regexp.MustCompile(`^#?[\pL\pM\pN._-]+$`)
)

// maxTarget is in characters, without a channel's #.
const maxTarget = 249

func (c *compiler) route(written *v1alpha1.Route, path string) routes.Spec {
	spec := routes.Spec{
		Name:           c.line(written.Name, path+".name", maxRouteName),
		Matchers:       c.matchers(written.Matchers, path),
		Continue:       written.Continue,
		Receiver:       written.Receiver,
		Target:         written.Target,
		SendResolved:   written.SendResolved,
		For:            c.duration(string(written.For), path+".for"),
		MinCountWindow: c.duration(string(written.MinCountWindow), path+".minCountWindow"),
		RepeatInterval: c.repeatInterval(written.RepeatInterval, path+".repeatInterval"),
	}
	c.checkDestination(written, path)
	c.useDestination(destination{written.Receiver, written.Target}, path)
	if spec.For != nil && c.offered != nil && *spec.For > c.offered.MaxSnooze {
		c.fail(path+".for", "is longer than %s, the longest that teams may hold a violation back", model.Duration(c.offered.MaxSnooze))
	}
	switch count := written.MinCount; {
	case count == nil && written.MinCountWindow != "":
		c.fail(path+".minCountWindow", "needs minCount")
	case count == nil:
	case *count < 0 || *count > maxMinCount:
		c.fail(path+".minCount", "must be from 0 to %d", maxMinCount)
	default:
		spec.MinCount = new(int(*count))
	}
	return spec
}

func (c *compiler) repeatInterval(text, path string) *time.Duration {
	if text == "never" {
		return new(time.Duration(0))
	}
	interval := c.duration(text, path)
	if interval != nil && *interval < minRepeatInterval {
		c.fail(path, "must be at least %s, or never", model.Duration(minRepeatInterval))
	}
	return interval
}

func (c *compiler) checkDestination(written *v1alpha1.Route, path string) {
	tooLong := utf8.RuneCountInString(strings.TrimPrefix(written.Target, "#")) > maxTarget
	if tooLong || written.Target != "" && !targetForm.MatchString(written.Target) {
		// The text is not quoted, since it may be a webhook's secret URL.
		c.fail(path+".target", "must be the name of one channel or topic, never a URL")
		return
	}
	if written.Receiver == "" {
		c.fail(path, "needs a receiver")
		return
	}
	if c.offered == nil {
		return
	}
	i := slices.IndexFunc(c.offered.Offers, func(o config.Offer) bool { return o.Receiver == written.Receiver })
	if i < 0 {
		c.unknown(path+".receiver", written.Receiver, c.offeredReceivers())
		return
	}
	if written.Target != "" {
		c.checkTarget(written.Target, c.offered.Offers[i], path+".target")
	}
}

func (c *compiler) useDestination(d destination, path string) {
	if slices.Contains(c.out.destinations, d) {
		return
	}
	c.out.destinations = append(c.out.destinations, d)
	if len(c.out.destinations) == maxDestinations+1 {
		c.fail(path, "the routes of one namespace may name at most %d different receivers and targets", maxDestinations)
	}
}

func (c *compiler) offeredReceivers() []string {
	names := make([]string, len(c.offered.Offers))
	for i, offer := range c.offered.Offers {
		names[i] = offer.Receiver
	}
	return names
}

func (c *compiler) checkTarget(target string, offer config.Offer, path string) {
	if len(offer.Targets) == 0 {
		c.fail(path, "receiver %q has one fixed target; leave this out", offer.Receiver)
	}
	namespace := regexp.QuoteMeta(c.namespace)
	if namespace == "" {
		namespace = "[a-z0-9-]+"
	}
	for _, pattern := range offer.Targets {
		pattern = strings.ReplaceAll(pattern, "{namespace}", namespace)
		// A pattern that this namespace's name breaks offers it nothing.
		if matched, _ := regexp.MatchString("^(?:"+pattern+")$", target); !matched {
			c.fail(path, "%q is not offered to this namespace; a target of %q must match %s", target, offer.Receiver, pattern)
			return
		}
	}
}

func (c *compiler) warnOfHiddenRoutes(written []v1alpha1.Route) {
	first := slices.IndexFunc(written, func(r v1alpha1.Route) bool { return len(r.Matchers) == 0 && !r.Continue })
	if first < 0 {
		return
	}
	for i := first + 1; i < len(written); i++ {
		c.warn(fmt.Sprintf("spec.routes[%d]", i), "can never match: routes[%d] has no matchers, so it takes everything", first)
	}
}
