# yaml-language-server: $schema=../../config/config.schema.json
cluster: prod-eu

route:
  receiver: platform
  labels:
    team: {key: team, allow: '[a-z0-9-]+', fallback: unowned}
  routes:
    - name: keep a record of everything
      receiver: archive
      continue: true

    - name: system namespaces
      matchers: ['namespace=~"kube-.*"']
      drop: true

    - name: policies on trial
      matchers: ['action="dryrun"']
      receiver: platform

    - name: page on stuck rollouts in production
      matchers: ['stuck="true"', 'namespace.labels.env="prod"']
      receiver: pager
      continue: true

    - matchers: ['namespace.labels.team="payments"']
      receiver: payments
      repeat_interval: 7d

    - matchers: ['namespace.labels.team="search"']
      receiver: search

    # The archive route matches everything, so the root itself takes nothing.
    - name: everything else
      receiver: platform

receivers:
  - name: pager
    alertmanager:
      urls:
        - http://alertmanager-0.alertmanager.monitoring:9093
        - http://alertmanager-1.alertmanager.monitoring:9093
  - name: payments
    slack: {token_file: /secrets/slack/token, channel: '#payments'}
  - name: search
    slack: {token_file: /secrets/slack/token, channel: '#search'}
  - name: platform
    slack: {token_file: /secrets/slack/token, channel: '#platform'}
  - name: archive
    kafka: {brokers: ['kafka.kafka:9092'], topic: policy-violations}
