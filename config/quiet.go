package config

import (
	"encoding/json"
	"strings"
	"time"
	_ "time/tzdata" // Time zones must not depend on what the host has installed.

	"github.com/prometheus/alertmanager/timeinterval"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
	"github.com/violation-exporter/violation-exporter/routes"
)

// mutedByDefault returns the receivers that people read. A feed is left whole.
func (b *builder) mutedByDefault() []string {
	var read []string
	for _, r := range b.receivers {
		if r.Settings != nil && r.Settings.Traits().MutedByDefault {
			read = append(read, r.Name)
		}
	}
	return read
}

func (b *builder) mutes(written []mute, root *strict.Place) []routes.Mute {
	read := b.mutedByDefault()
	mutes := make([]routes.Mute, len(written))
	for i, m := range written {
		at := root.Item("mutes", i)
		for j, name := range m.Receivers {
			b.receiverNames.check(name, at.Item("receivers", j))
		}
		if m.Receivers == nil {
			m.Receivers = read
		}
		if len(m.Receivers) == 0 {
			at.Warnf("this mute covers no receiver; name them in receivers, which by default has only those that people read")
		}
		if m.Expires.Before(time.Now()) {
			at.At("expires").Warnf("this mute has expired, and can be removed")
		}
		mutes[i] = routes.Mute{Matchers: b.matchers(m.Matchers, at), Receivers: m.Receivers, Comment: strings.TrimSpace(m.Comment), Expires: m.Expires}
		if reason := mutes[i].Contradiction(); reason != "" {
			at.Warnf("this mute can never match: %s", reason)
		}
	}
	return mutes
}

func (b *builder) addIntervals(written []timeInterval, root *strict.Place) {
	for i, w := range written {
		at := root.Item("time_intervals", i)
		b.intervalNames.declare(w.Name, at.At("name"))
		interval := routes.TimeInterval{Name: w.Name}
		for j, p := range w.Periods {
			interval.Periods = append(interval.Periods, p.build(at.Item("time_intervals", j)))
		}
		b.intervals[w.Name] = interval
	}
}

// useIntervals keeps nil, which inherits, apart from empty, which does not.
func (b *builder) useIntervals(names []string, owner *strict.Place, key string) []routes.TimeInterval {
	if names == nil {
		return nil
	}
	intervals := make([]routes.TimeInterval, len(names))
	for i, name := range names {
		b.intervalNames.use(name, owner.Item(key, i))
		intervals[i] = b.intervals[name]
	}
	return intervals
}

func (p period) build(at *strict.Place) timeinterval.TimeInterval {
	for i, r := range p.Times {
		p.Times[i] = timeRange{padHour(r.StartTime), padHour(r.EndTime)}
	}
	built := timeinterval.TimeInterval{
		Times:       parseRanges[timeinterval.TimeRange](p.Times, at, "times", "write start_time and end_time as HH:MM, and split a range that crosses midnight at 24:00"),
		Weekdays:    parseRanges[timeinterval.WeekdayRange](p.Weekdays, at, "weekdays", "write a day or a range, such as monday:friday"),
		DaysOfMonth: parseRanges[timeinterval.DayOfMonthRange](p.DaysOfMonth, at, "days_of_month", "write a day or a range, such as 1:5"),
		Months:      parseRanges[timeinterval.MonthRange](p.Months, at, "months", "write a month or a range, such as june:august"),
		Years:       parseRanges[timeinterval.YearRange](p.Years, at, "years", "write a year or a range, such as 2030:2032"),
	}
	if p.Location != "" {
		location, err := time.LoadLocation(p.Location)
		// Local would mean one thing to the route tools and another in the Pod.
		if err != nil || location == time.Local {
			at.At("location").Errorf("unknown time zone %.100q; write one such as Europe/Berlin or UTC", p.Location)
		}
		built.Location = &timeinterval.Location{Location: location}
	}
	return built
}

// padHour turns 9:00 into 09:00.
func padHour(clock string) string {
	if strings.Index(clock, ":") == 1 {
		return "0" + clock
	}
	return clock
}

// parseRanges goes through JSON, since Alertmanager's ranges have no parser but
// their unmarshallers.
func parseRanges[Range any, Text string | timeRange](written []Text, owner *strict.Place, key, hint string) []Range {
	var ranges []Range
	for i, text := range written {
		var parsed Range
		encoded, err := json.Marshal(text)
		if err == nil {
			err = json.Unmarshal(encoded, &parsed)
		}
		if err != nil {
			owner.Item(key, i).Errorf("%s: %v; %s", key, err, hint)
		}
		ranges = append(ranges, parsed)
	}
	return ranges
}
