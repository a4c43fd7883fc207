# The account for `violation-exporter preflight`, and what it may do. A dry run
# needs the right to create, so apply policies.yaml too: it confines every
# ServiceAccount of this namespace to dry runs.
apiVersion: v1
kind: Namespace
metadata:
  name: violation-exporter-preflight
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ci
  namespace: violation-exporter-preflight
automountServiceAccountToken: false
---
# Bind this in each namespace whose manifests CI checks, and add the other kinds
# that they hold. patch checks an object that exists as an update. Its answer has
# the whole object, so never grant it for Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: violation-exporter-preflight
rules:
  - apiGroups: [""]
    resources: [pods, replicationcontrollers, services, serviceaccounts, configmaps, persistentvolumeclaims]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [create, patch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [create, patch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [create, patch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [create, patch]
---
# For --live. Bind it in one namespace, or cluster-wide for --all-namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: violation-exporter-preflight-live
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, get, create]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, create]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, create]
---
# A denial's text often lacks the policy's kind, which is part of the fingerprint.
# Namespaces are read to see whether a change alters their labels.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: violation-exporter-preflight-policies
rules:
  - apiGroups: [constraints.gatekeeper.sh, policies.kyverno.io]
    resources: ["*"]
    verbs: [list]
  - apiGroups: [kyverno.io]
    resources: [clusterpolicies, policies]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: violation-exporter-preflight-policies
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: violation-exporter-preflight-policies
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts:violation-exporter-preflight
