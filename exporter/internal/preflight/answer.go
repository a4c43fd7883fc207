package preflight

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/preflight/controller"
)

// fieldWarning matches the API server's own warnings about a field. It gives them
// for a workload, and again for the same field of its Pod.
var fieldWarning = regexp.MustCompile(`^(spec|metadata)\.\S+: `)

// read turns the answer for an object into findings.
func (c *check) read(ctx context.Context, object *unstructured.Unstructured, a answer) []Finding {
	var found []Finding
	if a.err != nil {
		found = c.readError(ctx, object, a.err)
	}
	for _, text := range a.warnings {
		if violations, known := c.policies.readWarning(text, object.GetNamespace()); known {
			found = append(found, violations...)
		} else if object == c.object || !fieldWarning.MatchString(text) {
			found = append(found, Finding{Verdict: Warned, Cause: Admission, Message: text})
		}
	}
	return found
}

func (c *check) readError(ctx context.Context, object *unstructured.Unstructured, err error) []Finding {
	if kind, ok := errors.AsType[unknownKindError](err); ok {
		return []Finding{c.change.unknownKind(kind)}
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return []Finding{unanswered(ctx, err)}
	}
	f := Finding{Verdict: Denied, Cause: Admission, Message: withoutPreamble(err.Error())}
	if brokenPolicy.MatchString(f.Message) {
		f.Verdict, f.Cause = Unknown, BrokenPolicy
		return []Finding{f}
	}
	message := status.ErrStatus.Message
	fromWebhook := strings.HasPrefix(message, "admission webhook ")
	// A webhook chooses its own status. One of the 500s is its own failure, and no verdict.
	if webhookFailure.MatchString(message) || fromWebhook && status.ErrStatus.Code >= 500 {
		f.Verdict, f.Cause = Unknown, WebhookFailed
		return []Finding{f}
	}
	if violations := c.policies.readDenial(message, object.GetNamespace()); len(violations) > 0 {
		return violations
	}
	switch {
	case fromWebhook:
	case isUnauthorized(err) && c.lacksNamespace(ctx, object.GetNamespace()):
		f = c.change.missingNamespace(object.GetNamespace())
	case isUnauthorized(err):
		f.Verdict, f.Cause = Unknown, NoPermission
	case apierrors.IsNotFound(err) && strings.HasPrefix(message, "namespaces "):
		f = c.change.missingNamespace(object.GetNamespace())
	case apierrors.IsNotFound(err) && object.GroupVersionKind().Group == rbacv1.GroupName:
		// The API server names the binding, but it is the role that it has not found.
		f.Verdict, f.Cause = Unknown, MissingDependency
		f.Message = "its role does not exist yet, and without the right to bind any role, this account may bind only one that does"
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		f.Verdict, f.Cause = Unknown, NamespaceNotReady
	case strings.Contains(message, " is forbidden: exceeded quota: ") && c.exists && object != c.object:
		// The quota is the last step of admission, so each policy has passed.
		f.Verdict = Warned
		f.Message += "; there may be room once an old Pod is gone"
	case apierrors.IsForbidden(err):
	case isInvalid(err) && object != c.object && controller.IsCustom(c.object):
		f.Verdict, f.Cause = Unknown, PartialTemplate
	case isInvalid(err):
		f.Cause = Invalid
	default:
		f = unanswered(ctx, err)
	}
	return []Finding{f}
}

var brokenPolicy = regexp.MustCompile(`^ValidatingAdmissionPolicy '[^']*' (with binding '[^']*' )?denied request: failed to configure (policy|binding)`)

// isAdmissions reports whether a refusal is from a step of admission, which can choose any status.
func isAdmissions(err error) bool {
	_, found := engine.FindDenial(err.Error())
	return found
}

var webhookFailure = regexp.MustCompile(`^Internal error occurred: (failed calling webhook|admission webhook) |^admission webhook "[^"]*" does not support dry run`)

// notAllowed matches the authorizer's refusal, and RBAC's refusal to grant more than the requester has.
var notAllowed = regexp.MustCompile(`^[^:]*("[^"]*")? is forbidden: (User "[^"]*" cannot |user .* is attempting to grant RBAC permissions)`)

// isUnauthorized tells a lack of permission from a refusal by admission, which has the same status.
func isUnauthorized(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && (apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) && notAllowed.MatchString(status.ErrStatus.Message))
}

func isInvalid(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// unanswered is the finding for a request that failed before admission could judge it.
func unanswered(ctx context.Context, err error) Finding {
	f := Finding{Verdict: Unknown, Cause: ServerFailed, Message: err.Error()}
	switch {
	case isUnauthorized(err):
		f.Cause = NoPermission
	case ctx.Err() != nil:
		f.Message = fmt.Sprintf("stopped before the answer: %v", context.Cause(ctx))
	}
	return f
}

// preamble matches what precedes the cause in a message: the object's name, or the
// whole object where the API server could not decode it after a patch.
var preamble = regexp.MustCompile(`^\S* "[^"]*" is (forbidden|invalid): (patch: Invalid value: "(?:[^"\\]|\\.)*": )?`)

func withoutPreamble(message string) string { return preamble.ReplaceAllString(message, "") }
