# One job is one deployment, and its name begins with "streamadj".
# The model's counters are the same in every process and fall at a rollback, which increase() would take for a reset.
# So they are read as the delta() of their maximum over the processes.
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
        expr: streamadj_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka or cannot catch up. Read its log."

      - alert: StreamadjNoLearner
        expr: max by (job) (streamadj_role{role="learner"} * ignoring (role) streamadj_ready) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No process is a ready learner, so no new message is scored.

      - alert: StreamadjStalled
        expr: streamadj_lag_records > 0 and increase(streamadj_records_total[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has records to read and applies none."

      - alert: StreamadjLagGrowing
        expr: streamadj_lag_records > 10000 and deriv(streamadj_lag_records[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} falls ever further behind. Add scorers."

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
          min by (job) (streamadj_snapshot_age_seconds) > 3 * 3600
          and max by (job) (delta(streamadj_journal_position[1h])) > 0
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
          > max by (job) (increase(streamadj_records_total[15m])) / 2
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
        expr: delta(max by (job, confounder, source) (streamadj_shifts_total)[30m:1m]) > 0
        labels: {severity: info}
        annotations:
          summary: "The label's tie to {{ $labels.confounder }} has shifted, going by the {{ $labels.source }}."

      - alert: StreamadjConfounderMissing
        expr: >-
          max by (job, confounder) (streamadj_confounder_values) < 2
          and on (job) max by (job) (streamadj_learned_total) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.confounder }} has one value or none, so nothing is adjusted for. Check the field's name."

      - alert: StreamadjWarning
        expr: max by (job, kind) (streamadj_warning) == 1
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
            {{- else -}}
            The adjusted model is losing to the plain one. Check with streamadj screen that adjusting pays.
            {{- end }}

      - alert: StreamadjErrorDrift
        expr: delta(max by (job) (streamadj_error_drifts_total)[30m:1m]) > 0
        labels: {severity: info}
        annotations:
          summary: The error rate has changed. Without a confounding shift, suspect concept drift or bad labels.

      - alert: StreamadjAdjustmentHurts
        expr: >-
          avg by (job) (streamadj_recent_accuracy{model="plain"})
          - avg by (job) (streamadj_recent_accuracy{model="adjusted"}) > 0.02
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The plain model has been over two points more accurate for an hour.

      - alert: StreamadjEstimatedAccuracyLow
        expr: >-
          avg by (job) (streamadj_recent_accuracy{model="adjusted"})
          - avg by (job) (streamadj_estimated_accuracy) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Accuracy on new messages looks ten points lower than the labels so far show.

      - alert: StreamadjFallenBack
        expr: >-
          max by (job, confounder) (streamadj_trust) < 0.2
          and max by (job, confounder) (streamadj_worth_adjusting) == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The text is not trusted for {{ $labels.confounder }}, so only labels can show a shift."

      - alert: StreamadjLabelsStopped
        expr: >-
          delta(max by (job) (streamadj_learned_total)[1h:1m]) == 0
          and delta(max by (job) (streamadj_messages_total)[1h:1m]) > 0
          unless max by (job) (streamadj_paused) == 1
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: Messages come, but no label has been learned for a day.

      - alert: StreamadjRepeats
        expr: >-
          delta(max by (job) (streamadj_repeats_total{outcome="scored"})[30m:1m])
          > delta(max by (job) (streamadj_messages_total)[30m:1m]) / 10
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the messages have come before, and may be learned again. Consider skip_repeats.

      - alert: StreamadjPaused
        expr: max by (job) (streamadj_paused) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Learning has been paused for six hours, and its labels are being dropped or held.

      - alert: StreamadjEvicting
        expr: delta(max by (job) (streamadj_expired_messages_total{reason="memory"})[30m:1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages stop waiting for their labels before the horizon, as waiting_mb is full.

      - alert: StreamadjMessagesNeverLabelled
        expr: max by (job) (streamadj_selection_uncovered_ratio) > 0.1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the messages are of a kind that is next to never labelled. Label a random sample.
