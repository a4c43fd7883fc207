image:
  # Where you pushed the image.
  repository: violation-exporter
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:…; takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Names the objects, the Lease and the state. Empty derives it from the release.
# A new name starts with no state, and announces every open violation again.
fullnameOverride: ""

# The exporter's config, as YAML here or as a file: --set-file config=config.yaml.
# Without one, everything goes to the Pod's stdout. A change needs no restart.
config:
# A ConfigMap of yours with the key config.yaml, in place of `config`.
existingConfigMap: ""
# Secrets of the release's namespace. Each key becomes the file /secrets/NAME/KEY.
secrets: []

# One replica leads, and the others stand by with warm caches.
replicas: 2
logLevel: info
logFormat: json

# GOMEMLIMIT is set to 90% of the memory limit.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

serviceAccount:
  create: true
  # Empty means the release's full name.
  name: ""
  annotations: {}
rbac:
  create: true
  # A Role in Gatekeeper's namespace alone, to read its audit log.
  gatekeeperLog: true
  # Adds ViolationRoutes to the built-in roles view, edit and admin.
  aggregate: true
  # Empty looks for the usual namespaces at each install. Name it if you use helm template or Argo CD, which cannot look.
  gatekeeperNamespace: ""
  # Kinds beside workloads, as PLURAL.GROUP, that it may watch to see a violating object edited or deleted, and to follow owners.
  # It reads their metadata alone, but RBAC grants the whole object. Secrets and wildcards are refused.
  kinds:
    - configmaps
    - persistentvolumeclaims
    - persistentvolumes
    - serviceaccounts
    - services
    - horizontalpodautoscalers.autoscaling
    - ingresses.networking.k8s.io
    - networkpolicies.networking.k8s.io
    - poddisruptionbudgets.policy
    - clusterrolebindings.rbac.authorization.k8s.io
    - clusterroles.rbac.authorization.k8s.io
    - rolebindings.rbac.authorization.k8s.io
    - roles.rbac.authorization.k8s.io
    - storageclasses.storage.k8s.io
    - gateways.gateway.networking.k8s.io
    - httproutes.gateway.networking.k8s.io
    - rollouts.argoproj.io
    - configurations.serving.knative.dev
    - revisions.serving.knative.dev
    - routes.serving.knative.dev
    - services.serving.knative.dev
    - deploymentconfigs.apps.openshift.io
    - routes.route.openshift.io
  # Added to those, such as [certificates.cert-manager.io]. The page's Health names what is missing.
  extraKinds: []

ui:
  # none keeps the page on loopback. kubernetes gives it a login and the Service NAME-ui.
  auth: none
  # Needs the login.
  ingress:
    enabled: false
    host: ""
    className: ""
    # Empty leaves the certificate to the ingress controller.
    tlsSecretName: ""
    annotations: {}

podDisruptionBudget:
  enabled: true

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # Added to each alert.
  alertLabels: {}
  # Names of alerts to leave out.
  disabled: []

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # The peers that may reach the metrics port. Empty lets in all.
  metricsFrom: []
  # The same for the page, if it has a login. No other port is open to other Pods.
  uiFrom: []
  # Egress rules, which must cover DNS, the API server and each receiver. Empty leaves egress open.
  egress: []

# No user or group is set: the image has a numeric one, and OpenShift assigns its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty prefers different nodes and zones.
topologySpreadConstraints: []

# Flags of `violation-exporter run`, after the chart's own.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
