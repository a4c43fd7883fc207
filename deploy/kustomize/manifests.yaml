# Generated from deploy/chart by `make generate`. Do not edit.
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: violation-exporter
  labels:
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/instance: "violation-exporter"
    app.kubernetes.io/version: "0.1.0"
rules:
  # Create tells a namespace that the destination it chose was not used.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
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
  # Which engines are installed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # Policies. Gatekeeper makes a resource for each template.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
  - apiGroups: [constraints.gatekeeper.sh]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [kyverno.io]
    resources: [clusterpolicies, policies]
    verbs: [list, watch]
  - apiGroups: [policies.kyverno.io]
    resources:
      - imagevalidatingpolicies
      - namespacedimagevalidatingpolicies
      - namespacedvalidatingpolicies
      - validatingpolicies
    verbs: [list, watch]
  # Reports.
  - apiGroups: [wgpolicyk8s.io]
    resources: [clusterpolicyreports, policyreports]
    verbs: [list, watch]
  - apiGroups: [openreports.io]
    resources: [clusterreports, reports]
    verbs: [list, watch]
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
