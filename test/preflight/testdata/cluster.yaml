# The policies that the tests meet. The webhooks in webhooks_test.go speak for the Constraint and the ClusterPolicy.
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: RequiredOwner
metadata: {name: must-have-owner}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: images.pinned}
spec: {validationFailureAction: Enforce, rules: [{name: no-latest}, {name: v1.no-beta}]}
---
apiVersion: v1
kind: Node
metadata: {name: node-1}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rollouts}
rules: [{apiGroups: [example.com], resources: [rollouts], verbs: [create, patch]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: trusted-registry}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]
  validations:
    - expression: "object.spec.containers.all(c, c.image.startsWith('registry.example.com/'))"
      message: pull images from registry.example.com
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: trusted-registry}
spec:
  policyName: trusted-registry
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {policed: "true"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-scratch-claims}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]
  validations:
    - expression: "!has(object.spec.volumes) || !object.spec.volumes.exists(v, has(v.persistentVolumeClaim) && v.name == 'scratch')"
      message: scratch space must not be a claim
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-scratch-claims}
spec:
  policyName: no-scratch-claims
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {policed: "true"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: small-claims}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [persistentvolumeclaims], operations: [CREATE, UPDATE]}]
  validations:
    - expression: "!object.spec.resources.requests.storage.endsWith('Ti')"
      message: a claim must be under 1Ti
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: small-claims}
spec:
  policyName: small-claims
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {policed: "true"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-unready-network}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]
  validations:
    - expression: "!object.spec.tolerations.exists(t, t.key.endsWith('/network-unavailable'))"
      message: Pods must wait for the network
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-unready-network}
spec:
  policyName: no-unready-network
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {networked: "true"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: few-retries}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE, UPDATE]}]
  validations:
    - expression: "object.spec.backoffLimit <= 6"
      message: a Job may retry six times
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: few-retries}
spec:
  policyName: few-retries
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {policed: "true"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: few-replicas}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [replicasets], operations: [CREATE, UPDATE]}]
  validations:
    - expression: "object.spec.replicas <= 10"
      message: a ReplicaSet may have ten replicas
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: few-replicas}
spec:
  policyName: few-replicas
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {policed: "true"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep-tier}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}]
  validations:
    - expression: "!has(oldObject.metadata.labels) || has(object.metadata.labels)"
      message: labels must stay
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep-tier}
spec:
  policyName: keep-tier
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {policed: "true"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-shell}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]
  validations:
    - expression: "object.spec.containers.all(c, !has(c.tty))"
      message: a container should have no terminal
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-shell}
spec:
  policyName: no-shell
  validationActions: [Warn]
  matchResources: {namespaceSelector: {matchLabels: {policed: "true"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: own-account}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]
  validations:
    - expression: "object.spec.serviceAccountName != 'default'"
      message: use a ServiceAccount of your own
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: own-account}
spec:
  policyName: own-account
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {accounts: "true"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-parameters}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]
  validations:
    - expression: "params.data.ok == 'yes'"
      message: unreachable
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-parameters}
spec:
  policyName: no-parameters
  validationActions: [Deny]
  paramRef: {name: absent, namespace: default, parameterNotFoundAction: Deny}
  matchResources: {namespaceSelector: {matchLabels: {broken: "true"}}}
