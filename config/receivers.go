package config

import (
	"reflect"
	"strings"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
	"github.com/violation-exporter/violation-exporter/sinks"
)

func (b *builder) addReceivers(written []receiver, root *strict.Place) {
	for i := range written {
		at := root.Item("receivers", i)
		b.receiverNames.declare(written[i].Name, at.At("name"))
		b.receivers = append(b.receivers, written[i].build(at))
	}
	heirs := map[string]string{}
	for i, r := range written {
		for j, name := range r.PreviousNames {
			at := root.Item("receivers", i).Item("previous_names", j)
			if current := b.receiverNames.places[name]; current != nil {
				at.Errorf("%q is still the name of the receiver on line %d", name, current.Line())
			} else if heir, taken := heirs[name]; taken {
				at.Errorf("%q is already a previous name of %q", name, heir)
			} else if name == "" {
				at.Errorf("a previous name must not be empty")
			}
			heirs[name] = r.Name
		}
	}
}

func (r *receiver) build(at *strict.Place) Receiver {
	built := Receiver{Name: r.Name, PreviousNames: r.PreviousNames, Redact: r.Redact}
	var known []string
	for field, value := range reflect.ValueOf(r).Elem().Fields() {
		settings, isSink := value.Interface().(sinks.Settings)
		if !isSink {
			continue
		}
		key := field.Tag.Get("mapstructure")
		known = append(known, key)
		if value.IsNil() {
			continue
		}
		if built.Settings != nil {
			at.At(key).Errorf("receiver %q has both %s and %s; make two receivers, and route to both with continue", r.Name, built.Sink, key)
		}
		built.Sink, built.Settings = key, settings
		report(settings.Validate(), key, at)
	}
	if built.Settings == nil {
		at.Errorf("receiver %q needs one of: %s; to tell nobody, remove it and write drop: true on its routes", r.Name, strings.Join(known, ", "))
	}
	if r.Redact != nil {
		report(r.Redact.Validate(), "redact", at)
	}
	return built
}

// report records the problems of the settings under key.
func report(problems []sinks.Problem, key string, parent *strict.Place) {
	for _, problem := range problems {
		parent.At(key).At(problem.Path...).Errorf("%s: %s", key, problem.Message)
	}
}
