package preflight

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/violation-exporter/violation-exporter/exporter/internal/dryrun"
	"github.com/violation-exporter/violation-exporter/exporter/internal/preflight/controller"
)

var (
	podKind    = schema.GroupVersionKind{Version: "v1", Kind: "Pod"}
	claimKind  = schema.GroupVersionKind{Version: "v1", Kind: "PersistentVolumeClaim"}
	jobKind    = schema.GroupVersionKind{Group: "batch", Version: "v1", Kind: "Job"}
	secretKind = schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
)

// check is the dry runs for one target, and what came of them.
type check struct {
	*checker
	target
	// exists says that the cluster has an object of the target's name already, or may have.
	exists   bool
	findings findings
	notes    []string
}

// send is one way to put an object to the API server.
type send func(context.Context, resource, *unstructured.Unstructured) answer

func (c *check) run(ctx context.Context) {
	isPod := c.object.GroupVersionKind() == podKind
	c.exists = c.Live || c.PodsOnly
	switch {
	case c.Live && isPod:
		c.askForReplacement(ctx)
	case c.PodsOnly && isPod:
		c.ask(ctx, c.object, c.createAsController)
	case c.Live || c.PodsOnly:
		c.askForChildren(ctx, c.object)
	default:
		if admitted := c.ask(ctx, c.object, c.apply); admitted != nil {
			c.askForChildren(ctx, admitted)
		}
	}
}

// ask sends an object and records the answer. It returns the object as its
// controller would see it, or nil if there is no use in asking for its children.
// Those of a denied object are still worth it, since their denials would come next.
func (c *check) ask(ctx context.Context, object *unstructured.Unstructured, how send) *unstructured.Unstructured {
	var a answer
	r, err := c.client.resourceOf(object.GroupVersionKind())
	switch {
	case err != nil:
		a.err = err
	case object.GroupVersionKind() == podKind:
		a = c.sendPod(ctx, r, object, how)
	default:
		a = how(ctx, r, object)
	}
	found := c.read(ctx, object, a)
	c.record(object, found...)
	for _, f := range found {
		if f.Cause == Invalid || f.Cause == NamespaceNotReady || f.Cause == ServerFailed {
			return nil
		}
	}
	if a.admitted != nil {
		return a.admitted
	}
	return object
}

// askForChildren asks for what the controller of parent would create, and so on down to the Pods.
func (c *check) askForChildren(ctx context.Context, parent *unstructured.Unstructured) {
	if parent.GetName() == "" {
		parent = parent.DeepCopy()
		parent.SetName(parent.GetGenerateName() + "xxxxx")
	}
	children, err := controller.Children(parent)
	if err != nil {
		c.record(parent, Finding{Verdict: Unknown, Cause: PartialTemplate, Message: "its Pod template cannot be read: " + err.Error()})
	}
	for _, child := range children {
		// A StatefulSet that exists has its claims, and their templates cannot change.
		if c.exists && child.GroupVersionKind() == claimKind {
			continue
		}
		if admitted := c.ask(ctx, child, c.createAsController); admitted != nil {
			c.askForChildren(ctx, admitted)
		}
	}
}

// createAsController creates an object under a name that marks it as a dry run,
// and that nothing else has. The answer has the object's own name again.
func (c *check) createAsController(ctx context.Context, r resource, object *unstructured.Unstructured) answer {
	name := dryrun.Name
	if object.GroupVersionKind() == jobKind {
		name = dryrun.JobName
	}
	marked := object.DeepCopy()
	marked.SetName(name(cmp.Or(object.GetName(), object.GetGenerateName())))
	a := c.client.create(ctx, r, marked)
	if a.admitted != nil {
		a.admitted.SetName(object.GetName())
	}
	return a
}

// immutable matches the API server's refusals to change a field.
var immutable = regexp.MustCompile(`immutable|may not change|may not be changed`)

// apply sends an object as a deployment tool would: as an update if it exists,
// and else as a new one.
func (c *check) apply(ctx context.Context, r resource, object *unstructured.Unstructured) answer {
	if isAlwaysNew(object) {
		a := c.client.create(ctx, r, object)
		// The name is looked up only after every step of admission has passed.
		if apierrors.IsAlreadyExists(a.err) {
			a.err = nil
		}
		return a
	}
	// A merge would keep each field that the change removes, and the policies would judge the old object.
	update := c.client.replace(ctx, r, object)
	switch {
	case apierrors.IsNotFound(update.err):
		return c.client.create(ctx, r, object)
	case isUnauthorized(update.err):
		a := c.client.create(ctx, r, object)
		if apierrors.IsAlreadyExists(a.err) {
			c.exists = true
			a.err = fmt.Errorf("it exists, so it must be checked as an update: %w", update.err)
		}
		return a
	}
	c.exists = true
	if apierrors.IsInvalid(update.err) && immutable.MatchString(update.err.Error()) && !isAdmissions(update.err) {
		// The cluster has filled in a field that cannot be taken out again, such as a Job's selector.
		return c.client.merge(ctx, r, object)
	}
	return update
}

// isAlwaysNew reports whether an object is checked as a new one even if it exists.
// A hook is deleted and created again. The right to patch a Secret would be the
// right to read it, since the answer has the whole object.
func isAlwaysNew(object *unstructured.Unstructured) bool {
	annotations := object.GetAnnotations()
	isHook := annotations["helm.sh/hook"] != "" || annotations["argocd.argoproj.io/hook"] != ""
	return isHook || object.GetName() == "" || object.GroupVersionKind() == secretKind
}

// record adds findings about the target, from the answer for one object.
func (c *check) record(object *unstructured.Unstructured, found ...Finding) {
	for i := range found {
		f := &found[i]
		f.File, f.Line, f.Template = c.File, c.Line, c.Template
		f.Namespace, f.Workload, f.Request = c.object.GetNamespace(), c.workload, object.GetKind()
		// A Namespace belongs to itself.
		if c.object.GroupVersionKind() == namespaceKind {
			f.Namespace = c.object.GetName()
		}
		// Without a name, the workload's fingerprint depends on the one that it will be given.
		if f.Workload.Name == "" {
			f.Workload.Name = c.object.GetGenerateName()
		} else if f.Cause == Policy && !f.kindUnknown {
			f.Fingerprint = f.Identity.Fingerprint(c.Cluster)
		}
	}
	c.findings.add(joinMessages(found)...)
}

// joinMessages makes one finding of those that one answer has for one policy,
// such as one for each container.
func joinMessages(found []Finding) []Finding {
	var joined []Finding
	for _, f := range found {
		i := slices.IndexFunc(joined, func(old Finding) bool { return old.Identity == f.Identity && old.Verdict == f.Verdict })
		if i < 0 || f.Cause != Policy {
			joined = append(joined, f)
		} else if !strings.Contains(joined[i].Message, f.Message) {
			joined[i].Message += "\n" + f.Message
		}
	}
	return joined
}

// findings are those of one workload. The workload and its Pod often get the same
// answer, so each policy, and each other message, is kept once.
type findings []Finding

func (list *findings) add(found ...Finding) {
	for _, f := range found {
		same := list.find(f)
		if same == nil {
			*list = append(*list, f)
		} else if same.Verdict == Warned && f.Verdict == Denied {
			*same = f
		}
	}
}

func (list findings) find(f Finding) *Finding {
	for i, old := range list {
		// A webhook that is down is down for each object, in words that can differ.
		alike := f.Cause == Policy || f.Cause == WebhookFailed || f.Message == old.Message
		if alike && f.Cause == old.Cause && f.Identity == old.Identity {
			return &list[i]
		}
	}
	return nil
}
