package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// step is something that happens to a workload, and what the hook must then hear of it.
type step struct {
	act    func(w *world, name string) error
	reason violation.Reason
	// hasty says that it may come before the hook has heard of the last step.
	// Otherwise it comes as soon as the hook has, which is when a kill can lose most.
	hasty bool
}

func failCheck(w *world, name string) error { return w.report(name, "fail") }
func passCheck(w *world, name string) error { return w.report(name, "pass") }

func deployAndFailCheck(w *world, name string) error {
	return errors.Join(w.deploy(name), failCheck(w, name))
}

func refuseCreation(w *world, name string) error {
	_, err := w.post(w.refusal(name))
	return err
}

// refuseEdit posts Gatekeeper's Event as it is in the object's own namespace, where it names the stored version.
func refuseEdit(w *world, name string) error {
	if err := w.deploy(name); err != nil {
		return err
	}
	stored, err := w.cluster.Client.AppsV1().Deployments(w.namespace).Get(w.Context(), name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	event := w.refusal(name)
	// Within one second, nothing would show that the refusal came after the creation.
	event.FirstTimestamp = metav1.NewTime(stored.CreationTimestamp.Add(time.Second))
	event.LastTimestamp = event.FirstTimestamp
	event.InvolvedObject.UID, event.InvolvedObject.ResourceVersion = stored.UID, stored.ResourceVersion
	_, err = w.post(event)
	return err
}

// plots are the lives that the load gives its workloads, by the prefix of their names.
var plots = []struct {
	prefix string
	steps  []step
}{
	{"found", []step{{act: failCheck, reason: violation.New}}},
	{"fixed", []step{{act: failCheck, reason: violation.New}, {act: passCheck, reason: violation.Fixed}}},
	{"back", []step{{act: failCheck, reason: violation.New}, {act: passCheck, reason: violation.Fixed}, {act: failCheck, reason: violation.New}}},
	{"admitted", []step{{act: refuseCreation, reason: violation.New}, {act: (*world).deploy, reason: violation.Fixed}}},
	{"deleted", []step{{act: deployAndFailCheck, reason: violation.New}, {act: (*world).undeploy, reason: violation.Deleted}}},
	{"stuck", []step{{act: (*world).stick, reason: violation.New}, {act: (*world).undeploy, reason: violation.Deleted}}},
	{"edited", []step{{act: refuseEdit, reason: violation.New}, {act: (*world).undeploy, reason: violation.Deleted}}},
	{"brief-stuck", []step{{act: (*world).stick, reason: violation.New}, {act: (*world).undeploy, reason: violation.Deleted, hasty: true}}},
	{"brief-edited", []step{{act: refuseEdit, reason: violation.New}, {act: (*world).undeploy, reason: violation.Deleted, hasty: true}}},
}

// life is how far one workload has come.
type life struct {
	name string
	left []step
	// story is what the hook must hear of the steps so far.
	story string
	// mayBeUntold says that it was deleted before the hook heard of it. No leader may have seen it, and then nothing is to be told.
	mayBeUntold bool
}

// load takes workloads through the plots until ctx ends, and returns their lives.
func (w *world) load(ctx context.Context, random *rand.Rand) []*life {
	var lives []*life
	for ctx.Err() == nil {
		plot := plots[random.IntN(len(plots))]
		lives = append(lives, &life{name: fmt.Sprint(plot.prefix, "-", len(lives)), left: plot.steps})
		heard := distinct(w.hook.arrivals())
		for _, l := range lives {
			upToDate := heard[l.name] == l.story
			if len(l.left) == 0 || !upToDate && !(l.left[0].hasty && random.IntN(4) == 0) {
				continue
			}
			next := l.left[0]
			if err := next.act(w, l.name); err != nil {
				w.Error(err)
				return lives
			}
			l.left, l.mayBeUntold = l.left[1:], !upToDate
			l.story = strings.TrimSpace(l.story + " " + string(next.reason))
		}
		time.Sleep(150 * time.Millisecond)
	}
	return lives
}

// outcome counts how the stories that were heard differ from the lives.
type outcome struct {
	beginnings, endings, deletions int
	// lost has the lives whose story stops short, and wrong those that were told something else.
	lost, wrong []string
	// untold counts the workloads that came and went with no leader to see them.
	untold int
}

func outcomeOf(lives []*life, arrivals []arrival) outcome {
	var o outcome
	heard, last := distinct(arrivals), map[string]string{}
	for _, a := range arrivals {
		last[a.Workload.Name] = a.Status
	}
	for _, l := range lives {
		got := heard[l.name]
		delete(heard, l.name)
		problem := fmt.Sprintf("%s: heard %q and last %s, want %q", l.name, got, last[l.name], l.story)
		switch {
		case got == "" && l.mayBeUntold:
			o.untold++
			continue
		case got != l.story && strings.HasPrefix(l.story, got):
			o.lost = append(o.lost, problem)
		case got != l.story || (last[l.name] == "firing") != strings.HasSuffix(got, "new"):
			o.wrong = append(o.wrong, problem)
		}
		beginnings := strings.Count(l.story, "new")
		o.beginnings += beginnings
		o.endings += len(strings.Fields(l.story)) - beginnings
		o.deletions += strings.Count(l.story, "deleted")
	}
	for name, story := range heard {
		o.wrong = append(o.wrong, fmt.Sprintf("%s: heard %q, want nothing", name, story))
	}
	return o
}

func (o *outcome) problems() []string { return slices.Concat(o.lost, o.wrong) }

func (o *outcome) add(other outcome) {
	o.beginnings += other.beginnings
	o.endings += other.endings
	o.deletions += other.deletions
	o.untold += other.untold
	o.lost = append(o.lost, other.lost...)
	o.wrong = append(o.wrong, other.wrong...)
}
