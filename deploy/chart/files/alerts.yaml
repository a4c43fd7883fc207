# Alerts on the exporter itself. docs/operations.md says what to do about each.
#
# A labelled counter has no series until its first count, which increase() misses.
# The "unless … offset" halves catch that one.
groups:
  - name: violation-exporter
    rules:
      - alert: ViolationExporterAbsent
        expr: absent(violation_exporter_build_info)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus sees no replica of the exporter.
          description: Nobody may be hearing of policy violations. Check the Pods, then the scrape.

      - alert: ViolationExporterNoLeader
        expr: max by (cluster, namespace, job) (violation_exporter_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica leads, so nothing is delivered.
          description: Check that the replicas in {{ $labels.namespace }} can read and update their Lease.

      - alert: ViolationExporterReceiverFailing
        expr: min by (cluster, namespace, job, receiver) (violation_exporter_receiver_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A receiver has been failing or rejecting for 15 minutes.
          description: Notifications for {{ $labels.receiver }} are kept and retried. The leader's log and page give the error.

      - alert: ViolationExporterReplicaFailing
        expr: min by (cluster, namespace, job, receiver, replica) (violation_exporter_receiver_replica_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One Alertmanager of a receiver has been failing for 15 minutes.
          description: The alerts of {{ $labels.receiver }} do not reach {{ $labels.replica }}. The leader's page gives the error.

      - alert: ViolationExporterBacklogOld
        expr: max by (cluster, namespace, job, receiver) (violation_exporter_backlog_age_seconds) > 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A receiver is more than an hour behind.
          description: The oldest notification for {{ $labels.receiver }} has waited {{ $value | humanizeDuration }}.

      - alert: ViolationExporterMessagesRejected
        expr: |
          sum by (cluster, namespace, job, receiver) (
            (violation_exporter_failed_total{class="bad_message"} unless violation_exporter_failed_total offset 30m)
            or increase(violation_exporter_failed_total{class="bad_message"}[30m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A receiver refused a notification for its content.
          description: The leader's log says what {{ $labels.receiver }} refused, and why.

      - alert: ViolationExporterNotificationsLost
        expr: |
          sum by (cluster, namespace, job, receiver, cause) (
            (violation_exporter_given_up_total unless violation_exporter_given_up_total offset 30m)
            or increase(violation_exporter_given_up_total[30m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A notification was given up.
          description: It will never reach {{ $labels.receiver }}. The cause is {{ $labels.cause }}.

      - alert: ViolationExporterWatchFailing
        expr: min by (cluster, namespace, job, resource) (violation_exporter_watch_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A resource cannot be watched.
          description: What the exporter knows of {{ $labels.resource }} is missing or old. Check its RBAC and the API server.

      - alert: ViolationExporterWatchStalled
        expr: time() - min by (cluster, namespace, job) (violation_exporter_watch_last_contact_timestamp_seconds{resource="events"} > 0) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The API server has stopped answering about Events.
          description: The last answer was {{ $value | humanizeDuration }} ago. Events that expire meanwhile are never seen.

      - alert: ViolationExporterConfigRefused
        expr: min by (cluster, namespace, job) (violation_exporter_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The config file was refused.
          description: The last good config still runs, but a new Pod will not start. The log gives the line and the cause.

      - alert: ViolationExporterStateFailing
        expr: min by (cluster, namespace, job) (violation_exporter_state_up and violation_exporter_leader == 1) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The leader cannot load or save its state.
          description: A failed load holds delivery back. After a failed save, a restart repeats notifications.

      - alert: ViolationExporterStateDamaged
        expr: |
          sum by (cluster, namespace, job) (
            (violation_exporter_state_damaged_shards_total unless violation_exporter_state_damaged_shards_total offset 30m)
            or increase(violation_exporter_state_damaged_shards_total[30m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A shard of the state was damaged or deleted.
          description: Its open violations may be announced again. Find out what else writes to the state.

      - alert: ViolationExporterLimitHit
        expr: |
          sum by (cluster, namespace, job, limit) (
            (violation_exporter_limit_hits_total{limit!~"message_bytes|metric_series|tombstones"} unless violation_exporter_limit_hits_total offset 30m)
            or increase(violation_exporter_limit_hits_total{limit!~"message_bytes|metric_series|tombstones"}[30m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A limit is turning something away.
          description: The limit {{ $labels.limit }} was hit. Find the source of the flood, or raise the limit.

      - alert: ViolationExporterUnreadableInput
        expr: |
          max by (cluster, namespace, job, kind) (
            (violation_exporter_unreadable_total unless violation_exporter_unreadable_total offset 30m)
            or increase(violation_exporter_unreadable_total[30m])
          ) > 0
        labels: {severity: info}
        annotations:
          summary: Something that looks like a violation could not be read.
          description: An engine may have changed the form of its {{ $labels.kind }} objects. The log has an example.

      - alert: ViolationExporterUntrustedEvents
        expr: |
          max by (cluster, namespace, job, engine) (
            (violation_exporter_untrusted_total unless violation_exporter_untrusted_total offset 30m)
            or increase(violation_exporter_untrusted_total[30m])
          ) > 0
        labels: {severity: info}
        annotations:
          summary: Events from an untrusted namespace were dropped.
          description: Either {{ $labels.engine }} runs in a namespace that the config does not list, or someone forged Events.
