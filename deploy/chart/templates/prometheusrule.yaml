{{- if .Values.prometheusRule.enabled }}
{{- $group := first (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- $unknown := .Values.prometheusRule.disabled | default list }}
{{- range $group.rules }}
{{- if has .alert $unknown }}
{{- $unknown = without $unknown .alert }}
{{- else }}
{{- $rules = append $rules (set . "labels" (merge dict ($.Values.prometheusRule.alertLabels | default dict) .labels)) }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "prometheusRule.disabled: there is no alert %s" (join ", " .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "violation-exporter.metadata" (list . "" .Values.prometheusRule.labels) }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
