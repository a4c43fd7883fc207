{{- $name := include "violation-exporter.name" . }}
{{- range include "violation-exporter.gatekeeperNamespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-audit-log
  namespace: {{ . | quote }}
  labels:
    {{- include "violation-exporter.labels" $ | nindent 4 }}
rules:
  # The audit Pod logs every finding. Its name changes, so RBAC cannot name it.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-audit-log
  namespace: {{ . | quote }}
  labels:
    {{- include "violation-exporter.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-audit-log}
subjects:
  - kind: ServiceAccount
    name: {{ include "violation-exporter.serviceAccount" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
