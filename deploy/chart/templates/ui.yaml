{{- if include "violation-exporter.sharesPage" . }}
{{- $name := printf "%s-ui" (include "violation-exporter.name" .) }}
# Any ready replica answers: a standby asks the leader.
apiVersion: v1
kind: Service
{{ include "violation-exporter.metadata" (list . "-ui" nil) }}
spec:
  selector:
    {{- include "violation-exporter.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8081, targetPort: ui}
{{- if (.Values.ui.ingress).enabled }}
{{- $host := required "ui.ingress.enabled needs ui.ingress.host" .Values.ui.ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "violation-exporter.metadata" (list . "-ui" nil) }}
  {{- with .Values.ui.ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ui.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # Requests carry tokens of the cluster, so TLS is not optional.
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .Values.ui.ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {name: http}}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "violation-exporter.labels" . | nindent 4 }}
rules:
  # Who a caller is, and in which namespaces they may list Events.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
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
{{- end }}
{{- else if ((.Values.ui).ingress).enabled }}
{{- fail "ui.ingress.enabled needs ui.auth: kubernetes, since without a login the page shows every tenant's violations" }}
{{- end }}
