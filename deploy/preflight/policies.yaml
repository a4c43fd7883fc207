# Refuses each request of preflight's accounts that is not a dry run. Admission
# policies never see requests for admission policies or webhook configurations,
# so grant those accounts no right to write either.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: violation-exporter-preflight-accounts
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*/*"]
        operations: ["*"]
  matchConditions:
    - name: is-preflight
      expression: >-
        has(request.userInfo.username) &&
        request.userInfo.username.startsWith('system:serviceaccount:violation-exporter-preflight:')
  validations:
    - expression: has(request.dryRun) && request.dryRun
      reason: Forbidden
      message: this account may only make server-side dry runs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: violation-exporter-preflight-accounts
spec:
  policyName: violation-exporter-preflight-accounts
  validationActions: [Deny]
---
# Keeps the names that preflight gives its Pods from any real object, so that an
# Event about such a name cannot be about a real workload.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: violation-exporter-preflight-names
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", apps, batch]
        apiVersions: [v1]
        resources: [pods, persistentvolumeclaims, replicasets, jobs]
        operations: [CREATE]
  validations:
    - expression: "!object.metadata.name.endsWith('--preflight') || has(request.dryRun) && request.dryRun"
      reason: Forbidden
      message: names that end in --preflight are reserved for dry runs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: violation-exporter-preflight-names
spec:
  policyName: violation-exporter-preflight-names
  validationActions: [Deny]
