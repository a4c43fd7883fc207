{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "violation-exporter.metadata" (list . "" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "violation-exporter.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # Keeps the namespace of open violations from becoming exported_namespace.
      honorLabels: true
{{- end }}
