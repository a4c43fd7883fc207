{{- if .Values.rbac.create }}
{{- $name := include "violation-exporter.name" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "violation-exporter.labels" . | nindent 4 }}
rules:
  # Create and patch are for an events receiver, and tell a namespace that its destination was not used.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create, patch]
  # Workloads, and who owns them.
  - apiGroups: [""]
    resources: [namespaces, pods, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
  # Other kinds, whose metadata is watched while one of their objects has a violation.
  {{- range concat (.Values.rbac.kinds | default list) (.Values.rbac.extraKinds | default list) | uniq }}
  {{- if eq . "secrets" }}{{ fail "rbac.kinds and rbac.extraKinds may not name secrets: the exporter never reads them" }}{{ end }}
  {{- $parts := splitn "." 2 . }}
  - {apiGroups: [{{ $parts._1 | default "" | quote }}], resources: [{{ $parts._0 | quote }}], verbs: [list, watch]}
  {{- end }}
  # Which engines are installed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # Policies and their exceptions. Gatekeeper makes a resource for each template.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
  - apiGroups: [constraints.gatekeeper.sh]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [templates.gatekeeper.sh]
    resources: [constrainttemplates]
    verbs: [list, watch]
  - apiGroups: [config.gatekeeper.sh]
    resources: [configs]
    verbs: [list, watch]
  - apiGroups: [kyverno.io]
    resources: [clusterpolicies, policies, policyexceptions]
    verbs: [list, watch]
  - apiGroups: [policies.kyverno.io]
    resources:
      - imagevalidatingpolicies
      - namespacedimagevalidatingpolicies
      - namespacedvalidatingpolicies
      - policyexceptions
      - validatingpolicies
    verbs: [list, watch]
  # Reports.
  - apiGroups: [wgpolicyk8s.io]
    resources: [clusterpolicyreports, policyreports]
    verbs: [list, watch]
  - apiGroups: [openreports.io]
    resources: [clusterreports, reports]
    verbs: [list, watch]
  # GitOps releases, whose status says what was refused and when a sync succeeded.
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [list, watch]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [list, watch]
  # Teams' own routes and snoozes.
  - apiGroups: [violation-exporter.github.io]
    resources: [violationroutes]
    verbs: [get, list, watch]
  - apiGroups: [violation-exporter.github.io]
    resources: [violationroutes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "violation-exporter.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "violation-exporter.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "violation-exporter.metadata" (list . "" nil) }}
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
  # The shards of the state.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "violation-exporter.metadata" (list . "" nil) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "violation-exporter.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
