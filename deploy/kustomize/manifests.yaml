# Generated from deploy/chart by `make generate`. Do not edit.
---
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: violationroutes.violation-exporter.github.io
spec:
  group: violation-exporter.github.io
  names:
    kind: ViolationRoute
    listKind: ViolationRouteList
    plural: violationroutes
    shortNames:
    - vroute
    singular: violationroute
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - description: Open violations that its routes take.
      jsonPath: .status.routed
      name: Routed
      type: integer
    - description: Open violations that its snoozes match.
      jsonPath: .status.snoozed
      name: Snoozed
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ViolationRoute routes and snoozes the policy violations of its
          own namespace.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is what the team asks for.
            properties:
              routes:
                description: |-
                  Routes are tried in order, and the first that matches takes the violation.
                  What none takes goes where the cluster's own routes send it.
                items:
                  description: |-
                    Route sends the violations that it matches to a receiver. What it leaves out
                    is inherited from the cluster's route that admits teams' routes.
                  properties:
                    continue:
                      description: Continue goes on to the next route after a match,
                        and after the last, to the cluster's own.
                      type: boolean
                    for:
                      description: For is how long a violation must be open before
                        it is told.
                      maxLength: 20
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration such as 10m, 1h30m or 7d
                        rule: self.matches('^([0-9]+[smhdw])+$')
                    matchers:
                      description: Matchers must all hold. A route with none takes
                        every violation.
                      items:
                        description: |-
                          Matcher is a condition on a violation, such as policy="memory-limit" or
                          workload=~"api-.*", in the syntax of the exporter's config.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: write a matcher as name="value", with =, !=, =~
                            or !~
                          rule: self.contains('=') || self.contains('!~')
                      maxItems: 10
                      type: array
                      x-kubernetes-list-type: atomic
                    minCount:
                      description: MinCount is how often a violation must be seen
                        before it is told.
                      format: int32
                      maximum: 100
                      minimum: 0
                      type: integer
                    minCountWindow:
                      description: MinCountWindow is the time within which those sightings
                        must fall.
                      maxLength: 20
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration such as 10m, 1h30m or 7d
                        rule: self.matches('^([0-9]+[smhdw])+$')
                    name:
                      description: Name is for people, and is shown in the status
                        and on the exporter's page.
                      maxLength: 63
                      type: string
                    receiver:
                      description: Receiver is one of those that the cluster's operators
                        offer to teams.
                      maxLength: 253
                      minLength: 1
                      type: string
                    repeatInterval:
                      description: 'RepeatInterval is how often an open violation
                        is told again: 1h or more, or never.'
                      maxLength: 20
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration such as 12h or 7d, or never
                        rule: self == 'never' || self.matches('^([0-9]+[smhdw])+$')
                    sendResolved:
                      description: SendResolved says whether endings are told.
                      type: boolean
                    target:
                      description: Target is the Slack channel or Kafka topic, where
                        the receiver offers a choice.
                      maxLength: 249
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: a target is a channel or a topic, never a URL
                        rule: '!self.contains(''://'')'
                  required:
                  - receiver
                  type: object
                  x-kubernetes-validations:
                  - message: minCountWindow needs minCount
                    rule: '!has(self.minCountWindow) || has(self.minCount)'
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              snoozes:
                description: Snoozes hold back what they match until they end.
                items:
                  description: |-
                    Snooze holds back the violations that it matches. Those that are still open
                    when it ends are told then.
                  properties:
                    matchers:
                      description: Matchers must all hold.
                      items:
                        description: |-
                          Matcher is a condition on a violation, such as policy="memory-limit" or
                          workload=~"api-.*", in the syntax of the exporter's config.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: write a matcher as name="value", with =, !=, =~
                            or !~
                          rule: self.contains('=') || self.contains('!~')
                      maxItems: 10
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    reason:
                      description: Reason says why, and who to ask.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: say why, and who to ask
                        rule: self.trim() != ''
                    receivers:
                      description: Receivers are those that are not told. By default
                        they are those that people read, such as Slack and Alertmanager.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 10
                      type: array
                      x-kubernetes-list-type: atomic
                    until:
                      description: 'Until is when the snooze ends: a date, which begins
                        at midnight UTC, or a time in RFC 3339.'
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - message: write a date such as 2030-01-31 or a time such as
                          2030-01-31T17:00:00Z
                        rule: self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]+(Z|[+-][0-9:]+)?)?$')
                  required:
                  - matchers
                  - reason
                  - until
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
            type: object
          status:
            default:
              observedGeneration: -1
            description: The default keeps tools that wait for a rollout, such as
              Flux, from taking a new object for ready.
            properties:
              conditions:
                description: Conditions has Ready, which says whether the spec is
                  in force, and if not, why.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastValidSpec:
                description: LastValidSpec stays in force while the spec has a fault,
                  so that a slip in an edit moves no violation.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                type: integer
              routed:
                description: Routed is the number of open violations that the routes
                  in force take.
                format: int32
                type: integer
              rules:
                description: Rules has an entry for each route and each snooze in
                  force.
                items:
                  description: RuleStatus is what one route or snooze does now.
                  properties:
                    matches:
                      description: Matches is the number of open violations that the
                        route takes, or that the snooze matches.
                      format: int32
                      type: integer
                    name:
                      description: Name is the route's name, or the snooze's reason.
                      type: string
                    protected:
                      description: Protected is how many of a snooze's matches are
                        told all the same, because the cluster's operators protect
                        them.
                      format: int32
                      type: integer
                    rule:
                      description: Rule is its place in the spec, such as routes[0]
                        or snoozes[2].
                      type: string
                    warning:
                      description: Warning says that the rule has ended, or is unlikely
                        to do what was meant.
                      type: string
                  required:
                  - matches
                  - rule
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              snoozed:
                description: Snoozed is the number of open violations that the snoozes
                  in force match.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: violation-exporter
  namespace: "violation-exporter"
  labels:
    app.kubernetes.io/instance: violation-exporter
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: violation-exporter
      app.kubernetes.io/instance: "violation-exporter"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: violation-exporter
  namespace: "violation-exporter"
  labels:
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/instance: "violation-exporter"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: violation-exporter-config
  namespace: "violation-exporter"
  labels:
    app.kubernetes.io/instance: violation-exporter
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/version: 0.1.0
data:
  config.yaml: |
    route:
      receiver: stdout
    receivers:
      - name: stdout
        stdout: {format: json}
---
# Whoever may edit a namespace may route and snooze its violations. Only the exporter writes the status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: violation-exporter-edit
  labels:
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/instance: "violation-exporter"
    app.kubernetes.io/version: "0.1.0"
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
  name: violation-exporter-view
  labels:
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/instance: "violation-exporter"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [violation-exporter.github.io]
    resources: [violationroutes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: violation-exporter
  labels:
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/instance: "violation-exporter"
    app.kubernetes.io/version: "0.1.0"
rules:
  # Create and patch are for an events receiver, and tell a namespace that its destination was not used.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create, patch]
  # Workloads, and who owns them.
  - apiGroups: [""]
    resources: [namespaces, pods, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
  # Other kinds, whose metadata is watched while one of their objects has a violation.
  - {apiGroups: [""], resources: ["configmaps"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["persistentvolumes"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["serviceaccounts"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["services"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling"], resources: ["horizontalpodautoscalers"], verbs: [list, watch]}
  - {apiGroups: ["networking.k8s.io"], resources: ["ingresses"], verbs: [list, watch]}
  - {apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: [list, watch]}
  - {apiGroups: ["policy"], resources: ["poddisruptionbudgets"], verbs: [list, watch]}
  - {apiGroups: ["rbac.authorization.k8s.io"], resources: ["clusterrolebindings"], verbs: [list, watch]}
  - {apiGroups: ["rbac.authorization.k8s.io"], resources: ["clusterroles"], verbs: [list, watch]}
  - {apiGroups: ["rbac.authorization.k8s.io"], resources: ["rolebindings"], verbs: [list, watch]}
  - {apiGroups: ["rbac.authorization.k8s.io"], resources: ["roles"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: [list, watch]}
  - {apiGroups: ["gateway.networking.k8s.io"], resources: ["gateways"], verbs: [list, watch]}
  - {apiGroups: ["gateway.networking.k8s.io"], resources: ["httproutes"], verbs: [list, watch]}
  - {apiGroups: ["argoproj.io"], resources: ["rollouts"], verbs: [list, watch]}
  - {apiGroups: ["serving.knative.dev"], resources: ["configurations"], verbs: [list, watch]}
  - {apiGroups: ["serving.knative.dev"], resources: ["revisions"], verbs: [list, watch]}
  - {apiGroups: ["serving.knative.dev"], resources: ["routes"], verbs: [list, watch]}
  - {apiGroups: ["serving.knative.dev"], resources: ["services"], verbs: [list, watch]}
  - {apiGroups: ["apps.openshift.io"], resources: ["deploymentconfigs"], verbs: [list, watch]}
  - {apiGroups: ["route.openshift.io"], resources: ["routes"], verbs: [list, watch]}
  # Which engines are installed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # Policies and their exceptions. Gatekeeper makes a resource for each template.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
  - apiGroups: [constraints.gatekeeper.sh]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [templates.gatekeeper.sh]
    resources: [constrainttemplates]
    verbs: [list, watch]
  - apiGroups: [config.gatekeeper.sh]
    resources: [configs]
    verbs: [list, watch]
  - apiGroups: [kyverno.io]
    resources: [clusterpolicies, policies, policyexceptions]
    verbs: [list, watch]
  - apiGroups: [policies.kyverno.io]
    resources:
      - imagevalidatingpolicies
      - namespacedimagevalidatingpolicies
      - namespacedvalidatingpolicies
      - policyexceptions
      - validatingpolicies
    verbs: [list, watch]
  # Reports.
  - apiGroups: [wgpolicyk8s.io]
    resources: [clusterpolicyreports, policyreports]
    verbs: [list, watch]
  - apiGroups: [openreports.io]
    resources: [clusterreports, reports]
    verbs: [list, watch]
  # GitOps releases, whose status says what was refused and when a sync succeeded.
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [list, watch]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [list, watch]
  # Teams' own routes and snoozes.
  - apiGroups: [violation-exporter.github.io]
    resources: [violationroutes]
    verbs: [get, list, watch]
  - apiGroups: [violation-exporter.github.io]
    resources: [violationroutes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: violation-exporter
  labels:
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/instance: "violation-exporter"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: violation-exporter}
subjects:
  - kind: ServiceAccount
    name: violation-exporter
    namespace: "violation-exporter"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: violation-exporter
  namespace: "violation-exporter"
  labels:
    app.kubernetes.io/instance: violation-exporter
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/version: 0.1.0
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [violation-exporter]
    verbs: [get, update]
  # The shards of the state.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: violation-exporter
  namespace: "violation-exporter"
  labels:
    app.kubernetes.io/instance: violation-exporter
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: violation-exporter}
subjects:
  - kind: ServiceAccount
    name: violation-exporter
    namespace: "violation-exporter"
---
apiVersion: v1
kind: Service
metadata:
  name: violation-exporter
  namespace: "violation-exporter"
  labels:
    app.kubernetes.io/instance: violation-exporter
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/version: 0.1.0
spec:
  # Headless, since each replica has metrics of its own.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/instance: "violation-exporter"
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: violation-exporter
  namespace: "violation-exporter"
  labels:
    app.kubernetes.io/instance: violation-exporter
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  # An old Pod goes only when a new one can take over.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: violation-exporter
      app.kubernetes.io/instance: "violation-exporter"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: violation-exporter
        app.kubernetes.io/name: violation-exporter
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: violation-exporter
      automountServiceAccountToken: true
      # The Service's own variables would begin with VIOLATION_EXPORTER_, as flags do.
      enableServiceLinks: false
      # Longer than --shutdown-timeout, so that the state is saved and the Lease released.
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: violation-exporter
              app.kubernetes.io/instance: "violation-exporter"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: violation-exporter
              app.kubernetes.io/instance: "violation-exporter"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: violation-exporter
          image: "violation-exporter:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --config=/config/config.yaml
            - --name=violation-exporter
            - --identity=$(POD_NAME)
            - --state-namespace=$(POD_NAMESPACE)
            - --metrics-address=:8080
            - --log-level=info
            - --log-format=json
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: GOMEMLIMIT
              value: "483183820"
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          # Whole folders: the kubelet does not update a file that is mounted by subPath.
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: "violation-exporter-config"}
