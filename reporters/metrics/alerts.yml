# Example alert rules. Set the thresholds to suit your checkpoint interval and latency goals.
groups:
  - name: weir
    rules:
      - alert: WeirJobFailed
        expr: weir_job_phase{phase="failed"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} has failed"
      - alert: WeirJobRestarting
        expr: increase(weir_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} keeps restarting"
      # Output is published by checkpoints. Leave out jobs that have no checkpoint location.
      - alert: WeirNoCheckpoint
        expr: >
          increase(weir_checkpoints_completed_total[5m]) == 0
          unless ignoring (phase) weir_job_phase{phase=~"created|stopped|finished|failed"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} completes no checkpoint"
      - alert: WeirCheckpointsFailing
        expr: increase(weir_checkpoints_failed_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "Checkpoints of {{ $labels.job_name }} keep failing"
      - alert: WeirBackpressure
        expr: max without (subtask) (rate(weir_task_backpressured_seconds_total[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The steps after {{ $labels.task }} cannot keep up"
      - alert: WeirWatermarkLagging
        expr: max without (task, subtask) (weir_watermark_lag_seconds) > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Event time in {{ $labels.job_name }} is over ten minutes behind"
      - alert: WeirBacklogGrowing
        expr: >
          sum without (subtask) (weir_source_backlog_records) > 100000
          and sum without (subtask) (deriv(weir_source_backlog_records[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task }} falls ever further behind its input"
      - alert: WeirLateRecords
        expr: increase(weir_records_late_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Records reach {{ $labels.step }} too late"
      - alert: WeirBadRecords
        expr: increase(weir_records_bad_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.step }} reads input that it cannot decode"
      - alert: WeirSpansDropped
        expr: increase(weir_spans_dropped_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "A trace reporter of {{ $labels.job_name }} loses spans"
