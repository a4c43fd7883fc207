apiVersion: v1
items:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-29T04:48:48Z"
    labels:
      kubernetes.io/metadata.name: default
    name: default
    resourceVersion: "27"
    uid: 95734fc8-1a62-43be-9d6c-e1009ef8281e
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-29T04:48:48Z"
    labels:
      kubernetes.io/metadata.name: kube-node-lease
    name: kube-node-lease
    resourceVersion: "34"
    uid: 43f686d0-533d-4130-86ed-5bfa7832a6a3
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-29T04:48:48Z"
    labels:
      kubernetes.io/metadata.name: kube-public
    name: kube-public
    resourceVersion: "13"
    uid: 70731b1d-5e3d-48e1-bd62-2a9410a028cf
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-29T04:48:48Z"
    labels:
      kubernetes.io/metadata.name: kube-system
    name: kube-system
    resourceVersion: "5"
    uid: fd1d132c-b593-4836-b7b9-020328701b88
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-29T04:48:54Z"
    labels:
      kubernetes.io/metadata.name: team-2
    name: team-2
    resourceVersion: "202"
    uid: 73a778d3-9c81-405f-996d-f7b0534f54de
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-29T04:48:56Z"
    generation: 1
    name: admitted
    namespace: team-2
    resourceVersion: "236"
    uid: 1356b90c-de4f-4268-8271-e12d65389b41
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/web
          imagePullPolicy: Always
          name: web
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-29T04:48:55Z"
    generation: 1
    name: audited
    namespace: team-2
    resourceVersion: "211"
    uid: 78f17c8b-a76c-4a6b-9cdb-e62b61b89138
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/web
          imagePullPolicy: Always
          name: web
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-29T04:48:55Z"
    generation: 1
    name: reported
    namespace: team-2
    resourceVersion: "212"
    uid: 65b1e8ce-1130-4e72-92d5-f10841923398
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/web
          imagePullPolicy: Always
          name: web
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-29T04:48:56Z"
    generation: 1
    name: stuck
    namespace: team-2
    resourceVersion: "228"
    uid: 2a66e590-57c7-4319-8722-821f47f216a7
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/web
          imagePullPolicy: Always
          name: web
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: "2026-12-29T04:48:56Z"
    generation: 1
    name: stuck-7f88844d4
    namespace: team-2
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: stuck
      uid: 2a66e590-57c7-4319-8722-821f47f216a7
    resourceVersion: "229"
    uid: 4b470c3d-fc00-420a-85ad-ba84fe0f9c20
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: web
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: registry.example.com/web
          imagePullPolicy: Always
          name: web
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    replicas: 0
- apiVersion: v1
  count: 1
  eventTime: null
  firstTimestamp: "2026-12-29T04:48:54Z"
  involvedObject:
    kind: Deployment
    name: admitted
    namespace: team-2
  kind: Event
  lastTimestamp: "2026-12-29T04:48:54Z"
  message: 'Admission webhook "validation.gatekeeper.sh" denied request, Resource
    Namespace: team-2, Constraint: trusted-registry, Message: pull from registry.example.com'
  metadata:
    annotations:
      constraint_action: deny
      constraint_kind: TrustedRegistry
      constraint_name: trusted-registry
      event_type: violation
      process: admission
      request_username: developer
      resource_api_version: v1
      resource_group: apps
      resource_kind: Deployment
      resource_name: admitted
      resource_namespace: team-2
    creationTimestamp: "2026-12-29T04:48:56Z"
    generateName: admitted.
    name: admitted.62bdk
    namespace: team-2
    resourceVersion: "227"
    uid: 554bb2b7-ff75-422f-85d3-f21521a287bb
  reason: FailedAdmission
  reportingComponent: ""
  reportingInstance: ""
  source:
    component: gatekeeper-webhook
  type: Warning
- apiVersion: v1
  count: 1
  eventTime: null
  firstTimestamp: "2026-12-29T04:48:54Z"
  involvedObject:
    kind: Deployment
    name: refused
    namespace: team-2
  kind: Event
  lastTimestamp: "2026-12-29T04:48:54Z"
  message: 'Admission webhook "validation.gatekeeper.sh" denied request, Resource
    Namespace: team-2, Constraint: trusted-registry, Message: pull from registry.example.com'
  metadata:
    annotations:
      constraint_action: deny
      constraint_kind: TrustedRegistry
      constraint_name: trusted-registry
      event_type: violation
      process: admission
      request_username: developer
      resource_api_version: v1
      resource_group: apps
      resource_kind: Deployment
      resource_name: refused
      resource_namespace: team-2
    creationTimestamp: "2026-12-29T04:48:56Z"
    generateName: refused.
    name: refused.tlxrd
    namespace: team-2
    resourceVersion: "226"
    uid: e079a80c-88cd-48b6-a495-912d5a74c4c2
  reason: FailedAdmission
  reportingComponent: ""
  reportingInstance: ""
  source:
    component: gatekeeper-webhook
  type: Warning
- apiVersion: v1
  count: 1
  eventTime: null
  firstTimestamp: "2026-12-29T04:48:56Z"
  involvedObject:
    kind: Pod
    name: stuck-7f88844d4-bcdfg
    namespace: team-2
  kind: Event
  lastTimestamp: "2026-12-29T04:48:56Z"
  message: 'Admission webhook "validation.gatekeeper.sh" denied request, Resource
    Namespace: team-2, Constraint: trusted-registry, Message: pull from registry.example.com'
  metadata:
    annotations:
      constraint_action: deny
      constraint_kind: TrustedRegistry
      constraint_name: trusted-registry
      event_type: violation
      process: admission
      request_username: system:serviceaccount:kube-system:replicaset-controller
      resource_api_version: v1
      resource_group: ""
      resource_kind: Pod
      resource_name: stuck-7f88844d4-bcdfg
      resource_namespace: team-2
    creationTimestamp: "2026-12-29T04:48:56Z"
    generateName: stuck-7f88844d4-bcdfg.
    name: stuck-7f88844d4-bcdfg.ck8sp
    namespace: team-2
    resourceVersion: "231"
    uid: 7867e8a2-bb92-4e78-ac48-059be094b044
  reason: FailedAdmission
  reportingComponent: ""
  reportingInstance: ""
  source:
    component: gatekeeper-webhook
  type: Warning
- apiVersion: v1
  count: 1
  eventTime: null
  firstTimestamp: "2026-12-29T04:48:56Z"
  involvedObject:
    apiVersion: apps/v1
    kind: ReplicaSet
    name: stuck-7f88844d4
    namespace: team-2
    uid: 4b470c3d-fc00-420a-85ad-ba84fe0f9c20
  kind: Event
  lastTimestamp: "2026-12-29T04:48:56Z"
  message: 'Error creating: admission webhook "validation.gatekeeper.sh" denied the
    request: [trusted-registry] pull from registry.example.com'
  metadata:
    creationTimestamp: "2026-12-29T04:48:56Z"
    name: stuck-7f88844d4.1
    namespace: team-2
    resourceVersion: "230"
    uid: 86e23caf-a8d5-4fb2-a050-3d94b47e39e1
  reason: FailedCreate
  reportingComponent: ""
  reportingInstance: ""
  source:
    component: replicaset-controller
  type: Warning
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:48:57Z"
    generation: 2
    name: both-owed
    namespace: team-2
    resourceVersion: "246"
    uid: 5b9a120c-61ff-41d0-a2f7-f28e3a27678a
  results:
  - message: set the label owner
    policy: owner-label
    result: pass
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519737
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: both-owed
    namespace: team-2
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:48:56Z"
    generation: 2
    name: ended
    namespace: team-2
    resourceVersion: "235"
    uid: 85b7a2d4-05f3-4e6c-888e-8f031451f415
  results:
  - message: set the label owner
    policy: owner-label
    result: pass
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519736
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: ended
    namespace: team-2
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:48:56Z"
    generation: 2
    name: ending-owed
    namespace: team-2
    resourceVersion: "244"
    uid: 12806e0d-a217-475a-8702-b99c5ef93738
  results:
  - message: set the label owner
    policy: owner-label
    result: pass
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519737
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: ending-owed
    namespace: team-2
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:48:56Z"
    generation: 1
    name: finding
    namespace: team-2
    resourceVersion: "220"
    uid: 77a9c453-6f93-4242-b395-de4a03cd361f
  results:
  - message: set the label owner
    policy: owner-label
    result: fail
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519736
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: finding
    namespace: team-2
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:48:57Z"
    generation: 1
    name: owed
    namespace: team-2
    resourceVersion: "242"
    uid: e2830739-502a-41d8-a962-ebcf9434609e
  results:
  - message: set the label owner
    policy: owner-label
    result: fail
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519737
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: owed
    namespace: team-2
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:48:56Z"
    generation: 1
    name: reported
    namespace: team-2
    resourceVersion: "221"
    uid: cf20020f-edfa-47c1-a22e-976e1ec209dc
  results:
  - message: set the label owner
    policy: owner-label
    result: fail
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519736
  scope:
    apiVersion: apps/v1
    kind: Deployment
    name: reported
    namespace: team-2
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:48:56Z"
    generation: 2
    name: sentinel-1
    namespace: team-2
    resourceVersion: "233"
    uid: fa3da731-23f8-476b-8a73-6f6b082d69fd
  results:
  - message: set the label owner
    policy: owner-label
    result: pass
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519736
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: sentinel-1
    namespace: team-2
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:48:57Z"
    generation: 2
    name: sentinel-2
    namespace: team-2
    resourceVersion: "241"
    uid: c1458f39-07b4-468b-8fff-994cc04450e1
  results:
  - message: set the label owner
    policy: owner-label
    result: pass
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519737
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: sentinel-2
    namespace: team-2
- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata:
    creationTimestamp: "2026-12-29T04:48:55Z"
    generation: 1
    name: owner-label
    resourceVersion: "214"
    uid: c80899b5-bd68-4c8c-80ad-eca5a912c715
  spec:
    rules:
    - match:
        any:
        - resources:
            kinds:
            - ConfigMap
            - Deployment
      name: has-owner
      validate:
        pattern:
          metadata:
            labels:
              owner: ?*
    validationFailureAction: Enforce
- apiVersion: constraints.gatekeeper.sh/v1beta1
  kind: TrustedRegistry
  metadata:
    creationTimestamp: "2026-12-29T04:48:55Z"
    generation: 1
    name: trusted-registry
    resourceVersion: "216"
    uid: 3bf4cefb-5305-46c9-b72e-1d2b955bc441
  spec:
    enforcementAction: deny
  status:
    auditTimestamp: "2026-12-29T04:48:55Z"
    byPod:
    - enforced: true
      id: gatekeeper-audit-0
      observedGeneration: 1
      operations:
      - audit
      - status
    totalViolations: 3
    violations:
    - enforcementAction: deny
      group: apps
      kind: Deployment
      message: pull from registry.example.com
      name: audited
      namespace: team-2
      version: v1
    - enforcementAction: deny
      group: ""
      kind: Service
      message: pull from registry.example.com
      name: service
      namespace: team-2
      version: v1
    - enforcementAction: deny
      group: serving.knative.dev
      kind: Service
      message: pull from registry.example.com
      name: knative
      namespace: team-2
      version: v1
kind: List
metadata:
  resourceVersion: ""
