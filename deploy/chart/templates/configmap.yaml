{{- if and .Values.existingConfigMap .Values.config }}
{{- fail "set either config or existingConfigMap, not both" }}
{{- end }}
{{- if not .Values.existingConfigMap }}
apiVersion: v1
kind: ConfigMap
{{ include "violation-exporter.metadata" (list . "-config" nil) }}
data:
  {{- $config := .Values.config | default (.Files.Get "files/config.yaml") }}
  {{- if not (kindIs "string" $config) }}
  {{- $config = printf "%s\n" (toYaml $config) }}
  {{- end }}
  {{- /* toYaml picks a style that holds any text, a BOM and CRLF too. */}}
  {{- dict "config.yaml" $config | toYaml | nindent 2 }}
{{- end }}
