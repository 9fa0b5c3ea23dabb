# One job is one deployment, and its name begins with "streamadj".
# A model's counters move with its task from process to process, and fall at a rollback, which increase() would take for
# a reset. So they are read as the delta() of their maximum over the processes.
# A selector of "streamadj_(tenant_)?..." covers a deployment's only model, or else the tenants that have series.
groups:
  - name: streamadj-service
    rules:
      - alert: StreamadjAbsent
        expr: absent(streamadj_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No streamadj process is being scraped.

      - alert: StreamadjDown
        expr: up{job=~"streamadj.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: StreamadjNotReady
        expr: streamadj_ready == 0 or streamadj_connected == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka or cannot catch up. Read its log."

      - alert: StreamadjNoLearner
        expr: sum by (job) (streamadj_tasks{role="learner"}) < clamp_min(max by (job) (streamadj_deployment_tasks), 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A task has no learner, so its new messages are not scored.

      - alert: StreamadjStalled
        expr: streamadj_lag_records > 0 and changes(streamadj_journal_position[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has records to read and applies none."

      - alert: StreamadjNoPredictions
        expr: >-
          sum by (job) (increase(streamadj_input_messages_total[5m])) > 0
          and sum by (job) (increase(streamadj_predictions_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Messages come, and no predictions go out. Read the dead-letter topic and the log.

      # The loss is counted as the process starts, maybe before its first scrape, so increase() would miss it.
      - alert: StreamadjRecordsLost
        expr: streamadj_lost_records_total > 0 unless streamadj_lost_records_total == streamadj_lost_records_total offset 1h
        labels: {severity: warning}
        annotations:
          summary: Retention deleted records before they were read. The event "lost" has their offsets.

      - alert: StreamadjLagGrowing
        expr: streamadj_lag_records > 10000 and deriv(streamadj_lag_records[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} falls ever further behind. Give it more CPU or, with model_per, add processes."

      - alert: StreamadjSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(streamadj_latency_seconds_bucket[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than one prediction in a hundred takes over five seconds.

      - alert: StreamadjRequestsRefused
        expr: |
          sum by (job) (rate(streamadj_predict_requests_total{code=~"429|5.."}[5m]))
            > 0.05 * sum by (job) (rate(streamadj_predict_requests_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one request to /predict in twenty is turned away, as the processes are busy or not ready.

      - alert: StreamadjRecoveringOften
        expr: increase(streamadj_recoveries_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps rebuilding its state after errors. Read its log."

      - alert: StreamadjSnapshotOld
        expr: >-
          min by (job, task) (streamadj_snapshot_age_seconds) > 3 * 3600
          and max by (job, task) (delta(streamadj_journal_position[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The journal grows without a snapshot, so a restart will be slow.

      # Summed first, as increase() misses the first dead letter of a new reason.
      - alert: StreamadjDeadLetters
        expr: increase(sum by (job, instance) (streamadj_dead_letters_total)[15m:1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Records are being refused. The dead-letter topic has each one's reason.

      - alert: StreamadjNothingMatches
        expr: >-
          sum by (job) (increase(streamadj_suspect_records_total{reason="unmatched"}[15m]))
          > sum by (job) (increase(streamadj_records_total[15m]) and on (job, instance) streamadj_role{role="learner"} == 1) / 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Most records have no text and match no waiting message. Check the names of the text and the id.

      - alert: StreamadjClockAhead
        expr: sum by (job) (increase(streamadj_suspect_records_total{reason="ahead"}[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: A producer's times are ahead of the others. The learner's log says where.

      - alert: StreamadjRegistryDown
        expr: max by (job) (streamadj_schema_registry_down) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The schema registry gives no schemas, so no new message is scored.

  - name: streamadj-model
    rules:
      - alert: StreamadjConfoundingShift
        expr: >-
          delta(max by (job, task, tenant, confounder, source) ({__name__=~"streamadj_(tenant_)?shifts_total"})[30m:1m]) > 0
        labels: {severity: info}
        annotations:
          summary: "The label's association with {{ $labels.confounder }} has shifted, going by the {{ $labels.source }}."

      - alert: StreamadjConfounderMissing
        expr: >-
          max by (job, task, tenant, confounder) ({__name__=~"streamadj_(tenant_)?confounder_values"}) < 2
          and on (job, task, tenant) max by (job, task, tenant) ({__name__=~"streamadj_(tenant_)?learned_total"}) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.confounder }} has one value or none, so nothing is adjusted for. Check the field's name."

      - alert: StreamadjWarning
        expr: >-
          max by (job, task, tenant, kind) ({__name__=~"streamadj_(tenant_)?warning"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ if eq $labels.kind "inseparable" -}}
            A confounder has (almost) never disagreed with the label, so the text cannot show a shift. Use --ask.
            {{- else if eq $labels.kind "sorted_by_label" -}}
            The order of the messages gives the label away, so the scores are no guide. Send them in time order.
            {{- else if eq $labels.kind "stale_labels" -}}
            The vocabulary has moved since the newest label. Label recent messages, which --ask draws.
            {{- else if eq $labels.kind "doubted_labels" -}}
            The latest labels look like corrections, or like random ones. Check them, and add a random sample.
            {{- else -}}
            The adjusted model is losing to the plain one. Check with streamadj screen that adjusting pays.
            {{- end }}

      - alert: StreamadjErrorDrift
        expr: delta(max by (job, task) (streamadj_error_drifts_total)[30m:1m]) > 0
        labels: {severity: info}
        annotations:
          summary: The error rate has changed. Without a confounding shift, suspect concept drift or bad labels.

      - alert: StreamadjAdjustmentHurts
        expr: >-
          avg by (job, task, tenant) ({__name__=~"streamadj_(tenant_)?recent_accuracy", model="plain"})
          - avg by (job, task, tenant) ({__name__=~"streamadj_(tenant_)?recent_accuracy", model="adjusted"}) > 0.02
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The plain model has been over two points more accurate for an hour.

      - alert: StreamadjEstimatedAccuracyLow
        expr: >-
          avg by (job, task, tenant) ({__name__=~"streamadj_(tenant_)?recent_accuracy", model="adjusted"})
          - avg by (job, task, tenant) ({__name__=~"streamadj_(tenant_)?estimated_accuracy"}) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Accuracy on new messages looks ten points lower than the labels so far show.

      - alert: StreamadjFallenBack
        expr: >-
          max by (job, task, tenant, confounder) ({__name__=~"streamadj_(tenant_)?trust"}) < 0.2
          and max by (job, task, tenant, confounder) ({__name__=~"streamadj_(tenant_)?worth_adjusting"}) == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The text is not trusted for {{ $labels.confounder }}, so only labels can show a shift."

      - alert: StreamadjLabelsStopped
        expr: >-
          delta(max by (job, task) (streamadj_learned_total)[1h:1m]) == 0
          and delta(max by (job, task) (streamadj_messages_total)[1h:1m]) > 0
          unless on (job) max by (job) (streamadj_paused) == 1
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: Messages come, but no label has been learned for a day.

      - alert: StreamadjRepeats
        expr: >-
          delta(max by (job, task) (streamadj_repeats_total{outcome="scored"})[30m:1m])
          > delta(max by (job, task) (streamadj_messages_total)[30m:1m]) / 10
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the messages have come before. Mend the producer, or set skip_repeats.

      - alert: StreamadjPaused
        expr: max by (job) (streamadj_paused) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Learning has been paused for six hours, and its labels are being dropped or held.

      - alert: StreamadjEvicting
        expr: delta(max by (job, task) (streamadj_expired_messages_total{reason="memory"})[30m:1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages stop waiting for their labels before the horizon, as waiting_mb is full.

      - alert: StreamadjMessagesNeverLabelled
        expr: >-
          max by (job, task, tenant) ({__name__=~"streamadj_(tenant_)?selection_uncovered_ratio"}) > 0.1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the messages are of a kind that is next to never labelled. Label a random sample.
