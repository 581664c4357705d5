groups:
  - name: stream-trtd
    rules:
      - alert: StreamTrtdDown
        expr: up{job=~"stream-trtd.*"} == 0 or absent(up{job=~"stream-trtd.*"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus cannot reach an instance, or finds none.
          runbook: docs/runbook.md#streamtrtddown

      # The second part also catches instances that are restarted before they can report a stall.
      - alert: StreamTrtdStalled
        expr: |
          min by (job) (stream_trtd_healthy * stream_trtd_ready) == 0
          or (
            sum by (job) (min_over_time(stream_trtd_lag_messages[5m])) > 0
            unless sum by (job) (increase(stream_trtd_messages_total[5m])) > 0
          )
          or max by (job) (stream_trtd_blocked_seconds) > 60
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: An instance makes no progress, or messages wait and are not labelled.
          runbook: docs/runbook.md#streamtrtdstalled

      - alert: StreamTrtdOutputBlocked
        expr: max by (job, topic, partition) (stream_trtd_output_blocked_seconds) > 60
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A transaction without a marker hides committed output from consumers.
          runbook: docs/runbook.md#streamtrtdoutputblocked

      - alert: StreamTrtdNoLearner
        expr: sum by (job) (stream_trtd_role{role="learner"}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No instance is the learner, so no message can be labelled.
          runbook: docs/runbook.md#streamtrtdnolearner

      # More than a minute's work is waiting, and more than ten minutes ago.
      - alert: StreamTrtdLagGrowing
        expr: |
          sum by (job) (stream_trtd_lag_messages) > 1000
          > 60 * sum by (job) (rate(stream_trtd_messages_total[5m]))
          > sum by (job) (stream_trtd_lag_messages offset 10m)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Messages arrive faster than they are labelled.
          runbook: docs/runbook.md#streamtrtdlaggrowing

      - alert: StreamTrtdMessagesExpired
        expr: |
          sum by (job) (
            stream_trtd_expired_messages_total > 0
            unless stream_trtd_expired_messages_total == stream_trtd_expired_messages_total offset 30m
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Retention deleted input before it was labelled.
          runbook: docs/runbook.md#streamtrtdmessagesexpired

      - alert: StreamTrtdInputTruncated
        expr: |
          sum by (job) (
            stream_trtd_truncated_messages_total > 0
            unless stream_trtd_truncated_messages_total == stream_trtd_truncated_messages_total offset 30m
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The broker lost input that had been read.
          runbook: docs/runbook.md#streamtrtdinputtruncated

      - alert: StreamTrtdDeadLetters
        expr: |
          sum by (job) (rate(stream_trtd_messages_total{outcome="dead_letter"}[5m]))
          / sum by (job) (rate(stream_trtd_messages_total[5m])) > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 1% of the input cannot be read.
          runbook: docs/runbook.md#streamtrtddeadletters

      # A quiet topic leaves the model as it is, and that is no fault.
      - alert: StreamTrtdStaleModel
        expr: |
          stream_trtd_model_age_seconds > 600
          and on (job, instance)
          sum by (job, instance) (increase(stream_trtd_messages_total{outcome="assigned"}[10m])) > 500
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An instance keeps labelling with a model over ten minutes old.
          runbook: docs/runbook.md#streamtrtdstalemodel

      # Chatter is rightly unassigned. So messages with terms count only if the share was under 30% on the
      # previous day, and the window is not mostly chatter.
      - alert: StreamTrtdUnassignedShare
        expr: |
          sum by (job) (increase(stream_trtd_messages_total{outcome="unassigned", reason="no_terms"}[15m]))
          / (sum by (job) (increase(stream_trtd_messages_total{outcome=~"assigned|unassigned"}[15m])) > 100)
          > 0.6
          or (
            sum by (job) (increase(stream_trtd_messages_total{outcome="unassigned"}[15m]))
            / (sum by (job) (increase(stream_trtd_messages_total{outcome=~"assigned|unassigned"}[15m])) > 100)
            > 0.6
            and sum by (job) (increase(stream_trtd_messages_total{outcome="unassigned"}[1d] offset 1h))
            / sum by (job) (increase(stream_trtd_messages_total{outcome=~"assigned|unassigned"}[1d] offset 1h))
            < 0.3
            unless max by (job) (stream_trtd_window_chatter) == 1
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Over 60% of the messages get no cluster.
          runbook: docs/runbook.md#streamtrtdunassignedshare

      # Adding five to each keeps small counts, whose ratio means little, from firing.
      # Amid chatter the counts are not comparable: steady subjects are found, and only stories are predicted.
      - alert: StreamTrtdCountMismatch
        expr: |
          abs(ln(
            (max by (job) (stream_trtd_clusters_found) + 5) / (max by (job) (stream_trtd_clusters_predicted) + 5)
          )) > scalar(ln(vector(3)))
          unless max by (job) (stream_trtd_window_chatter) == 1
        for: 30m
        labels:
          severity: info
        annotations:
          summary: The clusters found are over three times, or under a third of, those predicted.
          runbook: docs/runbook.md#streamtrtdcountmismatch
