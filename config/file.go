package config

import (
	"time"

	"github.com/violation-exporter/violation-exporter/sinks/alertmanager"
	"github.com/violation-exporter/violation-exporter/sinks/events"
	"github.com/violation-exporter/violation-exporter/sinks/kafka"
	"github.com/violation-exporter/violation-exporter/sinks/msteams"
	"github.com/violation-exporter/violation-exporter/sinks/otlp"
	"github.com/violation-exporter/violation-exporter/sinks/redact"
	"github.com/violation-exporter/violation-exporter/sinks/slack"
	"github.com/violation-exporter/violation-exporter/sinks/stdout"
	"github.com/violation-exporter/violation-exporter/sinks/webhook"
)

// file is a config as it is written. Its tags drive the decoding and the schema.
type file struct {
	Schema        string         `mapstructure:"$schema" doc:"The JSON Schema, for editors; ignored."`
	Cluster       string         `mapstructure:"cluster" doc:"The cluster's name, which is in every notification and fingerprint."`
	ExternalURL   string         `mapstructure:"external_url" doc:"The address at which people reach the web page, such as https://violations.example.com; notifications then link to it."`
	Route         route          `mapstructure:"route" required:"true" doc:"The root of the route tree, which takes whatever no child takes."`
	Receivers     []receiver     `mapstructure:"receivers" required:"true" doc:"Where notifications can go."`
	TimeIntervals []timeInterval `mapstructure:"time_intervals" doc:"Named recurring periods, for routes to be active or muted in."`
	Mutes         []mute         `mapstructure:"mutes" doc:"Violations to hold back until a given time."`
	SelfService   *selfService   `mapstructure:"self_service" doc:"What teams may do with ViolationRoutes in their own namespaces; without it, nothing."`
	Sources       Sources        `mapstructure:"sources" doc:"Whose Events and reports are believed."`
	Lifecycle     Lifecycle      `mapstructure:"lifecycle" doc:"When violations begin and end."`
	Limits        limits         `mapstructure:"limits" doc:"Bounds on memory, state and metrics."`
}

// receiver has a field for each sink. A new sink needs no other change here.
type receiver struct {
	Name          string               `mapstructure:"name" required:"true" doc:"What routes and mutes call the receiver."`
	PreviousNames []string             `mapstructure:"previous_names" doc:"Earlier names of this receiver, so that a rename announces nothing again."`
	Redact        *redact.Config       `mapstructure:"redact" doc:"Replaces image names, user names and other patterns with keyed hashes."`
	Alertmanager  *alertmanager.Config `mapstructure:"alertmanager" doc:"Sends alerts to Alertmanager."`
	Slack         *slack.Config        `mapstructure:"slack" doc:"Posts to Slack."`
	MSTeams       *msteams.Config      `mapstructure:"msteams" doc:"Posts cards to Microsoft Teams."`
	Events        *events.Config       `mapstructure:"events" doc:"Writes a Kubernetes Event on the workload."`
	Kafka         *kafka.Config        `mapstructure:"kafka" doc:"Writes records to Kafka."`
	OTLP          *otlp.Config         `mapstructure:"otlp" doc:"Sends OpenTelemetry log records over HTTP."`
	Webhook       *webhook.Config      `mapstructure:"webhook" doc:"Posts arrays of records to a URL."`
	Stdout        *stdout.Config       `mapstructure:"stdout" doc:"Writes lines to standard output."`
}

type route struct {
	Name                string           `mapstructure:"name" doc:"A name for people, shown by the route tools and the web page."`
	Matchers            []string         `mapstructure:"matchers" doc:"Conditions that must all hold, such as namespace=~\"team-.*\"."`
	Receiver            string           `mapstructure:"receiver" doc:"Who is told; inherited."`
	Drop                *bool            `mapstructure:"drop" doc:"Tell nobody; inherited until a route names a receiver."`
	Continue            bool             `mapstructure:"continue" doc:"Go on to the next sibling after a match."`
	TeamRoutes          bool             `mapstructure:"team_routes" doc:"Let the routes of a namespace's ViolationRoutes take what stops here; not inherited."`
	RepeatInterval      *repeatInterval  `mapstructure:"repeat_interval" doc:"How often an open violation is told again; never by default; inherited."`
	For                 *time.Duration   `mapstructure:"for" doc:"How long a violation must be open before it is told; inherited."`
	MinCount            *int             `mapstructure:"min_count" doc:"How often a violation must be seen before it is told; inherited."`
	MinCountWindow      *time.Duration   `mapstructure:"min_count_window" doc:"The time within which those sightings must fall; any by default, or with 0; inherited."`
	SendResolved        *bool            `mapstructure:"send_resolved" doc:"Tell endings; true by default; inherited."`
	ActiveTimeIntervals []string         `mapstructure:"active_time_intervals" doc:"Hold notifications outside these time intervals; inherited."`
	MuteTimeIntervals   []string         `mapstructure:"mute_time_intervals" doc:"Hold notifications inside these time intervals; inherited."`
	Labels              map[string]label `mapstructure:"labels" doc:"Extra labels, fixed or from the source namespace; merged over the parent's."`
	Routes              []route          `mapstructure:"routes" most:"20000" doc:"Child routes, tried in order."`
}

type label struct {
	Value    string `mapstructure:"value" shorthand:"true" doc:"A fixed value, which may also be written in place of this object; an empty one removes an inherited label."`
	Key      string `mapstructure:"key" doc:"The annotation or label of the Namespace that holds the value."`
	Allow    string `mapstructure:"allow" doc:"An anchored regular expression that the namespace's value must match."`
	Fallback string `mapstructure:"fallback" doc:"The value when the namespace gives none that is allowed; without it the label is left out."`
}

type mute struct {
	Matchers  []string  `mapstructure:"matchers" required:"true" doc:"Conditions that must all hold."`
	Comment   string    `mapstructure:"comment" required:"true" doc:"Why, and who to ask."`
	Expires   time.Time `mapstructure:"expires" required:"true" doc:"When the mute ends: a date, or a time in RFC 3339; UTC unless it gives an offset."`
	Receivers []string  `mapstructure:"receivers" doc:"The receivers that are not told; by default those that people read, and no feed such as Kafka."`
}

type timeInterval struct {
	Name    string   `mapstructure:"name" required:"true" doc:"What routes call the interval."`
	Periods []period `mapstructure:"time_intervals" required:"true" doc:"The periods that make up the interval."`
}

type period struct {
	Times       []timeRange `mapstructure:"times" doc:"Ranges of the day."`
	Weekdays    []string    `mapstructure:"weekdays" doc:"Days or ranges of days, such as monday:friday."`
	DaysOfMonth []string    `mapstructure:"days_of_month" doc:"Days or ranges of days, such as 1:5; -1 is the last."`
	Months      []string    `mapstructure:"months" doc:"Months or ranges of months, by name or number."`
	Years       []string    `mapstructure:"years" doc:"Years or ranges of years, such as 2030:2032."`
	Location    string      `mapstructure:"location" doc:"A time zone such as Europe/Berlin; UTC by default."`
}

type timeRange struct {
	StartTime string `mapstructure:"start_time" json:"start_time" required:"true" doc:"The first minute, such as 09:00."`
	EndTime   string `mapstructure:"end_time" json:"end_time" required:"true" doc:"The minute after the last, such as 17:00 or 24:00."`
}

type limits struct {
	Violations             int  `mapstructure:"violations" default:"200000" doc:"The most open violations."`
	ViolationsPerNamespace int  `mapstructure:"violations_per_namespace" default:"20000" doc:"The most open violations in one namespace."`
	UndeliveredEndings     int  `mapstructure:"undelivered_endings" default:"200000" doc:"The most endings that wait for a receiver."`
	StateBytes             size `mapstructure:"state_bytes" default:"64MiB" doc:"The largest saved state."`
	MessageBytes           size `mapstructure:"message_bytes" default:"4KiB" doc:"The longest policy message; longer ones are shortened."`
	MetricSeries           int  `mapstructure:"metric_series" default:"2000" doc:"The most series in the metric of open violations."`
}

func (l limits) plain() Limits {
	return Limits{
		Violations:             l.Violations,
		ViolationsPerNamespace: l.ViolationsPerNamespace,
		UndeliveredEndings:     l.UndeliveredEndings,
		StateBytes:             int(l.StateBytes),
		MessageBytes:           int(l.MessageBytes),
		MetricSeries:           l.MetricSeries,
	}
}
