package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
	"github.com/violation-exporter/violation-exporter/routes"
)

const defaultMaxSnooze = 30 * 24 * time.Hour

// selfService is the section as it is written.
type selfService struct {
	Receivers []offer        `mapstructure:"receivers" doc:"The receivers that teams' routes may name."`
	MaxSnooze *time.Duration `mapstructure:"max_snooze" doc:"How far ahead a snooze may end, and the longest for of a team's route; 30d by default, and 0 allows neither."`
	Protected []protection   `mapstructure:"protected" doc:"What no team can snooze, or route away from the receivers that this config gives it."`
}

type offer struct {
	Name    string `mapstructure:"name" required:"true" shorthand:"true" doc:"A receiver, which may also be written in place of this object."`
	Targets string `mapstructure:"targets" doc:"An anchored regular expression for the channels or topics that a team may pick, among those that the receiver allows; {namespace} stands for the team's own."`
}

type protection struct {
	Matchers  []string `mapstructure:"matchers" doc:"Conditions that must all hold; every violation by default."`
	Receivers []string `mapstructure:"receivers" doc:"The receivers that are told whatever a team says; all by default."`
}

// SelfService is what teams may do with ViolationRoutes.
type SelfService struct {
	// Offers are the receivers that their routes may name.
	Offers    []Offer
	MaxSnooze time.Duration
	// Snoozed are the receivers that a snooze covers unless it names others.
	Snoozed   []string
	Protected []routes.Protection
}

// Offer is a receiver that teams may use.
type Offer struct {
	Receiver string
	// Targets are regular expressions that a team's channel or topic must all
	// match, in which {namespace} stands for the team's own. There are none for
	// a receiver with one fixed target.
	Targets []string
}

// selfService returns nil if the file lacks the section. It must come after the routes are built.
func (b *builder) selfService(written *selfService, root *strict.Place) *SelfService {
	if !root.Has("self_service") {
		if b.teamRoutes != nil {
			b.teamRoutes.Errorf("team_routes needs the section self_service, which lists the receivers that teams may use")
		}
		return nil
	}
	// A key with no value turns snoozes on, with their defaults.
	written = cmp.Or(written, &selfService{})
	at := root.At("self_service")
	built := &SelfService{MaxSnooze: defaultMaxSnooze, Snoozed: b.mutedByDefault()}
	if written.MaxSnooze != nil {
		built.MaxSnooze = *written.MaxSnooze
	}
	for i, o := range written.Receivers {
		place := at.Item("receivers", i)
		if slices.ContainsFunc(built.Offers, func(earlier Offer) bool { return earlier.Receiver == o.Name }) {
			place.Errorf("receiver %q is offered twice", o.Name)
		}
		built.Offers = append(built.Offers, b.offer(o, place))
	}
	switch {
	case b.teamRoutes != nil && len(built.Offers) == 0:
		b.teamRoutes.Warnf("teams' routes apply here, but self_service offers them no receiver")
	case b.teamRoutes == nil && len(built.Offers) > 0:
		at.At("receivers").Errorf("teams' routes apply nowhere; set team_routes: true on the route whose violations they may take")
	}
	for i, p := range written.Protected {
		built.Protected = append(built.Protected, b.protection(p, at.Item("protected", i)))
	}
	return built
}

func (b *builder) offer(written offer, at *strict.Place) Offer {
	b.receiverNames.use(written.Name, at.At("name"))
	built := Offer{Receiver: written.Name}
	i := slices.IndexFunc(b.receivers, func(r Receiver) bool { return r.Name == written.Name })
	if i < 0 || b.receivers[i].Settings == nil {
		// That fault has been reported.
		return built
	}
	from := b.receivers[i].Settings.Traits().TargetFrom
	if from == nil {
		if written.Targets != "" {
			at.At("targets").Errorf("receiver %q has one fixed target; give it channel_from or topic_from, whose fallback takes what a team's choice cannot", written.Name)
		}
		return built
	}
	if written.Targets != "" {
		if _, err := regexp.Compile(written.Targets); err != nil {
			at.At("targets").Errorf("targets: %v", err)
		}
		if strings.Contains(written.Targets, "${namespace}") || strings.Contains(written.Targets, "{{") {
			at.At("targets").Errorf("write a team's namespace as {namespace}, with one pair of braces and no $")
		}
		built.Targets = append(built.Targets, written.Targets)
	}
	built.Targets = append(built.Targets, from.Allow)
	return built
}

func (b *builder) protection(written protection, at *strict.Place) routes.Protection {
	if len(written.Matchers) == 0 && len(written.Receivers) == 0 {
		at.Errorf("say what is protected, with matchers, receivers or both")
	}
	for i, name := range written.Receivers {
		b.receiverNames.check(name, at.Item("receivers", i))
	}
	built := routes.Protection{Matchers: b.matchers(written.Matchers, at), Receivers: written.Receivers}
	if reason := (routes.Mute{Matchers: built.Matchers}).Contradiction(); reason != "" {
		at.Warnf("this protects nothing: %s", reason)
	}
	return built
}
