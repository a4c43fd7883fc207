# Turns on each optional part of the chart, so that the API server gets to judge it.
image: {repository: example.com/violation-exporter, tag: "1.10", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
secrets: [slack]
serviceAccount:
  annotations: {example.com/role: exporter}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule:
  enabled: true
  labels: {release: prometheus}
  alertLabels: {team: platform}
  disabled: [ViolationExporterAbsent]
ui:
  auth: kubernetes
  ingress: {enabled: true, host: violations.example.com, className: nginx, tlsSecretName: tls, annotations: {example.com/note: "true"}}
dashboard: {enabled: true}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  uiFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
  egress: [{ports: [{port: 443}, {port: 53, protocol: UDP}]}]
podLabels: {team: platform}
podAnnotations: {example.com/note: "true"}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: infra, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: infra, operator: Exists}]}}
extraArgs: [--watch-timeout=3m]
extraEnv: [{name: TZ, value: Europe/Berlin}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
