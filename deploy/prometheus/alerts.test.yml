# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: an instance stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="stream-trtd", instance="a"}', values: 1 1 0x10}
    alert_rule_test:
      - {alertname: StreamTrtdDown, eval_time: 3m, exp_alerts: []}
      - alertname: StreamTrtdDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: stream-trtd, instance: a}
            exp_annotations: &Down
              summary: Prometheus cannot reach an instance, or finds none.
              runbook: docs/runbook.md#streamtrtddown

  - name: a quick restart is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="stream-trtd", instance="a"}', values: 1 1 0 1x10}
    alert_rule_test:
      - {alertname: StreamTrtdDown, eval_time: 5m, exp_alerts: []}

  - name: no instance is discovered
    interval: 1m
    alert_rule_test:
      - alertname: StreamTrtdDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: *Down

  - name: a loop is stuck
    interval: 1m
    input_series:
      - {series: 'stream_trtd_healthy{job="stream-trtd", instance="a"}', values: 1 0x20}
      - {series: 'stream_trtd_ready{job="stream-trtd", instance="a"}', values: 1x21}
    alert_rule_test:
      - {alertname: StreamTrtdStalled, eval_time: 4m, exp_alerts: []}
      - alertname: StreamTrtdStalled
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: stream-trtd}
            exp_annotations: &Stalled
              summary: An instance makes no progress, or messages wait and are not labelled.
              runbook: docs/runbook.md#streamtrtdstalled

  - name: state is never restored
    interval: 1m
    input_series:
      - {series: 'stream_trtd_healthy{job="stream-trtd", instance="a"}', values: 1x20}
      - {series: 'stream_trtd_ready{job="stream-trtd", instance="a"}', values: 0x20}
    alert_rule_test:
      - alertname: StreamTrtdStalled
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: stream-trtd}
            exp_annotations: *Stalled

  - name: messages wait and none is labelled
    interval: 1m
    input_series:
      - {series: 'stream_trtd_lag_messages{job="stream-trtd", instance="a", partition="0"}', values: 40x20}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 7x20}
    alert_rule_test:
      - alertname: StreamTrtdStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: stream-trtd}
            exp_annotations: *Stalled

  - name: an open transaction holds back one partition while the others flow
    interval: 1m
    input_series:
      - {series: 'stream_trtd_blocked_seconds{job="stream-trtd", instance="a", partition="0"}', values: 0+60x20}
      - {series: 'stream_trtd_blocked_seconds{job="stream-trtd", instance="a", partition="1"}', values: 0x20}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: StreamTrtdStalled, eval_time: 4m, exp_alerts: []}
      - alertname: StreamTrtdStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: stream-trtd}
            exp_annotations: *Stalled

  - name: a lost marker blocks one output partition, and a transaction timeout briefly blocks another
    interval: 1m
    input_series:
      - {series: 'stream_trtd_output_blocked_seconds{job="stream-trtd", instance="a", topic="labels", partition="0"}', values: 0+60x5 0x5}
      - {series: 'stream_trtd_output_blocked_seconds{job="stream-trtd", instance="b", topic="labels", partition="0"}', values: 0+60x5 0x5}
      - {series: 'stream_trtd_output_blocked_seconds{job="stream-trtd", instance="a", topic="labels", partition="1"}', values: 20x10}
    alert_rule_test:
      - {alertname: StreamTrtdOutputBlocked, eval_time: 2m, exp_alerts: []}
      - alertname: StreamTrtdOutputBlocked
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: stream-trtd, topic: labels, partition: "0"}
            exp_annotations:
              summary: A transaction without a marker hides committed output from consumers.
              runbook: docs/runbook.md#streamtrtdoutputblocked
      - {alertname: StreamTrtdOutputBlocked, eval_time: 7m, exp_alerts: []}

  - name: a quiet topic is no stall
    interval: 1m
    input_series:
      - {series: 'stream_trtd_healthy{job="stream-trtd", instance="a"}', values: 1x20}
      - {series: 'stream_trtd_ready{job="stream-trtd", instance="a"}', values: 1x20}
      - {series: 'stream_trtd_lag_messages{job="stream-trtd", instance="a", partition="0"}', values: 0x20}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 7x20}
    alert_rule_test:
      - {alertname: StreamTrtdStalled, eval_time: 15m, exp_alerts: []}

  - name: a backlog that is being worked on is no stall
    interval: 1m
    input_series:
      - {series: 'stream_trtd_lag_messages{job="stream-trtd", instance="a", partition="0"}', values: 40x20}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: StreamTrtdStalled, eval_time: 15m, exp_alerts: []}

  - name: nobody takes over
    interval: 1m
    input_series:
      - {series: 'stream_trtd_role{job="stream-trtd", instance="a", role="learner"}', values: 1 0x20}
    alert_rule_test:
      - alertname: StreamTrtdNoLearner
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: stream-trtd}
            exp_annotations: &NoLearner
              summary: No instance is the learner, so no message can be labelled.
              runbook: docs/runbook.md#streamtrtdnolearner

  - name: another instance takes over
    interval: 1m
    input_series:
      - {series: 'stream_trtd_role{job="stream-trtd", instance="a", role="learner"}', values: 1 0x20}
      - {series: 'stream_trtd_role{job="stream-trtd", instance="b", role="learner"}', values: 0 0 1x19}
    alert_rule_test:
      - {alertname: StreamTrtdNoLearner, eval_time: 7m, exp_alerts: []}

  - name: the backlog grows
    interval: 1m
    input_series:
      - {series: 'stream_trtd_lag_messages{job="stream-trtd", instance="a", partition="0"}', values: 0+5000x40}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+6000x40}
    alert_rule_test:
      - {alertname: StreamTrtdLagGrowing, eval_time: 15m, exp_alerts: []}
      - alertname: StreamTrtdLagGrowing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-trtd}
            exp_annotations: &LagGrowing
              summary: Messages arrive faster than they are labelled.
              runbook: docs/runbook.md#streamtrtdlaggrowing

  - name: a backlog that shrinks is quiet
    interval: 1m
    input_series:
      - {series: 'stream_trtd_lag_messages{job="stream-trtd", instance="a", partition="0"}', values: 900000-5000x40}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+6000x40}
    alert_rule_test:
      - {alertname: StreamTrtdLagGrowing, eval_time: 25m, exp_alerts: []}

  - name: a few seconds of a fast stream are quiet
    interval: 1m
    input_series:
      - {series: 'stream_trtd_lag_messages{job="stream-trtd", instance="a", partition="0"}', values: 20000+100x40}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+1200000x40}
    alert_rule_test:
      - {alertname: StreamTrtdLagGrowing, eval_time: 25m, exp_alerts: []}

  - name: a gap found at start fires for half an hour
    interval: 1m
    input_series:
      - {series: 'stream_trtd_expired_messages_total{job="stream-trtd", instance="a"}', values: 500x60}
    alert_rule_test:
      - alertname: StreamTrtdMessagesExpired
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-trtd}
            exp_annotations: &MessagesExpired
              summary: Retention deleted input before it was labelled.
              runbook: docs/runbook.md#streamtrtdmessagesexpired
      - {alertname: StreamTrtdMessagesExpired, eval_time: 40m, exp_alerts: []}

  - name: a later gap fires too
    interval: 1m
    input_series:
      - {series: 'stream_trtd_expired_messages_total{job="stream-trtd", instance="a"}', values: 0x40 500x20}
    alert_rule_test:
      - {alertname: StreamTrtdMessagesExpired, eval_time: 35m, exp_alerts: []}
      - alertname: StreamTrtdMessagesExpired
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-trtd}
            exp_annotations: *MessagesExpired

  - name: a cut log found at start fires, and clears half an hour later
    interval: 1m
    input_series:
      - {series: 'stream_trtd_truncated_messages_total{job="stream-trtd", instance="a"}', values: 10x60}
    alert_rule_test:
      - alertname: StreamTrtdInputTruncated
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-trtd}
            exp_annotations:
              summary: The broker lost input that had been read.
              runbook: docs/runbook.md#streamtrtdinputtruncated
      - {alertname: StreamTrtdInputTruncated, eval_time: 40m, exp_alerts: []}

  - name: a twentieth of the input is unreadable
    interval: 1m
    input_series:
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+950x30}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="dead_letter"}', values: 0+50x30}
    alert_rule_test:
      - alertname: StreamTrtdDeadLetters
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-trtd}
            exp_annotations: &DeadLetters
              summary: Over 1% of the input cannot be read.
              runbook: docs/runbook.md#streamtrtddeadletters

  - name: a rare bad record is quiet
    interval: 1m
    input_series:
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+950x30}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="dead_letter"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: StreamTrtdDeadLetters, eval_time: 15m, exp_alerts: []}

  - name: labels flow under an old model
    interval: 1m
    input_series:
      - {series: 'stream_trtd_model_age_seconds{job="stream-trtd", instance="a"}', values: 0+60x30}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+600x30}
    alert_rule_test:
      - {alertname: StreamTrtdStaleModel, eval_time: 12m, exp_alerts: []}
      - alertname: StreamTrtdStaleModel
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-trtd, instance: a}
            exp_annotations: &StaleModel
              summary: An instance keeps labelling with a model over ten minutes old.
              runbook: docs/runbook.md#streamtrtdstalemodel

  - name: an old model on a quiet topic is quiet
    interval: 1m
    input_series:
      - {series: 'stream_trtd_model_age_seconds{job="stream-trtd", instance="a"}', values: 0+60x30}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 7x30}
    alert_rule_test:
      - {alertname: StreamTrtdStaleModel, eval_time: 20m, exp_alerts: []}

  - name: most messages have no terms
    interval: 1m
    input_series:
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+20x60}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="unassigned", reason="no_terms"}', values: 0+80x60}
    alert_rule_test:
      - alertname: StreamTrtdUnassignedShare
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-trtd}
            exp_annotations: &UnassignedShare
              summary: Over 60% of the messages get no cluster.
              runbook: docs/runbook.md#streamtrtdunassignedshare

  - name: the unassigned share rises far above its usual level
    interval: 1m
    input_series:
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+90x120 10820+20x60}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="unassigned", reason="no_match"}', values: 0+10x120 1280+80x60}
      - {series: 'stream_trtd_window_chatter{job="stream-trtd", instance="a"}', values: 0x180}
    alert_rule_test:
      - alertname: StreamTrtdUnassignedShare
        eval_time: 170m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-trtd}
            exp_annotations: *UnassignedShare

  - name: a rise in chatter does not fire
    interval: 1m
    input_series:
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+90x120 10820+20x60}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="unassigned", reason="no_match"}', values: 0+10x120 1280+80x60}
      - {series: 'stream_trtd_window_chatter{job="stream-trtd", instance="a"}', values: 0x120 1x60}
    alert_rule_test:
      - {alertname: StreamTrtdUnassignedShare, eval_time: 170m, exp_alerts: []}

  - name: a stream that is always mostly unassigned does not fire
    interval: 1m
    input_series:
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+4x180}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="unassigned", reason="no_match"}', values: 0+96x180}
    alert_rule_test:
      - {alertname: StreamTrtdUnassignedShare, eval_time: 40m, exp_alerts: []}
      - {alertname: StreamTrtdUnassignedShare, eval_time: 170m, exp_alerts: []}

  - name: usual chatter is quiet
    interval: 1m
    input_series:
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0+70x60}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="unassigned"}', values: 0+30x60}
    alert_rule_test:
      - {alertname: StreamTrtdUnassignedShare, eval_time: 40m, exp_alerts: []}

  - name: a trickle is quiet
    interval: 1m
    input_series:
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="assigned"}', values: 0x60}
      - {series: 'stream_trtd_messages_total{job="stream-trtd", instance="a", outcome="unassigned"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: StreamTrtdUnassignedShare, eval_time: 40m, exp_alerts: []}

  - name: far more are found
    interval: 1m
    input_series:
      - {series: 'stream_trtd_clusters_found{job="stream-trtd", instance="a"}', values: 400x60}
      - {series: 'stream_trtd_clusters_predicted{job="stream-trtd", instance="a"}', values: 50x60}
      - {series: 'stream_trtd_window_chatter{job="stream-trtd", instance="a"}', values: 0x60}
    alert_rule_test:
      - alertname: StreamTrtdCountMismatch
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: info, job: stream-trtd}
            exp_annotations: &CountMismatch
              summary: The clusters found are over three times, or under a third of, those predicted.
              runbook: docs/runbook.md#streamtrtdcountmismatch

  - name: far fewer are found
    interval: 1m
    input_series:
      - {series: 'stream_trtd_clusters_found{job="stream-trtd", instance="a"}', values: 5x60}
      - {series: 'stream_trtd_clusters_predicted{job="stream-trtd", instance="a"}', values: 50x60}
    alert_rule_test:
      - alertname: StreamTrtdCountMismatch
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: info, job: stream-trtd}
            exp_annotations: *CountMismatch

  - name: steady subjects amid chatter do not fire
    interval: 1m
    input_series:
      - {series: 'stream_trtd_clusters_found{job="stream-trtd", instance="a"}', values: 525x60}
      - {series: 'stream_trtd_clusters_predicted{job="stream-trtd", instance="a"}', values: 26x60}
      - {series: 'stream_trtd_window_chatter{job="stream-trtd", instance="a"}', values: 1x60}
    alert_rule_test:
      - {alertname: StreamTrtdCountMismatch, eval_time: 35m, exp_alerts: []}

  - name: small counts are quiet
    interval: 1m
    input_series:
      - {series: 'stream_trtd_clusters_found{job="stream-trtd", instance="a"}', values: 6x60}
      - {series: 'stream_trtd_clusters_predicted{job="stream-trtd", instance="a"}', values: 1x60}
    alert_rule_test:
      - {alertname: StreamTrtdCountMismatch, eval_time: 35m, exp_alerts: []}

  - name: no prediction is quiet
    interval: 1m
    input_series:
      - {series: 'stream_trtd_clusters_found{job="stream-trtd", instance="a"}', values: 400x60}
    alert_rule_test:
      - {alertname: StreamTrtdCountMismatch, eval_time: 35m, exp_alerts: []}
