# promtool test rules deploy/prometheus/alerts.test.yml
# In each test the job "streamadj" has the fault, and "streamadj-calm" has something like it that must not fire.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: every target is gone
    interval: 1m
    input_series:
      - {series: 'streamadj_build_info{job="streamadj", instance="a"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: StreamadjAbsent, eval_time: 9m, exp_alerts: []}
      - alertname: StreamadjAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No streamadj process is being scraped.

  - name: a process stops answering; a restart is forgiven
    interval: 1m
    input_series:
      - {series: 'up{job="streamadj", instance="a"}', values: 1 0x5}
      - {series: 'up{job="streamadj-calm", instance="a"}', values: 1x3 0 0}
    alert_rule_test:
      - alertname: StreamadjDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj, instance: a}
            exp_annotations:
              summary: a does not answer.

  - name: a process answers requests without reaching Kafka; a slow start is forgiven
    interval: 1m
    input_series:
      - {series: 'streamadj_ready{job="streamadj", instance="a"}', values: 1x12}
      - {series: 'streamadj_connected{job="streamadj", instance="a"}', values: 0x12}
      - {series: 'streamadj_ready{job="streamadj", instance="b"}', values: 0x12}
      - {series: 'streamadj_ready{job="streamadj-calm", instance="a"}', values: 0x8 1x4}
      - {series: 'streamadj_connected{job="streamadj-calm", instance="a"}', values: 0x8 1x4}
    alert_rule_test:
      - alertname: StreamadjNotReady
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj, instance: a}
            exp_annotations:
              summary: a cannot reach Kafka or cannot catch up. Read its log.
          - exp_labels: {severity: warning, job: streamadj, instance: b}
            exp_annotations:
              summary: b cannot reach Kafka or cannot catch up. Read its log.

  - name: one task of three has no learner
    interval: 1m
    input_series:
      - {series: 'streamadj_tasks{job="streamadj", instance="a", role="learner"}', values: 2x5}
      - {series: 'streamadj_tasks{job="streamadj", instance="b", role="standby"}', values: 1x5}
      - {series: 'streamadj_deployment_tasks{job="streamadj", instance="a"}', values: 3x5}
      - {series: 'streamadj_tasks{job="streamadj-calm", instance="a", role="learner"}', values: 2x5}
      - {series: 'streamadj_tasks{job="streamadj-calm", instance="b", role="learner"}', values: 1x5}
      - {series: 'streamadj_deployment_tasks{job="streamadj-calm", instance="a"}', values: 3x5}
    alert_rule_test:
      - alertname: StreamadjNoLearner
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamadj}
            exp_annotations:
              summary: A task has no learner, so its new messages are not scored.

  - name: one task stands still beside another that works; an idle topic is no fault
    interval: 1m
    input_series:
      - {series: 'streamadj_lag_records{job="streamadj", instance="a", task="0"}', values: 50x12}
      - {series: 'streamadj_journal_position{job="streamadj", instance="a", task="0"}', values: 900x12}
      - {series: 'streamadj_lag_records{job="streamadj", instance="a", task="1"}', values: 50x12}
      - {series: 'streamadj_journal_position{job="streamadj", instance="a", task="1"}', values: 900+5x12}
      - {series: 'streamadj_lag_records{job="streamadj-calm", instance="a"}', values: 0x12}
      - {series: 'streamadj_journal_position{job="streamadj-calm", instance="a"}', values: 900x12}
    alert_rule_test:
      - alertname: StreamadjStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamadj, instance: a, task: "0"}
            exp_annotations:
              summary: a has records to read and applies none.

  - name: every message is refused; one bad record on a quiet topic is forgiven
    interval: 1m
    input_series:
      - {series: 'streamadj_input_messages_total{job="streamadj", instance="a"}', values: 0+50x12}
      - {series: 'streamadj_predictions_total{job="streamadj", instance="a"}', values: 900x12}
      - {series: 'streamadj_input_messages_total{job="streamadj-calm", instance="a"}', values: 0x8 1x4}
      - {series: 'streamadj_predictions_total{job="streamadj-calm", instance="a"}', values: 900x12}
    alert_rule_test:
      - alertname: StreamadjNoPredictions
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamadj}
            exp_annotations:
              summary: Messages come, and no predictions go out. Read the dead-letter topic and the log.

  - name: a loss counts even before the first scrape; an old one does not
    interval: 1m
    input_series:
      - {series: 'streamadj_lost_records_total{job="streamadj", instance="a"}', values: _x60 40x10}
      - {series: 'streamadj_lost_records_total{job="streamadj-calm", instance="a"}', values: 0 40x70}
    alert_rule_test:
      - alertname: StreamadjRecordsLost
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj, instance: a}
            exp_annotations:
              summary: Retention deleted records before they were read. The event "lost" has their offsets.

  - name: the lag grows; catching up is no fault
    interval: 1m
    input_series:
      - {series: 'streamadj_lag_records{job="streamadj", instance="a"}', values: 20000+500x20}
      - {series: 'streamadj_lag_records{job="streamadj-calm", instance="a"}', values: 90000-500x20}
    alert_rule_test:
      - alertname: StreamadjLagGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj, instance: a}
            exp_annotations:
              summary: a falls ever further behind. Give it more CPU or, with model_per, add processes.

  - name: two in a hundred are slow, not one in a thousand
    interval: 1m
    input_series:
      - {series: 'streamadj_latency_seconds_bucket{job="streamadj", instance="a", le="1.0"}', values: 0+980x20}
      - {series: 'streamadj_latency_seconds_bucket{job="streamadj", instance="a", le="10.0"}', values: 0+980x20}
      - {series: 'streamadj_latency_seconds_bucket{job="streamadj", instance="a", le="+Inf"}', values: 0+1000x20}
      - {series: 'streamadj_latency_seconds_bucket{job="streamadj-calm", instance="a", le="1.0"}', values: 0+999x20}
      - {series: 'streamadj_latency_seconds_bucket{job="streamadj-calm", instance="a", le="10.0"}', values: 0+999x20}
      - {series: 'streamadj_latency_seconds_bucket{job="streamadj-calm", instance="a", le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - alertname: StreamadjSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: More than one prediction in a hundred takes over five seconds.

  - name: a recovery a minute, not a single one
    interval: 1m
    input_series:
      - {series: 'streamadj_recoveries_total{job="streamadj", instance="a"}', values: 0+1x15}
      - {series: 'streamadj_recoveries_total{job="streamadj-calm", instance="a"}', values: 0x7 1x7}
    alert_rule_test:
      - alertname: StreamadjRecoveringOften
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj, instance: a}
            exp_annotations:
              summary: a keeps rebuilding its state after errors. Read its log.

  - name: most records match nothing; a few early labels are no fault
    interval: 1m
    input_series:
      - {series: 'streamadj_records_total{job="streamadj", instance="a"}', values: 0+100x20}
      - {series: 'streamadj_role{job="streamadj", instance="a", role="learner"}', values: 1x20}
      - {series: 'streamadj_suspect_records_total{job="streamadj", instance="a", reason="unmatched"}', values: 0+90x20}
      - {series: 'streamadj_records_total{job="streamadj-calm", instance="a"}', values: 0+100x20}
      - {series: 'streamadj_role{job="streamadj-calm", instance="a", role="learner"}', values: 1x20}
      - {series: 'streamadj_suspect_records_total{job="streamadj-calm", instance="a", reason="unmatched"}', values: 0+9x20}
    alert_rule_test:
      - alertname: StreamadjNothingMatches
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: Most records have no text and match no waiting message. Check the names of the text and the id.

  - name: a producer's clock is ahead; one odd time is forgiven
    interval: 1m
    input_series:
      - {series: 'streamadj_suspect_records_total{job="streamadj", instance="a", reason="ahead"}', values: 0+5x15}
      - {series: 'streamadj_suspect_records_total{job="streamadj-calm", instance="a", reason="ahead"}', values: 0x7 1x7}
    alert_rule_test:
      - alertname: StreamadjClockAhead
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: A producer's times are ahead of the others. The learner's log says where.

  - name: requests are turned away; a client's own mistakes are forgiven
    interval: 1m
    input_series:
      - {series: 'streamadj_predict_requests_total{job="streamadj", instance="a", code="200"}', values: 0+90x15}
      - {series: 'streamadj_predict_requests_total{job="streamadj", instance="a", code="429"}', values: 0+10x15}
      - {series: 'streamadj_predict_requests_total{job="streamadj-calm", instance="a", code="400"}', values: 0+90x15}
      - {series: 'streamadj_predict_requests_total{job="streamadj-calm", instance="a", code="503"}', values: 0+1x15}
    alert_rule_test:
      - alertname: StreamadjRequestsRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: More than one request to /predict in twenty is turned away, as the processes are busy or not ready.

  - name: the schema registry stays down; a restart is forgiven
    interval: 1m
    input_series:
      - {series: 'streamadj_schema_registry_down{job="streamadj", instance="a"}', values: 1x5}
      - {series: 'streamadj_schema_registry_down{job="streamadj-calm", instance="a"}', values: 0x3 1 1}
    alert_rule_test:
      - alertname: StreamadjRegistryDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamadj}
            exp_annotations:
              summary: The schema registry gives no schemas, so no new message is scored.

  - name: a producer sends everything again; a few retries are no fault
    interval: 1m
    input_series:
      - {series: 'streamadj_messages_total{job="streamadj", instance="a"}', values: 0+100x30}
      - {series: 'streamadj_repeats_total{job="streamadj", instance="a", outcome="scored"}', values: 0+50x30}
      - {series: 'streamadj_messages_total{job="streamadj-calm", instance="a"}', values: 0+100x30}
      - {series: 'streamadj_repeats_total{job="streamadj-calm", instance="a", outcome="scored"}', values: 0+1x30}
    alert_rule_test:
      - alertname: StreamadjRepeats
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: Over a tenth of the messages have come before. Mend the producer, or set skip_repeats.

  - name: snapshots stop; an idle daemon needs none
    interval: 1m
    input_series:
      - {series: 'streamadj_snapshot_age_seconds{job="streamadj", instance="a"}', values: 11000+60x20}
      - {series: 'streamadj_journal_position{job="streamadj", instance="a"}', values: 0+9x20}
      - {series: 'streamadj_snapshot_age_seconds{job="streamadj-calm", instance="a"}', values: 11000+60x20}
      - {series: 'streamadj_journal_position{job="streamadj-calm", instance="a"}', values: 9x20}
    alert_rule_test:
      - alertname: StreamadjSnapshotOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: The journal grows without a snapshot, so a restart will be slow.

  - name: the first dead letter of a reason counts; old ones and a restart do not
    interval: 1m
    input_series:
      - {series: 'streamadj_dead_letters_total{job="streamadj", instance="a", reason="other"}', values: 0x10}
      - {series: 'streamadj_dead_letters_total{job="streamadj", instance="a", reason="tombstone"}', values: _x6 1x4}
      - {series: 'streamadj_dead_letters_total{job="streamadj-calm", instance="a", reason="other"}', values: 7x5 0x4}
    alert_rule_test:
      - alertname: StreamadjDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj, instance: a}
            exp_annotations:
              summary: Records are being refused. The dead-letter topic has each one's reason.

  - name: a shift fires, also a tenant's; a rollback and a task's move do not
    interval: 1m
    input_series:
      - {series: 'streamadj_shifts_total{job="streamadj", instance="a", confounder="governing", source="text"}', values: 2x10 3x10}
      - {series: 'streamadj_tenant_shifts_total{job="streamadj", instance="a", task="1", tenant="acme", confounder="governing", source="text"}', values: 0x10 1x10}
      - {series: 'streamadj_shifts_total{job="streamadj-calm", instance="a", confounder="governing", source="text"}', values: 3x10 2x4 stale}
      - {series: 'streamadj_shifts_total{job="streamadj-calm", instance="b", confounder="governing", source="text"}', values: _x15 2x5}
    alert_rule_test:
      - alertname: StreamadjConfoundingShift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, job: streamadj, confounder: governing, source: text}
            exp_annotations:
              summary: The label's association with governing has shifted, going by the text.
          - exp_labels: {severity: info, job: streamadj, task: "1", tenant: acme, confounder: governing, source: text}
            exp_annotations:
              summary: The label's association with governing has shifted, going by the text.

  - name: the records lack the confounder; a young model is forgiven
    interval: 1m
    input_series:
      - {series: 'streamadj_confounder_values{job="streamadj", instance="a", confounder="governing"}', values: 0x20}
      - {series: 'streamadj_learned_total{job="streamadj", instance="a"}', values: 5000x20}
      - {series: 'streamadj_confounder_values{job="streamadj-calm", instance="a", confounder="governing"}', values: 0x20}
      - {series: 'streamadj_learned_total{job="streamadj-calm", instance="a"}', values: 9x20}
    alert_rule_test:
      - alertname: StreamadjConfounderMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj, confounder: governing}
            exp_annotations:
              summary: governing has one value or none, so nothing is adjusted for. Check the field's name.

  - name: the error rate drifts
    interval: 1m
    input_series:
      - {series: 'streamadj_error_drifts_total{job="streamadj", instance="a"}', values: 0x10 1x10}
      - {series: 'streamadj_error_drifts_total{job="streamadj-calm", instance="a"}', values: 4x20}
    alert_rule_test:
      - alertname: StreamadjErrorDrift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, job: streamadj}
            exp_annotations:
              summary: The error rate has changed. Without a confounding shift, suspect concept drift or bad labels.

  - name: the plain model leads by five points, not by one
    interval: 1m
    input_series:
      - {series: 'streamadj_recent_accuracy{job="streamadj", instance="a", model="adjusted"}', values: 0.8x61}
      - {series: 'streamadj_recent_accuracy{job="streamadj", instance="a", model="plain"}', values: 0.85x61}
      - {series: 'streamadj_recent_accuracy{job="streamadj-calm", instance="a", model="adjusted"}', values: 0.8x61}
      - {series: 'streamadj_recent_accuracy{job="streamadj-calm", instance="a", model="plain"}', values: 0.81x61}
    alert_rule_test:
      - alertname: StreamadjAdjustmentHurts
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: The plain model has been over two points more accurate for an hour.

  - name: the estimate is far below the labels, not a little
    interval: 1m
    input_series:
      - {series: 'streamadj_recent_accuracy{job="streamadj", instance="a", model="adjusted"}', values: 0.85x31}
      - {series: 'streamadj_estimated_accuracy{job="streamadj", instance="a"}', values: 0.7x31}
      - {series: 'streamadj_recent_accuracy{job="streamadj-calm", instance="a", model="adjusted"}', values: 0.85x31}
      - {series: 'streamadj_estimated_accuracy{job="streamadj-calm", instance="a"}', values: 0.8x31}
    alert_rule_test:
      - alertname: StreamadjEstimatedAccuracyLow
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: Accuracy on new messages looks ten points lower than the labels so far show.

  - name: each warning that lasts says what to do
    interval: 1m
    input_series:
      - {series: 'streamadj_warning{job="streamadj", instance="a", kind="inseparable"}', values: 1x31}
      - {series: 'streamadj_warning{job="streamadj", instance="a", kind="sorted_by_label"}', values: 1x31}
      - {series: 'streamadj_warning{job="streamadj", instance="a", kind="stale_labels"}', values: 1x31}
      - {series: 'streamadj_warning{job="streamadj", instance="a", kind="losing_to_plain"}', values: 1x31}
      - {series: 'streamadj_warning{job="streamadj", instance="a", kind="doubted_labels"}', values: 1x31}
      - {series: 'streamadj_warning{job="streamadj-calm", instance="a", kind="inseparable"}', values: 0x20 1x11}
    alert_rule_test:
      - alertname: StreamadjWarning
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj, kind: inseparable}
            exp_annotations:
              summary: A confounder has (almost) never disagreed with the label, so the text cannot show a shift. Use --ask.
          - exp_labels: {severity: warning, job: streamadj, kind: sorted_by_label}
            exp_annotations:
              summary: The order of the messages gives the label away, so the scores are no guide. Send them in time order.
          - exp_labels: {severity: warning, job: streamadj, kind: stale_labels}
            exp_annotations:
              summary: The vocabulary has moved since the newest label. Label recent messages, which --ask draws.
          - exp_labels: {severity: warning, job: streamadj, kind: doubted_labels}
            exp_annotations:
              summary: The latest labels look like corrections, or like random ones. Check them, and add a random sample.
          - exp_labels: {severity: warning, job: streamadj, kind: losing_to_plain}
            exp_annotations:
              summary: The adjusted model is losing to the plain one. Check with streamadj screen that adjusting pays.

  - name: trust is lost in a confounder that matters
    interval: 1m
    input_series:
      - {series: 'streamadj_trust{job="streamadj", instance="a", confounder="governing"}', values: 0.1x61}
      - {series: 'streamadj_worth_adjusting{job="streamadj", instance="a", confounder="governing"}', values: 1x61}
      - {series: 'streamadj_trust{job="streamadj-calm", instance="a", confounder="governing"}', values: 0.1x61}
      - {series: 'streamadj_worth_adjusting{job="streamadj-calm", instance="a", confounder="governing"}', values: 0x61}
    alert_rule_test:
      - alertname: StreamadjFallenBack
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: info, job: streamadj, confounder: governing}
            exp_annotations:
              summary: The text is not trusted for governing, so only labels can show a shift.

  - name: labels stop, and not because of a pause
    interval: 1m
    input_series:
      - {series: 'streamadj_learned_total{job="streamadj", instance="a"}', values: 500x1500}
      - {series: 'streamadj_messages_total{job="streamadj", instance="a"}', values: 0+60x1500}
      - {series: 'streamadj_paused{job="streamadj", instance="a"}', values: 0x1500}
      - {series: 'streamadj_learned_total{job="streamadj-calm", instance="a"}', values: 500x1500}
      - {series: 'streamadj_messages_total{job="streamadj-calm", instance="a"}', values: 0+60x1500}
      - {series: 'streamadj_paused{job="streamadj-calm", instance="a"}', values: 1x1500}
    alert_rule_test:
      - alertname: StreamadjLabelsStopped
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: Messages come, but no label has been learned for a day.

  - name: a pause is forgotten
    interval: 1m
    input_series:
      - {series: 'streamadj_paused{job="streamadj", instance="a"}', values: 1x420}
      - {series: 'streamadj_paused{job="streamadj-calm", instance="a"}', values: 0x300 1x120}
    alert_rule_test:
      - alertname: StreamadjPaused
        eval_time: 7h
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: Learning has been paused for six hours, and its labels are being dropped or held.

  - name: memory ends the wait, not the horizon
    interval: 1m
    input_series:
      - {series: 'streamadj_expired_messages_total{job="streamadj", instance="a", reason="memory"}', values: 0+5x10}
      - {series: 'streamadj_expired_messages_total{job="streamadj-calm", instance="a", reason="horizon"}', values: 0+5x10}
    alert_rule_test:
      - alertname: StreamadjEvicting
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: Messages stop waiting for their labels before the horizon, as waiting_mb is full.

  - name: a fifth of the messages are never labelled
    interval: 1m
    input_series:
      - {series: 'streamadj_selection_uncovered_ratio{job="streamadj", instance="a"}', values: 0.2x61}
      - {series: 'streamadj_selection_uncovered_ratio{job="streamadj-calm", instance="a"}', values: 0.01x61}
    alert_rule_test:
      - alertname: StreamadjMessagesNeverLabelled
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamadj}
            exp_annotations:
              summary: Over a tenth of the messages are of a kind that is next to never labelled. Label a random sample.
