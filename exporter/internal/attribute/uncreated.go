package attribute

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// A generated name is at most 58 characters of a prefix, and 5 random ones.
const (
	maxPrefix    = 58
	randomLength = 5
)

const serviceAccount = "system:serviceaccount:"

var podControllers = []model.Kind{model.ReplicaSet, model.Job, model.StatefulSet, model.DaemonSet, model.ReplicationController}

// ofUncreated places a request for an object that is not there. It is a
// controller's if the name is one that the controller makes, and if the
// controller asked: a name alone proves nothing.
func (a *Attributor) ofUncreated(s *model.Sighting, alone decision) decision {
	// If the object existed and is not there now, it was deleted.
	if s.Existed && a.cache.Listed(s.Object.Kind) {
		alone.history, alone.awaits = true, []string{s.Object.Name}
	}
	kinds := creators(s.Object.Kind, s.User)
	// An operator has an account of its own, so only its FailedCreate marks it out.
	operator := s.Object.Kind == model.Pod && (s.User == "" || len(kinds) == 0 && strings.HasPrefix(s.User, serviceAccount))
	if len(kinds) == 0 && !operator {
		return alone
	}
	namespace := s.Object.Namespace
	names := creatorNames(s.Object.Name)
	var best model.Ref
	var bestTime schedule.Instant
	for _, ref := range a.candidates(s.Object, kinds, names, operator) {
		failed := a.failing[namespace][ref]
		o := a.cache.Get(namespace, ref)
		if failed == 0 && (o == nil || s.User == "") || !generates(ref, s.Object.Ref) {
			continue
		}
		// Long names can be cut to the same prefix. The one that is failing, or else the newest, made it.
		at := failed
		if o != nil {
			at = max(at, o.Created)
		}
		if best.Kind.IsZero() || at > bestTime || at == bestTime && ref.String() < best.String() {
			best, bestTime = ref, at
		}
	}
	if !best.Kind.IsZero() {
		return a.ofController(model.Key{Namespace: namespace, Ref: best}, 0)
	}
	if len(kinds) == 0 {
		return alone
	}
	alone.awaits = append([]string{s.Object.Name}, names...)
	// A controller's old request, with the controller gone, is nobody's problem.
	alone.history = alone.history || s.User != "" && !s.Live && a.cache.Listed(kinds[0])
	return alone
}

// creators returns the kinds of controller that can have asked for an object.
// An empty user is an unknown one.
func creators(kind model.Kind, user string) []model.Kind {
	var kinds []model.Kind
	switch kind {
	case model.Pod:
		kinds = slices.Clone(podControllers)
	case model.ReplicaSet:
		kinds = []model.Kind{model.Deployment}
	case model.Job:
		kinds = []model.Kind{model.CronJob}
	default:
		return nil
	}
	if user == "" || user == "system:kube-controller-manager" {
		return kinds
	}
	account, ok := strings.CutPrefix(user, serviceAccount+"kube-system:")
	if !ok {
		return nil
	}
	// The accounts are replicaset-controller, daemon-set-controller, replication-controller and so on.
	account = strings.ReplaceAll(account, "-", "")
	return slices.DeleteFunc(kinds, func(kind model.Kind) bool {
		return account != strings.ToLower(strings.TrimSuffix(kind.Name(), "Controller"))+"controller"
	})
}

// creatorNames returns name without its last part, and without its last two.
func creatorNames(name string) []string {
	var names []string
	for range 2 {
		if dash := strings.LastIndexByte(name, '-'); dash > 0 {
			name = name[:dash]
			names = append(names, name)
		}
	}
	return names
}

// candidates returns controllers of the given kinds and, with operator, the
// failing ones of kinds that are not built in.
func (a *Attributor) candidates(object model.Key, kinds []model.Kind, names []string, operator bool) []model.Ref {
	var refs []model.Ref
	for _, name := range names {
		for _, kind := range kinds {
			refs = append(refs, model.Ref{Kind: kind, Name: name})
		}
	}
	// The creator's name may have been cut, and then it cannot be looked up.
	cut := len(object.Name) == maxPrefix+randomLength && len(kinds) > 0
	if cut {
		for o := range a.cache.In(object.Namespace) {
			if slices.Contains(kinds, o.Kind) {
				refs = append(refs, o.Ref)
			}
		}
	}
	if cut || operator {
		for ref := range a.failing[object.Namespace] {
			if cut && slices.Contains(kinds, ref.Kind) || operator && !builtIn(ref.Kind) {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

func builtIn(kind model.Kind) bool {
	return kind == model.Deployment || kind == model.CronJob || slices.Contains(podControllers, kind)
}

// generates reports whether controller gives its objects names like this one.
func generates(controller, object model.Ref) bool {
	suffix, extends := strings.CutPrefix(object.Name, controller.Name+"-")
	switch controller.Kind {
	case model.StatefulSet, model.CronJob:
		return extends && only(suffix, digits)
	case model.Deployment:
		return extends && only(suffix, digits+letters)
	}
	cut := len(object.Name) - randomLength
	if cut < 1 || !only(object.Name[cut:], digits+letters) {
		return false
	}
	prefix, own := object.Name[:cut], controller.Name+"-"
	if prefix == own[:min(len(own), maxPrefix)] {
		return true
	}
	// An indexed Job's prefix is NAME-INDEX-, and it is the name that is cut to fit.
	rest, dashed := strings.CutSuffix(prefix, "-")
	dash := strings.LastIndexByte(rest, '-')
	if controller.Kind != model.Job || !dashed || dash < 0 || !only(rest[dash+1:], digits) {
		return false
	}
	return rest[:dash] == controller.Name || len(prefix) == maxPrefix && strings.HasPrefix(controller.Name, rest[:dash])
}

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyz"
)

func only(s, alphabet string) bool { return s != "" && strings.Trim(s, alphabet) == "" }

// failing has the controllers that reported FailedCreate, and when, by namespace.
type failing map[string]map[model.Ref]schedule.Instant

const (
	// rememberFailures outlasts a controller's longest backoff, and its Event.
	rememberFailures = time.Hour
	maxFailing       = 2000
)

func (f failing) note(controller model.Key, now schedule.Instant) {
	controllers := f[controller.Namespace]
	if controllers == nil {
		controllers = map[model.Ref]schedule.Instant{}
		f[controller.Namespace] = controllers
	}
	if _, known := controllers[controller.Ref]; known || len(controllers) < maxFailing {
		controllers[controller.Ref] = now
	}
}

// Prune forgets the controllers that have stopped failing.
func (a *Attributor) Prune(now schedule.Instant) {
	for namespace, controllers := range a.failing {
		maps.DeleteFunc(controllers, func(_ model.Ref, failed schedule.Instant) bool { return now.Sub(failed) > rememberFailures })
		if len(controllers) == 0 {
			delete(a.failing, namespace)
		}
	}
}
