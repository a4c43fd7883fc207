apiVersion: v1
items:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-29T04:46:25Z"
    labels:
      kubernetes.io/metadata.name: default
    name: default
    resourceVersion: "29"
    uid: 4526075e-92a4-408b-b214-20b340d5995c
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-29T04:46:25Z"
    labels:
      kubernetes.io/metadata.name: kube-node-lease
    name: kube-node-lease
    resourceVersion: "35"
    uid: 80a0e662-378e-4ed6-a7b5-0f01a0f7aa8c
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-29T04:46:25Z"
    labels:
      kubernetes.io/metadata.name: kube-public
    name: kube-public
    resourceVersion: "17"
    uid: 0702a65e-6d62-4387-8f21-242563ea6041
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-29T04:46:25Z"
    labels:
      kubernetes.io/metadata.name: kube-system
    name: kube-system
    resourceVersion: "9"
    uid: f00248de-9a03-4068-99a7-e4a4b0b454a5
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-29T04:46:30Z"
    labels:
      kubernetes.io/metadata.name: team-1
    name: team-1
    resourceVersion: "202"
    uid: 3187c18b-13e8-483f-83bb-eebca80aecc4
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-29T04:46:33Z"
    generation: 1
    name: admitted
    namespace: team-1
    resourceVersion: "231"
    uid: f4836ab2-bfd8-429e-bd42-ccd1deea2d9a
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
    creationTimestamp: "2026-12-29T04:46:31Z"
    generation: 1
    name: audited
    namespace: team-1
    resourceVersion: "211"
    uid: 16031509-c453-47c0-a6d1-3db31c5a70ce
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
    creationTimestamp: "2026-12-29T04:46:31Z"
    generation: 1
    name: reported
    namespace: team-1
    resourceVersion: "212"
    uid: c05b3a01-094c-4bdb-b702-ff5e890dd07d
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
    creationTimestamp: "2026-12-29T04:46:33Z"
    generation: 1
    name: stuck
    namespace: team-1
    resourceVersion: "224"
    uid: ca33d81e-6c5c-4abb-bd9f-9f809209780b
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
    creationTimestamp: "2026-12-29T04:46:33Z"
    generation: 1
    name: stuck-7f88844d4
    namespace: team-1
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: stuck
      uid: ca33d81e-6c5c-4abb-bd9f-9f809209780b
    resourceVersion: "225"
    uid: 790435fe-c047-4b69-b8fc-f412ddd8bfc9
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
  firstTimestamp: "2026-12-29T04:46:31Z"
  involvedObject:
    kind: Deployment
    name: admitted
    namespace: team-1
  kind: Event
  lastTimestamp: "2026-12-29T04:46:31Z"
  message: 'Admission webhook "validation.gatekeeper.sh" denied request, Resource
    Namespace: team-1, Constraint: trusted-registry, Message: pull from registry.example.com'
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
      resource_namespace: team-1
    creationTimestamp: "2026-12-29T04:46:33Z"
    generateName: admitted.
    name: admitted.4nqbt
    namespace: team-1
    resourceVersion: "223"
    uid: a89138a1-57e4-4b67-9b72-f8fb4ce47628
  reason: FailedAdmission
  reportingComponent: ""
  reportingInstance: ""
  source:
    component: gatekeeper-webhook
  type: Warning
- apiVersion: v1
  count: 1
  eventTime: null
  firstTimestamp: "2026-12-29T04:46:31Z"
  involvedObject:
    kind: Deployment
    name: refused
    namespace: team-1
  kind: Event
  lastTimestamp: "2026-12-29T04:46:31Z"
  message: 'Admission webhook "validation.gatekeeper.sh" denied request, Resource
    Namespace: team-1, Constraint: trusted-registry, Message: pull from registry.example.com'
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
      resource_namespace: team-1
    creationTimestamp: "2026-12-29T04:46:33Z"
    generateName: refused.
    name: refused.rghwm
    namespace: team-1
    resourceVersion: "222"
    uid: bc6c31d1-b68e-440c-9e90-ffcccf218b5c
  reason: FailedAdmission
  reportingComponent: ""
  reportingInstance: ""
  source:
    component: gatekeeper-webhook
  type: Warning
- apiVersion: v1
  count: 1
  eventTime: null
  firstTimestamp: "2026-12-29T04:46:33Z"
  involvedObject:
    kind: Pod
    name: stuck-7f88844d4-bcdfg
    namespace: team-1
  kind: Event
  lastTimestamp: "2026-12-29T04:46:33Z"
  message: 'Admission webhook "validation.gatekeeper.sh" denied request, Resource
    Namespace: team-1, Constraint: trusted-registry, Message: pull from registry.example.com'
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
      resource_namespace: team-1
    creationTimestamp: "2026-12-29T04:46:33Z"
    generateName: stuck-7f88844d4-bcdfg.
    name: stuck-7f88844d4-bcdfg.tl7sd
    namespace: team-1
    resourceVersion: "227"
    uid: e7154466-d663-4d2b-9052-2308c426e1e3
  reason: FailedAdmission
  reportingComponent: ""
  reportingInstance: ""
  source:
    component: gatekeeper-webhook
  type: Warning
- apiVersion: v1
  count: 1
  eventTime: null
  firstTimestamp: "2026-12-29T04:46:33Z"
  involvedObject:
    apiVersion: apps/v1
    kind: ReplicaSet
    name: stuck-7f88844d4
    namespace: team-1
    uid: 790435fe-c047-4b69-b8fc-f412ddd8bfc9
  kind: Event
  lastTimestamp: "2026-12-29T04:46:33Z"
  message: 'Error creating: admission webhook "validation.gatekeeper.sh" denied the
    request: [trusted-registry] pull from registry.example.com'
  metadata:
    creationTimestamp: "2026-12-29T04:46:33Z"
    name: stuck-7f88844d4.1
    namespace: team-1
    resourceVersion: "226"
    uid: fb1939c9-8518-4e6b-9a93-6c5eb59bc593
  reason: FailedCreate
  reportingComponent: ""
  reportingInstance: ""
  source:
    component: replicaset-controller
  type: Warning
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:46:34Z"
    generation: 2
    name: both-owed
    namespace: team-1
    resourceVersion: "239"
    uid: 31dd1050-6fc7-4065-b5dd-c12c6318c5ab
  results:
  - message: set the label owner
    policy: owner-label
    result: pass
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519594
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: both-owed
    namespace: team-1
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:46:32Z"
    generation: 2
    name: ended
    namespace: team-1
    resourceVersion: "230"
    uid: 66cc4962-eef3-4ed2-b7e3-776ac47886fe
  results:
  - message: set the label owner
    policy: owner-label
    result: pass
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519593
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: ended
    namespace: team-1
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:46:33Z"
    generation: 2
    name: ending-owed
    namespace: team-1
    resourceVersion: "238"
    uid: d214a0b7-3e43-4c41-bb42-31fc6a2466b2
  results:
  - message: set the label owner
    policy: owner-label
    result: pass
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519594
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: ending-owed
    namespace: team-1
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:46:32Z"
    generation: 1
    name: finding
    namespace: team-1
    resourceVersion: "217"
    uid: 298365bc-b774-4a34-9172-d4134664ba30
  results:
  - message: set the label owner
    policy: owner-label
    result: fail
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519592
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: finding
    namespace: team-1
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:46:34Z"
    generation: 1
    name: owed
    namespace: team-1
    resourceVersion: "236"
    uid: 76074a00-d07f-4a7f-9f4d-4cbe7741fad9
  results:
  - message: set the label owner
    policy: owner-label
    result: fail
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519594
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: owed
    namespace: team-1
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:46:32Z"
    generation: 1
    name: reported
    namespace: team-1
    resourceVersion: "218"
    uid: 45ee2fae-3c72-4db4-911b-c7e3b8671b52
  results:
  - message: set the label owner
    policy: owner-label
    result: fail
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519592
  scope:
    apiVersion: apps/v1
    kind: Deployment
    name: reported
    namespace: team-1
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:46:33Z"
    generation: 2
    name: sentinel-1
    namespace: team-1
    resourceVersion: "229"
    uid: 5e9caf0e-1f75-4cbf-abd5-3370cacd25e5
  results:
  - message: set the label owner
    policy: owner-label
    result: pass
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519593
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: sentinel-1
    namespace: team-1
- apiVersion: wgpolicyk8s.io/v1alpha2
  kind: PolicyReport
  metadata:
    creationTimestamp: "2026-12-29T04:46:33Z"
    generation: 2
    name: sentinel-2
    namespace: team-1
    resourceVersion: "235"
    uid: 2c1cda2d-a266-4e82-bc7a-89d9c261d407
  results:
  - message: set the label owner
    policy: owner-label
    result: pass
    rule: has-owner
    source: kyverno
    timestamp:
      seconds: 1798519593
  scope:
    apiVersion: v1
    kind: ConfigMap
    name: sentinel-2
    namespace: team-1
- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata:
    creationTimestamp: "2026-12-29T04:46:31Z"
    generation: 1
    name: owner-label
    resourceVersion: "214"
    uid: d89644a0-9cc6-4637-b878-034114195434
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
    creationTimestamp: "2026-12-29T04:46:31Z"
    generation: 1
    name: trusted-registry
    resourceVersion: "216"
    uid: 9040b717-66a2-47eb-af4e-2e43856bee72
  spec:
    enforcementAction: deny
  status:
    auditTimestamp: "2026-12-29T04:46:31Z"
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
      namespace: team-1
      version: v1
    - enforcementAction: deny
      group: ""
      kind: Service
      message: pull from registry.example.com
      name: service
      namespace: team-1
      version: v1
    - enforcementAction: deny
      group: serving.knative.dev
      kind: Service
      message: pull from registry.example.com
      name: knative
      namespace: team-1
      version: v1
kind: List
metadata:
  resourceVersion: ""
