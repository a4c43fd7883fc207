# Applied with the templates of gatekeeper.yaml, and without its Constraints.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: ingresstls}
spec:
  crd: {spec: {names: {kind: IngressTLS}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    rego: |
      package ingresstls
      violation[{"msg": msg}] {
        not input.review.object.spec.tls
        msg := sprintf("host <%v> is served without TLS", [input.review.object.spec.rules[_].host])
      }
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: readinessprobe}
spec:
  crd: {spec: {names: {kind: ReadinessProbe}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    code:
    - engine: K8sNativeValidation
      source:
        validations:
        - expression: has(variables.anyObject.spec.containers[0].readinessProbe)
          message: the first container has no readiness probe
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: MemoryLimit
metadata: {name: memory-limit}
spec:
  enforcementAction: warn
  match: {kinds: [{apiGroups: [""], kinds: [Pod]}], namespaces: [billing, catalog, edge, maps, shop, video]}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: TrustedRegistry
metadata: {name: trusted-registry}
spec:
  enforcementAction: deny
  match: {kinds: [{apiGroups: [""], kinds: [Pod]}], namespaces: [billing, catalog, edge, maps, shop, video]}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: ReadinessProbe
metadata: {name: readiness-probe}
spec:
  enforcementAction: dryrun
  match: {kinds: [{apiGroups: [""], kinds: [Pod]}], namespaces: [billing, catalog, edge, maps, shop, video]}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: OwnerLabel
metadata: {name: service-owner}
spec:
  enforcementAction: dryrun
  match: {kinds: [{apiGroups: [""], kinds: [Service]}], namespaces: [billing, catalog, edge, maps, shop, video]}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: IngressTLS
metadata: {name: ingress-tls}
spec:
  enforcementAction: deny
  match: {kinds: [{apiGroups: [networking.k8s.io], kinds: [Ingress]}]}
