package preflight

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// dependency is a kind of object that admission looks up for a Pod, before any policy runs.
type dependency struct {
	kind       string
	namespaced bool
	// missing matches the refusal of a Pod whose object does not exist, and captures the name.
	missing *regexp.Regexp
	// fields are those of the Pod's spec that name the object or come from it.
	fields []string
	// mention matches the message of a policy that looks at those fields.
	mention *regexp.Regexp
}

const serviceAccount = "ServiceAccount"

var dependencies = []dependency{
	{
		kind: serviceAccount, namespaced: true, fields: []string{"serviceAccountName", "serviceAccount"},
		missing: regexp.MustCompile(`^pods "[^"]*" is forbidden: error looking up service account [^:]*: serviceaccount "([^"]*)" not found`),
		mention: regexp.MustCompile(`(?i)service[ _-]?account|\bdefault[ _-]sa\b`),
	},
	{
		kind: "PriorityClass", fields: []string{"priorityClassName", "priority", "preemptionPolicy"},
		missing: regexp.MustCompile(`^pods "[^"]*" is forbidden: no PriorityClass with name (\S+) was found`),
		mention: regexp.MustCompile(`(?i)priority`),
	},
	{
		kind: "RuntimeClass", fields: []string{"runtimeClassName", "overhead"},
		missing: regexp.MustCompile(`^pods "[^"]*" is forbidden: pod rejected: RuntimeClass "([^"]*)" not found`),
		mention: regexp.MustCompile(`(?i)runtime[ _-]?class`),
	},
}

// missingDependency returns what a Pod was refused for the lack of, if anything.
func missingDependency(err error) (d *dependency, name string) {
	if !apierrors.IsForbidden(err) {
		return nil, ""
	}
	for i := range dependencies {
		if match := dependencies[i].missing.FindStringSubmatch(err.Error()); match != nil {
			return &dependencies[i], match[1]
		}
	}
	return nil, ""
}

// sendPod sends a Pod. If it is refused for the lack of a dependency, it is sent
// again without that, so that the policies get their say.
func (c *check) sendPod(ctx context.Context, r resource, pod *unstructured.Unstructured, how send) answer {
	c.doubtNamespace(ctx, pod)
	var replaced []*dependency
	for {
		a := how(ctx, r, pod)
		d, name := missingDependency(a.err)
		switch {
		case d == nil:
			return c.withoutArtefacts(ctx, pod, a, replaced)
		case slices.Contains(replaced, d):
			message := fmt.Sprintf("the stand-in %s %q does not exist either; name one that does with --stand-in-account", d.kind, name)
			c.record(pod, Finding{Verdict: Unknown, Cause: MissingDependency, Message: message})
			return answer{}
		}
		pod = c.replaceDependency(pod, d, name)
		replaced = append(replaced, d)
	}
}

// replaceDependency returns a copy of pod that does not need the named object, and records why.
func (c *check) replaceDependency(pod *unstructured.Unstructured, d *dependency, name string) *unstructured.Unstructured {
	key := objectKey{kind: d.kind, name: name}
	if d.namespaced {
		key.namespace = pod.GetNamespace()
	}
	pod = pod.DeepCopy()
	// The API server has decoded this Pod, so it has a spec.
	spec, _ := pod.Object["spec"].(map[string]any)
	for _, field := range d.fields {
		delete(spec, field)
	}
	created, instead := c.change.objects[key], "without it"
	if d.kind == serviceAccount {
		instead = fmt.Sprintf("with %q in its place", c.StandIn)
		if spec != nil {
			spec["serviceAccountName"] = c.StandIn
		}
		// A Pod with no pull secrets gets those of its account.
		if created != nil && spec != nil && spec["imagePullSecrets"] == nil {
			spec["imagePullSecrets"] = created.Object["imagePullSecrets"]
		}
	}

	switch {
	case created != nil:
		c.notes = append(c.notes, fmt.Sprintf("Each Pod whose %s is new in this change was checked %s.", d.kind, instead))
	case c.Live:
		c.record(pod, Finding{Verdict: Denied, Cause: Admission, Message: fmt.Sprintf("%s %q does not exist", d.kind, name)})
	default:
		message := fmt.Sprintf("%s %q is neither in the cluster nor in this change, and Pods are refused until it exists", d.kind, name)
		c.record(pod, Finding{Verdict: Unknown, Cause: MissingDependency, Message: message})
	}
	return pod
}

// withoutArtefacts takes out of an answer each denial that speaks of what was
// replaced, since the real Pod may not get it. That leaves no verdict on the later steps.
func (c *check) withoutArtefacts(ctx context.Context, pod *unstructured.Unstructured, a answer, replaced []*dependency) answer {
	if len(replaced) == 0 || a.err == nil {
		return a
	}
	found := c.readError(ctx, pod, a.err)
	for i, f := range found {
		for _, d := range replaced {
			if f.Verdict == Denied && d.mention.MatchString(f.Policy+" "+f.Rule+" "+f.Message) {
				message := fmt.Sprintf("its %s does not exist yet, and this refusal may be due to the stand-in: %s", d.kind, f.Message)
				found[i] = Finding{Verdict: Unknown, Cause: MissingDependency, Message: message}
			}
		}
	}
	c.record(pod, found...)
	a.err = nil
	return a
}
