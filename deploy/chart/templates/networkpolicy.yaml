{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "violation-exporter.metadata" (list . "" nil) }}
spec:
  podSelector:
    matchLabels:
      {{- include "violation-exporter.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: metrics}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if include "violation-exporter.sharesPage" . }}
    - ports: [{port: ui}]
      {{- with .Values.networkPolicy.uiFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    # A standby passes requests for the page to the leader.
    - ports: [{port: ui-peer}]
      from:
        - podSelector:
            matchLabels:
              {{- include "violation-exporter.selector" . | nindent 14 }}
    {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
    {{- if include "violation-exporter.sharesPage" $ }}
    - ports: [{port: ui-peer}]
      to:
        - podSelector:
            matchLabels:
              {{- include "violation-exporter.selector" $ | nindent 14 }}
    {{- end }}
  {{- end }}
{{- end }}
