package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/kube"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

const exporterHome = "violation-exporter"

// installManifests applies the plain manifests' objects of some kinds.
func (s scene) installManifests(kinds ...string) {
	s.t.Helper()
	manifests, err := os.ReadFile(tools.Root(s.t, "deploy", "kustomize", "manifests.yaml"))
	s.must(err)
	for _, object := range kube.Parse(s.t, string(manifests)) {
		if slices.Contains(kinds, object.GetKind()) && slices.Contains([]string{"", exporterHome}, object.GetNamespace()) {
			_, err := kube.Of(s.Dynamic, object).Create(s.t.Context(), object, metav1.CreateOptions{})
			s.must(err)
		}
	}
}

// aggregate fills in a built-in role from those that it selects, as the controller manager would.
func (s scene) aggregate(name string) {
	s.t.Helper()
	roles := s.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(s.t.Context(), name, metav1.GetOptions{})
	s.must(err)
	for _, selector := range role.AggregationRule.ClusterRoleSelectors {
		parts, err := roles.List(s.t.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&selector)})
		s.must(err)
		for _, part := range parts.Items {
			role.Rules = append(role.Rules, part.Rules...)
		}
	}
	_, err = roles.Update(s.t.Context(), role, metav1.UpdateOptions{})
	s.must(err)
}

// tenant is a client with a built-in role in one namespace, and no other rights.
type tenant struct {
	scene
	client dynamic.Interface
}

func (s scene) tenant(namespace, role string) tenant {
	s.t.Helper()
	meta := metav1.ObjectMeta{Name: role}
	_, err := s.Client.CoreV1().ServiceAccounts(namespace).Create(s.t.Context(), &corev1.ServiceAccount{ObjectMeta: meta}, metav1.CreateOptions{})
	s.must(err)
	_, err = s.Client.RbacV1().RoleBindings(namespace).Create(s.t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: role}},
	}, metav1.CreateOptions{})
	s.must(err)
	config := rest.CopyConfig(s.Config)
	config.BearerToken = s.Token(s.t, namespace, role)
	return tenant{s, dynamic.NewForConfigOrDie(config)}
}

// violationRoute takes NAMESPACE/NAME, and the keys of the spec.
func (s scene) violationRoute(key, spec string) *unstructured.Unstructured {
	namespace, name, _ := strings.Cut(key, "/")
	return kube.Parse(s.t, fmt.Sprintf("apiVersion: violation-exporter.github.io/v1alpha1\nkind: ViolationRoute\n"+
		"metadata: {namespace: %s, name: %s}\nspec: {%s}", namespace, name, spec))[0]
}

func (u tenant) apply(key, spec string) error {
	object := u.violationRoute(key, spec)
	_, err := kube.Of(u.client, object).Apply(u.t.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "team"})
	return err
}

// awaitStatus waits until the status is about the latest spec, and its summary holds a text.
func (s scene) awaitStatus(d *daemon.Daemon, key, want string) {
	s.t.Helper()
	object := s.violationRoute(key, "")
	d.Await(s.t, func() error {
		stored, err := kube.Of(s.Dynamic, object).Get(s.t.Context(), object.GetName(), metav1.GetOptions{})
		s.must(err)
		var route v1alpha1.ViolationRoute
		s.must(runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &route))
		status := route.Status
		if status.ObservedGeneration != route.Generation {
			return fmt.Errorf("the status of %s is about generation %d, not %d", key, status.ObservedGeneration, route.Generation)
		}
		ready := status.Conditions[0]
		got := fmt.Sprintf("%s %s routed=%d snoozed=%d: %s", ready.Status, ready.Reason, status.Routed, status.Snoozed, ready.Message)
		if !strings.Contains(got, want) {
			return fmt.Errorf("the status of %s is %q, want %q", key, got, want)
		}
		return nil
	})
}

func isStatusWrite(r kube.Request) bool {
	return r.Writes() && strings.Contains(r.Path, "/violationroutes/")
}

// tenancy is two teams, shop and bank, on one exporter that has only the chart's rights.
// The steps of the test build on each other.
type tenancy struct {
	scene
	shop, bank tenant
	slack      *slackfake.Server
	leader     *daemon.Daemon
	tomorrow   string
}

func (s *tenancy) start() (*daemon.Daemon, *kube.Proxy) {
	proxy := s.Proxy(s.t)
	return daemon.Start(s.t, daemon.Options{
		Kubeconfig: proxy.KubeconfigFor(s.t, s.Token(s.t, exporterHome, exporterHome)),
		Args:       []string{"--state-namespace", exporterHome, "--lease-duration", "5s"},
		Config: preamble + `
route:
  receiver: chat
  routes:
    - {receiver: archive, continue: true}
    - {matchers: [workload=bank-first], receiver: describe, continue: true}
    - {receiver: chat, team_routes: true}
receivers:
  - {name: describe, events: {}}
  - {name: archive, stdout: {}}
  - {name: chat, slack: {channel_from: {allow: '#[a-z-]+', fallback: '#platform'}, ` + bot(s.slack) + `}}
self_service:
  receivers: [{name: chat, targets: '#{namespace}(-.+)?'}]
  max_snooze: 7d
  protected: [{matchers: ['user="intruder"']}]`,
	}).Ready(s.t), proxy
}

func TestOneTenantCannotRedirectSilenceOrDelayAnother(t *testing.T) {
	s := &tenancy{scene: fresh(t), tomorrow: time.Now().Add(24 * time.Hour).UTC().Format(time.RFC3339)}
	s.slack = slackfake.New(t, slackfake.Options{Channels: []string{"platform", "shop", "shop-stalled", "bank"}})
	for _, name := range []string{exporterHome, "shop", "bank"} {
		s.Namespace(t, name, nil)
	}
	s.installManifests("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")
	for _, role := range []string{"view", "edit", "admin"} {
		s.aggregate(role)
	}
	s.shop, s.bank = s.tenant("shop", "edit"), s.tenant("bank", "admin")
	var leaderProxy *kube.Proxy
	s.leader, leaderProxy = s.start()

	s.runsWithoutTheCRDAndTakesItUp()
	standby, standbyProxy := s.start()
	s.theServerRefusesWhatItCan()
	s.shopCannotRedirect()
	s.shopCannotSilence()
	s.shopCannotDelay()

	// After a slip in an edit and a failover, all goes where it went, and is held as it was.
	s.must(s.bank.apply("bank/own", "routes: [{receiver: caht, target: '#bank'}]"))
	s.awaitStatus(s.leader, "bank/own", "False Invalid routed=4")
	if standbyProxy.Count(isStatusWrite) > 0 || leaderProxy.Count(isStatusWrite) == 0 {
		t.Errorf("the standby wrote %d statuses, and the leader %d", standbyProxy.Count(isStatusWrite), leaderProxy.Count(isStatusWrite))
	}
	s.leader.Stop(t)
	standby.AwaitLog(t, "in sync and delivering")
	s.refuse("bank", "bank-after-failover")
	awaitSlack(t, standby, s.slack, "bank", "bank-after-failover")
	s.awaitStatus(standby, "bank/own", "False Invalid routed=5")
	if moved := standby.Metric(t, "delivered_total", "reason", "rerouted"); moved > 0 {
		t.Errorf("the failover rerouted %.0f", moved)
	}
	lacks(t, "#shop", s.slack.Transcript("shop"), "shop-snoozed")
	if n := standbyProxy.Count(func(r kube.Request) bool {
		return isStatusWrite(r) && strings.Contains(r.Path, "/shop/violationroutes/own")
	}); n > 0 {
		t.Errorf("the new leader wrote %d statuses that had not changed", n)
	}
	for _, r := range slices.Concat(leaderProxy.Requests(), standbyProxy.Requests()) {
		if r.Status == http.StatusForbidden && strings.Contains(r.Path, "violationroutes") {
			t.Errorf("forbidden: %+v", r)
		}
	}
}

func (s *tenancy) runsWithoutTheCRDAndTakesItUp() {
	s.refuse("bank", "bank-first")
	awaitSlack(s.t, s.leader, s.slack, "platform", "bank-first")
	s.leader.AwaitMetric(s.t, 1, "delivered_total", "receiver", "describe")
	s.installManifests("CustomResourceDefinition")
	proc.Eventually(s.t, func() error { return s.bank.apply("bank/own", "routes: [{receiver: chat, target: '#bank'}]") })
	awaitSlack(s.t, s.leader, s.slack, "bank", "bank-first")
	s.awaitStatus(s.leader, "bank/own", "True Accepted routed=1 snoozed=0")
	columns := strings.Fields(s.Kubectl(s.t, "-n", "bank", "get", "vroute"))
	contains(s.t, "kubectl", strings.Join(columns, " "), "NAME READY ROUTED SNOOZED AGE STATUS own True 1 0")
}

func (s *tenancy) theServerRefusesWhatItCan() {
	for spec, want := range map[string]string{
		"routes: [{receiver: chat, target: 'https://hooks.example.com/x'}]": "never a URL",
		"routes: [{receiver: chat, matchers: [stuck]}]":                     "write a matcher as",
		"routes: [{receiver: chat, for: soon}]":                             "write a duration",
		"routes: [{receiver: chat, minCountWindow: 10m}]":                   "needs minCount",
		"routes: [" + strings.Repeat("{receiver: chat},", 21) + "]":         "at most 20",
		"snoozes: [{matchers: [a=b], reason: ' ', until: '2030-01-01'}]":    "say why",
		"snoozes: [{matchers: [a=b], reason: r, until: tomorrow}]":          "write a date",
	} {
		if err := s.shop.apply("shop/own", spec); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			s.t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
	ctx, banks, own := s.t.Context(), s.violationRoute("bank/own", ""), s.violationRoute("shop/own", "")
	s.must(s.shop.apply("shop/own", ""))
	_, readErr := kube.Of(s.shop.client, banks).Get(ctx, "own", metav1.GetOptions{})
	_, statusErr := kube.Of(s.shop.client, own).ApplyStatus(ctx, "own", own, metav1.ApplyOptions{FieldManager: "team"})
	for what, err := range map[string]error{
		"create one in bank":   s.shop.apply("bank/planted", ""),
		"edit bank's":          s.shop.apply("bank/own", ""),
		"delete bank's":        kube.Of(s.shop.client, banks).Delete(ctx, "own", metav1.DeleteOptions{}),
		"read bank's":          readErr,
		"write its own status": statusErr,
		"edit as a viewer":     s.tenant("shop", "view").apply("shop/own", ""),
	} {
		if !apierrors.IsForbidden(err) {
			s.t.Errorf("shop tried to %s, and got: %v", what, err)
		}
	}
}

func (s *tenancy) shopCannotRedirect() {
	s.must(s.shop.apply("shop/greedy", "routes: [{receiver: chat, target: '#bank'}]"))
	s.must(s.shop.apply("shop/own", `routes: [
		{matchers: [namespace=bank], receiver: chat, target: '#shop'},
		{matchers: ['namespace=~".*"'], receiver: chat, target: '#shop'}]`))
	s.awaitStatus(s.leader, "shop/greedy", `"#bank" is not offered to this namespace`)
	s.awaitStatus(s.leader, "shop/own", "applies only to its own namespace")
	s.refuse("bank", "bank-second")
	s.refuse("shop", "shop-first")
	lacks(s.t, "#shop", awaitSlack(s.t, s.leader, s.slack, "shop", "shop-first"), "bank-")
	lacks(s.t, "#bank", awaitSlack(s.t, s.leader, s.slack, "bank", "bank-second"), "shop-")
}

func (s *tenancy) shopCannotSilence() {
	s.must(s.shop.apply("shop/own", fmt.Sprintf(`routes: [{matchers: ['workload=~"shop-.*"'], receiver: chat, target: '#shop'}],
		snoozes: [{matchers: ['namespace=~"shop|bank"', 'workload!~"app-.*"'], reason: everything, until: %q}]`, s.tomorrow)))
	s.awaitStatus(s.leader, "shop/own", "True Accepted routed=1 snoozed=1")
	s.refuse("shop", "shop-snoozed")
	s.refuse("bank", "bank-third")
	s.emit(refusal{namespace: "shop", name: "shop-protected", user: "intruder"}.event())
	awaitSlack(s.t, s.leader, s.slack, "bank", "bank-third")
	// A channel is told in order, so the later violation proves the silence about the earlier.
	lacks(s.t, "#shop", awaitSlack(s.t, s.leader, s.slack, "shop", "shop-protected"), "shop-snoozed")
	awaitSlack(s.t, s.leader, s.slack, "platform", "shop-protected")
	contains(s.t, "the archive", strings.Join(news(s.leader.Records(s.t)), "\n"), "archive new shop/shop-snoozed")
}

// shopCannotDelay has shop do its worst for as long as bank waits: hold everything
// for days, send a crowd to a channel that fails, and edit costly rules without pause.
func (s *tenancy) shopCannotDelay() {
	s.slack.Inject(slackfake.Fault{Error: "internal_error", Containing: "app-"})
	const costly = `routes: [{matchers: ['workload=~"(.*-){15}%d"'], receiver: chat},
		{matchers: ['workload=~"app-.*"'], receiver: chat, target: '#shop-stalled'},
		{matchers: ['namespace!="shop"'], receiver: chat, for: 7d}]`
	for i := range 25 {
		s.must(s.shop.apply(fmt.Sprintf("shop/z%02d", i), fmt.Sprintf(costly, 0)))
	}
	s.awaitStatus(s.leader, "shop/z00", "True Accepted")
	s.refuseMany("shop", 200, time.Now())

	flooding, stop := context.WithCancel(s.t.Context())
	var flood sync.WaitGroup
	defer flood.Wait()
	defer stop()
	flood.Go(func() {
		for edit := 1; flooding.Err() == nil; edit++ {
			if err := s.shop.apply("shop/z00", fmt.Sprintf(costly, edit)); err != nil {
				s.t.Error(err)
				return
			}
		}
	})
	s.must(s.bank.apply("bank/own", "routes: [{name: edited, receiver: chat, target: '#bank'}]"))
	s.refuse("bank", "bank-fourth")
	awaitSlack(s.t, s.leader, s.slack, "bank", "bank-fourth")
	s.awaitStatus(s.leader, "bank/own", "True Accepted routed=4")
	s.awaitStatus(s.leader, "shop/z24", "False TooMany")
	lacks(s.t, "#shop-stalled", s.slack.Transcript("shop-stalled"), "app-")
	s.slack.Heal()
}
