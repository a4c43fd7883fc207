# For `promtool test rules`. Each case has a time at which its alert must not fire, and one at which it must.
rule_files: [../../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy pair, through a failover and a short outage of a receiver
    interval: 1m
    input_series:
      - {series: 'violation_exporter_build_info{pod="a"}', values: 1x60}
      - {series: 'violation_exporter_leader{pod="a"}', values: 1x20 0x40}
      - {series: 'violation_exporter_leader{pod="b"}', values: 0x21 1x39}
      - {series: 'violation_exporter_state_up{pod="b"}', values: 0x21 1x39}
      - {series: 'violation_exporter_receiver_up{receiver="slack"}', values: 1x10 0x10 1x40}
      - {series: 'violation_exporter_failed_total{receiver="slack",class="retry"}', values: _x10 1+5x10 51x40}
      - {series: 'violation_exporter_limit_hits_total{limit="message_bytes"}', values: 0+1x60}
      - {series: violation_exporter_state_damaged_shards_total, values: 0x60}
      - {series: 'violation_exporter_watch_last_contact_timestamp_seconds{resource="events"}', values: 0+60x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: the Pods are gone
    interval: 1m
    input_series:
      - {series: violation_exporter_build_info, values: 1x5 stale}
    alert_rule_test:
      - {eval_time: 15m, alertname: ViolationExporterAbsent}
      - eval_time: 17m
        alertname: ViolationExporterAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus sees no replica of the exporter.
              description: Nobody may be hearing of policy violations. Check the Pods, then the scrape.

  - name: one cluster of two has no leader
    interval: 1m
    input_series:
      - {series: 'violation_exporter_leader{cluster="eu",namespace="ve",pod="a"}', values: 1x4 0x20}
      - {series: 'violation_exporter_leader{cluster="eu",namespace="ve",pod="b"}', values: 0x25}
      - {series: 'violation_exporter_leader{cluster="us",namespace="ve",pod="a"}', values: 1x25}
    alert_rule_test:
      - {eval_time: 9m, alertname: ViolationExporterNoLeader}
      - eval_time: 11m
        alertname: ViolationExporterNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, cluster: eu, namespace: ve}
            exp_annotations:
              summary: No replica leads, so nothing is delivered.
              description: Check that the replicas in ve can read and update their Lease.

  - name: a receiver stays down
    interval: 1m
    input_series:
      - {series: 'violation_exporter_receiver_up{receiver="kafka"}', values: 0x70}
      - {series: 'violation_exporter_receiver_up{receiver="slack"}', values: 1x70}
      - {series: 'violation_exporter_backlog_age_seconds{receiver="kafka"}', values: 0+60x70}
      - {series: 'violation_exporter_backlog_age_seconds{receiver="slack"}', values: 300x70}
    alert_rule_test:
      - {eval_time: 14m, alertname: ViolationExporterReceiverFailing}
      - eval_time: 16m
        alertname: ViolationExporterReceiverFailing
        exp_alerts:
          - exp_labels: {severity: warning, receiver: kafka}
            exp_annotations:
              summary: A receiver has been failing or rejecting for 15 minutes.
              description: Notifications for kafka are kept and retried. The leader's log and page give the error.
      - {eval_time: 64m, alertname: ViolationExporterBacklogOld}
      - eval_time: 70m
        alertname: ViolationExporterBacklogOld
        exp_alerts:
          - exp_labels: {severity: critical, receiver: kafka}
            exp_annotations:
              summary: A receiver is more than an hour behind.
              description: The oldest notification for kafka has waited 1h 10m 0s.

  - name: a first message is rejected, and much later a second
    interval: 1m
    input_series:
      - {series: 'violation_exporter_failed_total{receiver="hook",class="bad_message"}', values: _x10 1x50 2x10}
    alert_rule_test:
      - eval_time: 11m
        alertname: ViolationExporterMessagesRejected
        exp_alerts: &rejected
          - exp_labels: {severity: warning, receiver: hook}
            exp_annotations:
              summary: A receiver refused a notification for its content.
              description: The leader's log says what hook refused, and why.
      - {eval_time: 50m, alertname: ViolationExporterMessagesRejected}
      - {eval_time: 65m, alertname: ViolationExporterMessagesRejected, exp_alerts: *rejected}

  - name: one Alertmanager is down, and an ending is given up
    interval: 1m
    input_series:
      - {series: 'violation_exporter_receiver_replica_up{receiver="pager",replica="http://am-0"}', values: 1x60}
      - {series: 'violation_exporter_receiver_replica_up{receiver="pager",replica="http://am-1"}', values: 0x60}
      - {series: 'violation_exporter_given_up_total{receiver="hook",cause="rejected"}', values: _x10 1x50}
    alert_rule_test:
      - {eval_time: 14m, alertname: ViolationExporterReplicaFailing}
      - eval_time: 16m
        alertname: ViolationExporterReplicaFailing
        exp_alerts:
          - exp_labels: {severity: warning, receiver: pager, replica: 'http://am-1'}
            exp_annotations:
              summary: One Alertmanager of a receiver has been failing for 15 minutes.
              description: The alerts of pager do not reach http://am-1. The leader's page gives the error.
      - eval_time: 11m
        alertname: ViolationExporterNotificationsLost
        exp_alerts:
          - exp_labels: {severity: warning, receiver: hook, cause: rejected}
            exp_annotations:
              summary: A notification was given up.
              description: It will never reach hook. The cause is rejected.
      - {eval_time: 50m, alertname: ViolationExporterNotificationsLost}

  - name: one watch is forbidden and another hangs
    interval: 1m
    input_series:
      - {series: 'violation_exporter_watch_up{resource="pods"}', values: 0x30}
      - {series: 'violation_exporter_watch_up{resource="events"}', values: 1x30}
      - {series: 'violation_exporter_watch_last_contact_timestamp_seconds{resource="events"}', values: 0+60x5 300x25}
    alert_rule_test:
      - {eval_time: 14m, alertname: ViolationExporterWatchFailing}
      - eval_time: 16m
        alertname: ViolationExporterWatchFailing
        exp_alerts:
          - exp_labels: {severity: warning, resource: pods}
            exp_annotations:
              summary: A resource cannot be watched.
              description: What the exporter knows of pods is missing or old. Check its RBAC and the API server.
      - {eval_time: 19m, alertname: ViolationExporterWatchStalled}
      - eval_time: 25m
        alertname: ViolationExporterWatchStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The API server has stopped answering about Events.
              description: The last answer was 20m 0s ago. Events that expire meanwhile are never seen.

  - name: a bad config is pushed, and mended
    interval: 1m
    input_series:
      - {series: violation_exporter_config_last_reload_successful, values: 1x4 0x10 1x5}
    alert_rule_test:
      - eval_time: 11m
        alertname: ViolationExporterConfigRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The config file was refused.
              description: The last good config still runs, but a new Pod will not start. The log gives the line and the cause.
      - {eval_time: 17m, alertname: ViolationExporterConfigRefused}

  - name: a new leader finds a damaged shard, and later cannot save
    interval: 1m
    input_series:
      - {series: violation_exporter_leader, values: 1x60}
      - {series: violation_exporter_state_up, values: 1x9 0x50}
      - {series: violation_exporter_state_damaged_shards_total, values: 1x60}
    alert_rule_test:
      - {eval_time: 19m, alertname: ViolationExporterStateFailing}
      - eval_time: 21m
        alertname: ViolationExporterStateFailing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The leader cannot load or save its state.
              description: A failed load holds delivery back. After a failed save, a restart repeats notifications.
      - eval_time: 1m
        alertname: ViolationExporterStateDamaged
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A shard of the state was damaged or deleted.
              description: Its open violations may be announced again. Find out what else writes to the state.
      - {eval_time: 40m, alertname: ViolationExporterStateDamaged}

  - name: input is turned away for a while
    interval: 1m
    input_series:
      - {series: 'violation_exporter_limit_hits_total{limit="violations_per_namespace"}', values: _x5 100+100x5 600x50}
      - {series: 'violation_exporter_unreadable_total{kind="Event"}', values: _x5 1x55}
      - {series: 'violation_exporter_untrusted_total{engine="gatekeeper"}', values: _x5 3x55}
    alert_rule_test:
      - eval_time: 6m
        alertname: ViolationExporterLimitHit
        exp_alerts:
          - exp_labels: {severity: warning, limit: violations_per_namespace}
            exp_annotations:
              summary: A limit is turning something away.
              description: The limit violations_per_namespace was hit. Find the source of the flood, or raise the limit.
      - eval_time: 6m
        alertname: ViolationExporterUnreadableInput
        exp_alerts:
          - exp_labels: {severity: info, kind: Event}
            exp_annotations:
              summary: Something that looks like a violation could not be read.
              description: An engine may have changed the form of its Event objects. The log has an example.
      - eval_time: 6m
        alertname: ViolationExporterUntrustedEvents
        exp_alerts:
          - exp_labels: {severity: info, engine: gatekeeper}
            exp_annotations:
              summary: Events from an untrusted namespace were dropped.
              description: Either gatekeeper runs in a namespace that the config does not list, or someone forged Events.
      - {eval_time: 50m, alertname: ViolationExporterLimitHit}
      - {eval_time: 50m, alertname: ViolationExporterUnreadableInput}
      - {eval_time: 50m, alertname: ViolationExporterUntrustedEvents}
