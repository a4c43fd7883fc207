{{- define "violation-exporter.name" -}}
{{- $derived := ternary .Release.Name (printf "%s-violation-exporter" .Release.Name) (contains "violation-exporter" .Release.Name) -}}
{{- .Values.fullnameOverride | default $derived | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "violation-exporter.selector" -}}
app.kubernetes.io/name: violation-exporter
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "violation-exporter.labels" -}}
{{ include "violation-exporter.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
{{- end -}}

{{/* The metadata of a namespaced object. Takes a list: the root, a suffix for the name, and more labels. */}}
{{- define "violation-exporter.metadata" -}}
{{- $root := index . 0 -}}
metadata:
  name: {{ include "violation-exporter.name" $root }}{{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- merge (include "violation-exporter.labels" $root | fromYaml) (index . 2 | default dict) | toYaml | nindent 4 }}
{{- end -}}

{{- define "violation-exporter.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "violation-exporter.name" .) -}}
{{- end -}}

{{/* Not empty if the page has a login. An upgrade with --reuse-values may have no ui at all. */}}
{{- define "violation-exporter.sharesPage" -}}
{{- if eq ((.Values.ui).auth | default "none") "kubernetes" }}true{{ end -}}
{{- end -}}

{{- define "violation-exporter.image" -}}
{{- with .Values.image -}}
{{- .repository -}}
{{- if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion | replace "+" "_" }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* 90% of a memory quantity, in bytes. The rest is for what the Go runtime does not count. */}}
{{- define "violation-exporter.goMemoryLimit" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) -}}
{{- mulf (trimSuffix $unit (toString .)) (get $units $unit) 0.9 | int64 -}}
{{- end -}}

{{/*
The namespaces in which to grant the reading of Gatekeeper's log, as a JSON array. A Role in a namespace that does not
exist would fail the install, so one that is not named must be found. helm template cannot look, and finds none.
*/}}
{{- define "violation-exporter.gatekeeperNamespaces" -}}
{{- $found := list -}}
{{- if and .Values.rbac.create (dig "gatekeeperLog" true .Values.rbac) -}}
{{- if .Values.rbac.gatekeeperNamespace -}}
{{- $found = list .Values.rbac.gatekeeperNamespace -}}
{{- else -}}
{{- range list "gatekeeper-system" "cattle-gatekeeper-system" "openshift-gatekeeper-system" -}}
{{- if eq (lookup "v1" "Namespace" "" . | dig "status" "phase" "") "Active" -}}
{{- $found = append $found . -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}
