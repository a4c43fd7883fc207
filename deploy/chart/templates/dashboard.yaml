{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "violation-exporter.metadata" (list . "-dashboard" .Values.dashboard.labels) }}
data:
  violation-exporter.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
