package pipeline_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
)

var seeds = flag.Int("seeds", 60, "how many histories the model test runs")

const modelConfig = `
route:
  receiver: archive
  routes:
    - {receiver: archive, continue: true}
    - {matchers: ['namespace.labels.team="a"'], receiver: a}
    - {matchers: ['namespace.labels.team="b"'], receiver: b}
receivers: [{name: a, stdout: {}}, {name: b, stdout: {}}, {name: archive, stdout: {}}]
`

// model is a team that breaks and mends Deployments, behind watches that lag
// each other, Events that are lost, repeated and reordered, receivers that fail
// or lose their answers, and an exporter that stops and crashes.
type model struct {
	*world
	random *rand.Rand
	team   string
	apps   []*app
	// lagging has, for each resource, what its watch has yet to deliver.
	lagging map[string][]func()
	// arrived is what each receiver got, acknowledged or not.
	arrived map[string][]violation.Notification
}

type app struct {
	name            string
	revision        int
	deployment, set object
	pod, event      object
	oldSets         []object
	// state is absent, clean, failing (its Pod has a finding) or stuck.
	state string
}

func TestEachReceiverEndsWithTheTruth(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{world: newWorld(t, modelConfig), random: rand.New(rand.NewPCG(seed, 1)), team: "a", lagging: map[string][]func(){}, arrived: map[string][]violation.Notification{}}
			for i := range 4 {
				m.apps = append(m.apps, &app{name: fmt.Sprint("app", i), state: "absent"})
			}
			m.put(m.audit("deny", 0))
			m.answer = m.unreliable
			for range 120 {
				m.step()
			}
			m.answer = m.reliable
			for range 8 {
				m.engines()
				m.catchUp(1)
				m.pass(2 * time.Minute)
			}
			m.check()
		})
	}
}

func (m *model) step() {
	switch n := m.random.IntN(20); {
	case n < 6:
		m.change(m.apps[m.random.IntN(len(m.apps))], []string{"absent", "clean", "failing", "stuck"}[m.random.IntN(4)])
	case n < 12:
		m.engines()
	case n == 12:
		m.team = []string{"a", "b"}[m.random.IntN(2)]
		m.write(m.namespace("shop", "team", m.team))
	case n == 13:
		clear(m.lagging)
		m.relist()
	case n == 14 && m.random.IntN(2) == 0:
		m.stop()
		fallthrough
	case n == 14:
		// A crash loses what was not saved. Here that is never an acknowledgement: see pass.
		m.Pipeline = nil
		clear(m.lagging)
		m.change(m.apps[m.random.IntN(len(m.apps))], []string{"absent", "clean", "stuck"}[m.random.IntN(3)])
		m.world.pass(time.Duration(m.random.IntN(600)) * time.Second)
		m.start()
	}
	m.catchUp(0.6)
	m.pass(time.Duration(1000+m.random.IntN(40_000)) * time.Millisecond)
}

func (m *model) pass(d time.Duration) {
	m.world.pass(d)
	m.save()
}

func (m *model) write(objects ...object) {
	for _, o := range objects {
		m.objects[o.key()] = o
		m.lag(o, func() { m.feeds[o.kind.Resource].Put(o.Object) })
	}
}

func (m *model) remove(objects ...object) {
	for _, o := range objects {
		if o.Object != nil {
			delete(m.objects, o.key())
			m.lag(o, func() { m.feeds[o.kind.Resource].Delete(o.Object) })
		}
	}
}

func (m *model) lag(o object, deliver func()) {
	if m.Pipeline != nil {
		m.lagging[o.kind.Resource] = append(m.lagging[o.kind.Resource], deliver)
	}
}

// catchUp lets each watch deliver, with the given chance, in a random order.
func (m *model) catchUp(chance float64) {
	kinds := allKinds()
	for _, i := range m.random.Perm(len(kinds)) {
		pending := m.lagging[kinds[i].Resource]
		if m.random.Float64() >= chance {
			continue
		}
		if kinds[i].Name == "Event" {
			pending = append(pending, pending[:len(pending)/3]...)
			m.random.Shuffle(len(pending), func(a, b int) { pending[a], pending[b] = pending[b], pending[a] })
		}
		for _, deliver := range pending {
			deliver()
		}
		delete(m.lagging, kinds[i].Resource)
	}
}

func (m *model) change(a *app, state string) {
	m.remove(a.pod)
	a.pod, a.state = object{}, state
	if state == "absent" {
		m.remove(append(a.oldSets, a.set, a.deployment)...)
		a.oldSets, a.set, a.deployment = nil, object{}, object{}
		return
	}
	a.revision++
	a.deployment = m.deployment(a.name, fmt.Sprint("v", a.revision), 1)
	m.write(a.deployment)
	if a.set.Object != nil {
		a.oldSets = append(a.oldSets, m.replicaSet(a.deployment, a.revision-1, 0))
		m.write(a.oldSets[len(a.oldSets)-1])
	}
	a.set = m.replicaSet(a.deployment, a.revision, 1)
	if m.write(a.set); state == "stuck" {
		a.event = m.failedCreate(a.set)
		m.write(a.event)
		return
	}
	a.pod = m.world.pod(a.set.name()+"-aaaaa", a.set)
	m.write(a.pod)
}

// engines has the controllers try again, and Gatekeeper audit.
func (m *model) engines() {
	var failing []object
	for _, a := range m.apps {
		switch a.state {
		case "stuck":
			a.event = m.again(a.event, 1)
			m.write(a.event)
		case "failing":
			if failing = append(failing, a.pod); m.random.IntN(2) == 0 {
				m.write(m.finding(a.pod))
			}
		}
	}
	m.write(m.audit("deny", len(failing), failing...))
}

func (m *model) reliable(receiver, _ string, message sinks.Message) sinks.Result {
	m.arrived[receiver] = append(m.arrived[receiver], message.Notification)
	return sinks.Result{}
}

func (m *model) unreliable(receiver, target string, message sinks.Message) sinks.Result {
	// Each receiver is down for one five minutes in three.
	if (m.now.Unix()/300+int64(len(receiver)))%3 == 0 {
		return failing(sinks.Retry)
	}
	result := m.reliable(receiver, target, message)
	if m.random.IntN(5) == 0 {
		return failing(sinks.Retry)
	}
	return result
}

func (m *model) check() {
	for _, receiver := range []string{"a", "b", "archive"} {
		believed := map[string]violation.Notification{}
		for _, n := range m.arrived[receiver] {
			name := n.Workload.String()
			before := believed[name]
			switch again := n.Episode == before.Episode && n.Sequence == before.Sequence; {
			case again:
			case n.Episode == before.Episode && n.Sequence != before.Sequence+1:
				m.tb.Errorf("%s: %s went from sequence %d to %d", receiver, name, before.Sequence, n.Sequence)
			case (n.Reason == violation.New) == (before.Status == violation.Firing):
				m.tb.Errorf("%s: %s was told %q after %q", receiver, name, n.Reason, before.Reason)
			}
			believed[name] = n
		}
		var got, want []string
		for name, n := range believed {
			if n.Status == violation.Firing {
				got = append(got, fmt.Sprint(name, " stuck=", n.Stuck))
			}
		}
		for _, a := range m.apps {
			if (a.state == "failing" || a.state == "stuck") && (receiver == m.team || receiver == "archive") {
				want = append(want, fmt.Sprint("Deployment/", a.name, " stuck=", a.state == "stuck"))
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			m.tb.Errorf("%s believes %q, and the truth is %q", receiver, got, want)
		}
	}
}
