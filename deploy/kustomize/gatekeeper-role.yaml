# Generated from deploy/chart by `make generate`. Do not edit.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: violation-exporter-audit-log
  namespace: "gatekeeper-system"
  labels:
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/instance: "violation-exporter"
    app.kubernetes.io/version: "0.1.0"
rules:
  # The audit Pod logs every finding. Its name changes, so RBAC cannot name it.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: violation-exporter-audit-log
  namespace: "gatekeeper-system"
  labels:
    app.kubernetes.io/name: violation-exporter
    app.kubernetes.io/instance: "violation-exporter"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: violation-exporter-audit-log}
subjects:
  - kind: ServiceAccount
    name: violation-exporter
    namespace: "violation-exporter"
