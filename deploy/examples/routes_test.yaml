config: config.yaml
tests:
  - name: a stuck rollout in production pages, and tells its team
    violation:
      namespace: payments
      namespace.labels.team: payments
      namespace.labels.env: prod
      stuck: true
    receivers:
      - archive
      - {name: pager, labels: {team: payments}}
      - {name: payments, target: '#payments'}

  - name: a stuck rollout elsewhere does not page
    violation: {namespace: search, namespace.labels.team: search, namespace.labels.env: dev, stuck: true}
    receivers: [archive, search]

  - name: a policy on trial does not reach the team
    violation: {namespace: payments, namespace.labels.team: payments, action: dryrun}
    receivers: [archive, platform]

  - name: system namespaces are only recorded
    violation: {namespace: kube-system}
    receivers: [archive]

  - name: a namespace with no team falls to the platform team
    violation: {namespace: sandbox}
    receivers:
      - archive
      - {name: platform, labels: {team: unowned}}
