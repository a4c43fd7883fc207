{{- if and .Values.rbac.create .Values.rbac.aggregate }}
# Whoever may edit a namespace may route and snooze its violations. Only the exporter writes the status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "violation-exporter.name" . }}-edit
  labels:
    {{- include "violation-exporter.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [violation-exporter.github.io]
    resources: [violationroutes]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "violation-exporter.name" . }}-view
  labels:
    {{- include "violation-exporter.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [violation-exporter.github.io]
    resources: [violationroutes]
    verbs: [get, list, watch]
{{- end }}
