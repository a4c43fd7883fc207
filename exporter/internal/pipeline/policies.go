package pipeline

import (
	"k8s.io/apimachinery/pkg/runtime"
	"reflect"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// policyStore takes one kind of an engine's policies, with the audits in them.
type policyStore struct {
	*Pipeline
	kind decode.Kind
}

func (s policyStore) put(object runtime.Object, live bool, now schedule.Instant) {
	policy, found := decode.Policy(s.kind, object, now)
	old := s.cache.PutPolicy(policy)
	if old != nil {
		s.originGone(old.UID)
	}
	var before *cluster.Audit
	if old != nil && old.UID == policy.UID {
		before = old.Audit
	}
	if policy.Audit != nil {
		found = s.joinLog(policy, before, found, now)
	}
	s.takeSightings(policy.UID, found, live, now)

	switch {
	case old == nil || old.Version != policy.Version || old.Info != policy.Info || !reflect.DeepEqual(old.Spec, policy.Spec):
		s.term.tracker.PolicyChanged(policy)
	case before != nil && policy.Audit != nil:
		s.auditChanged(policy, before)
	}
}

func (s policyStore) delete(object runtime.Object, now schedule.Instant) {
	policy, _ := decode.Policy(s.kind, object, now)
	s.drop(policy)
}

func (s policyStore) keepOnly(listed func(model.Hash) bool, _ schedule.Instant) {
	for _, policy := range s.cache.Policies() {
		if policy.Resource == s.kind.Resource && !listed(policy.UID) {
			s.drop(policy)
		}
	}
}

func (s policyStore) drop(policy *cluster.Policy) {
	if old := s.cache.DeletePolicy(policy); old != nil {
		s.originGone(old.UID)
		s.term.tracker.PolicyChanged(policy)
	}
}

// exceptionStore takes one kind of an engine's exceptions.
type exceptionStore struct {
	*Pipeline
	kind decode.Kind
}

func (s exceptionStore) put(object runtime.Object, _ bool, now schedule.Instant) {
	s.delete(object, now)
	exception := decode.Exception(s.kind, object)
	s.cache.PutException(exception)
	s.term.tracker.ExceptionChanged(exception)
}

func (s exceptionStore) delete(object runtime.Object, _ schedule.Instant) {
	if exception := s.cache.Exception(decode.UID(object)); exception != nil {
		s.drop(exception)
	}
}

func (s exceptionStore) keepOnly(listed func(model.Hash) bool, _ schedule.Instant) {
	for exception := range s.cache.Exceptions() {
		if exception.Resource == s.kind.Resource && !listed(exception.UID) {
			s.drop(exception)
		}
	}
}

func (s exceptionStore) drop(exception *cluster.Exception) {
	s.cache.DeleteException(exception)
	s.term.tracker.ExceptionChanged(exception)
}
