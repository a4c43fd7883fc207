package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ViolationRoute routes and snoozes the policy violations of its own namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=vroute
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Routed,type=integer,JSONPath=`.status.routed`,description="Open violations that its routes take."
// +kubebuilder:printcolumn:name=Snoozed,type=integer,JSONPath=`.status.snoozed`,description="Open violations that its snoozes match."
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ViolationRoute struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec Spec `json:"spec"`
	// The default keeps tools that wait for a rollout, such as Flux, from taking a new object for ready.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status Status `json:"status,omitzero"`
}

// Spec is what the team asks for.
type Spec struct {
	// Routes are tried in order, and the first that matches takes the violation.
	// What none takes goes where the cluster's own routes send it.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	Routes []Route `json:"routes,omitempty"`
	// Snoozes hold back what they match until they end.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	Snoozes []Snooze `json:"snoozes,omitempty"`
}

// Matcher is a condition on a violation, such as policy="memory-limit" or
// workload=~"api-.*", in the syntax of the exporter's config.
//
// +kubebuilder:validation:MaxLength=256
// +kubebuilder:validation:XValidation:rule="self.contains('=') || self.contains('!~')",message="write a matcher as name=\"value\", with =, !=, =~ or !~"
type Matcher string

// Duration is a length of time such as 10m, 1h30m or 7d.
//
// +kubebuilder:validation:MaxLength=20
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+[smhdw])+$')",message="write a duration such as 10m, 1h30m or 7d"
type Duration string

// Route sends the violations that it matches to a receiver. What it leaves out
// is inherited from the cluster's route that admits teams' routes.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minCountWindow) || has(self.minCount)",message="minCountWindow needs minCount"
type Route struct {
	// Name is for people, and is shown in the status and on the exporter's page.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name,omitempty"`
	// Matchers must all hold. A route with none takes every violation.
	// +kubebuilder:validation:MaxItems=10
	// +listType=atomic
	Matchers []Matcher `json:"matchers,omitempty"`
	// Receiver is one of those that the cluster's operators offer to teams.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Receiver string `json:"receiver"`
	// Target is the Slack channel or Kafka topic, where the receiver offers a choice.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=249
	// +kubebuilder:validation:XValidation:rule="!self.contains('://')",message="a target is a channel or a topic, never a URL"
	Target string `json:"target,omitempty"`
	// Continue goes on to the next route after a match, and after the last, to the cluster's own.
	Continue bool `json:"continue,omitempty"`
	// For is how long a violation must be open before it is told.
	For Duration `json:"for,omitempty"`
	// MinCount is how often a violation must be seen before it is told.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	MinCount *int32 `json:"minCount,omitempty"`
	// MinCountWindow is the time within which those sightings must fall.
	MinCountWindow Duration `json:"minCountWindow,omitempty"`
	// RepeatInterval is how often an open violation is told again: 1h or more, or never.
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule="self == 'never' || self.matches('^([0-9]+[smhdw])+$')",message="write a duration such as 12h or 7d, or never"
	RepeatInterval string `json:"repeatInterval,omitempty"`
	// SendResolved says whether endings are told.
	SendResolved *bool `json:"sendResolved,omitempty"`
}

// Snooze holds back the violations that it matches. Those that are still open
// when it ends are told then.
type Snooze struct {
	// Matchers must all hold.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10
	// +listType=atomic
	Matchers []Matcher `json:"matchers"`
	// Reason says why, and who to ask.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.trim() != ''",message="say why, and who to ask"
	Reason string `json:"reason"`
	// Until is when the snooze ends: a date, which begins at midnight UTC, or a time in RFC 3339.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]+(Z|[+-][0-9:]+)?)?$')",message="write a date such as 2030-01-31 or a time such as 2030-01-31T17:00:00Z"
	Until string `json:"until"`
	// Receivers are those that are not told. By default they are those that people read, such as Slack and Alertmanager.
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=atomic
	Receivers []string `json:"receivers,omitempty"`
}

// Status is what the exporter made of the spec.
type Status struct {
	// ObservedGeneration is the generation of the spec that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has Ready, which says whether the spec is in force, and if not, why.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Routed is the number of open violations that the routes in force take.
	// +optional
	Routed int32 `json:"routed"`
	// Snoozed is the number of open violations that the snoozes in force match.
	// +optional
	Snoozed int32 `json:"snoozed"`
	// Rules has an entry for each route and each snooze in force.
	// +listType=atomic
	Rules []RuleStatus `json:"rules,omitempty"`
	// LastValidSpec stays in force while the spec has a fault, so that a slip in an edit moves no violation.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	LastValidSpec *Spec `json:"lastValidSpec,omitempty"`
}

// RuleStatus is what one route or snooze does now.
type RuleStatus struct {
	// Rule is its place in the spec, such as routes[0] or snoozes[2].
	Rule string `json:"rule"`
	// Name is the route's name, or the snooze's reason.
	Name string `json:"name,omitempty"`
	// Matches is the number of open violations that the route takes, or that the snooze matches.
	Matches int32 `json:"matches"`
	// Protected is how many of a snooze's matches are told all the same, because the cluster's operators protect them.
	Protected int32 `json:"protected,omitempty"`
	// Warning says that the rule has ended, or is unlikely to do what was meant.
	Warning string `json:"warning,omitempty"`
}
