# For promtool test rules. Each alert fires for the job "sick", and for no other.
rule_files: [../alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'weir_job_phase{job_name="sick", phase="failed"}', values: 0x5 1x30}
      - {series: 'weir_job_phase{job_name="well", phase="failed"}', values: 0x40}
    alert_rule_test:
      - alertname: WeirJobFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job_name: sick, phase: failed, severity: critical}
            exp_annotations: {summary: sick has failed}
  - interval: 1m
    input_series:
      - {series: 'weir_restarts_total{job_name="sick"}', values: 0+1x40}
      - {series: 'weir_restarts_total{job_name="well"}', values: 0x20 1x20}
    alert_rule_test:
      - alertname: WeirJobRestarting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job_name: sick, severity: warning}
            exp_annotations: {summary: sick keeps restarting}
  - interval: 1m
    input_series:
      - {series: 'weir_checkpoints_completed_total{job_name="sick"}', values: 0+6x10 60x30}
      - {series: 'weir_checkpoints_completed_total{job_name="well"}', values: 0+6x40}
      - {series: 'weir_job_phase{job_name="sick", phase="finished"}', values: 0x40}
      - {series: 'weir_job_phase{job_name="well", phase="finished"}', values: 0x40}
      - {series: 'weir_checkpoints_completed_total{job_name="done"}', values: 7x40}
      - {series: 'weir_job_phase{job_name="done", phase="finished"}', values: 1x40}
      - {series: 'weir_job_phase{job_name="done", phase="failed"}', values: 0x40}
    alert_rule_test:
      - alertname: WeirNoCheckpoint
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job_name: sick, severity: critical}
            exp_annotations: {summary: sick completes no checkpoint}
  - interval: 1m
    input_series:
      - {series: 'weir_checkpoints_failed_total{job_name="sick"}', values: 0+1x40}
      - {series: 'weir_checkpoints_failed_total{job_name="well"}', values: 0x20 1x20}
    alert_rule_test:
      - alertname: WeirCheckpointsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job_name: sick, severity: warning}
            exp_annotations: {summary: Checkpoints of sick keep failing}
  - interval: 1m
    input_series:
      - {series: 'weir_task_backpressured_seconds_total{job_name="sick", task="in", subtask="0"}', values: 0+54x40}
      - {series: 'weir_task_backpressured_seconds_total{job_name="well", task="in", subtask="0"}', values: 0+6x40}
    alert_rule_test:
      - alertname: WeirBackpressure
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job_name: sick, task: in, severity: warning}
            exp_annotations: {summary: The steps after in cannot keep up}
  - interval: 1m
    input_series:
      - {series: 'weir_watermark_lag_seconds{job_name="sick", task="in", subtask="0"}', values: 0+60x40}
      - {series: 'weir_watermark_lag_seconds{job_name="well", task="in", subtask="0"}', values: 5x40}
    alert_rule_test:
      - alertname: WeirWatermarkLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job_name: sick, severity: warning}
            exp_annotations: {summary: Event time in sick is over ten minutes behind}
  - interval: 1m
    input_series:
      - {series: 'weir_source_backlog_records{job_name="sick", task="in", subtask="0"}', values: 0+20000x40}
      - {series: 'weir_source_backlog_records{job_name="well", task="in", subtask="0"}', values: 900000-20000x40}
    alert_rule_test:
      - alertname: WeirBacklogGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job_name: sick, task: in, severity: warning}
            exp_annotations: {summary: in falls ever further behind its input}
  - interval: 1m
    input_series:
      - {series: 'weir_records_late_total{job_name="sick", step="sum"}', values: 0x25 1x15}
      - {series: 'weir_records_late_total{job_name="well", step="sum"}', values: 9x40}
    alert_rule_test:
      - alertname: WeirLateRecords
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job_name: sick, step: sum, severity: warning}
            exp_annotations: {summary: Records reach sum too late}
  - interval: 1m
    input_series:
      - {series: 'weir_records_bad_total{job_name="sick", step="in"}', values: 0x25 1x15}
      - {series: 'weir_records_bad_total{job_name="well", step="in"}', values: 9x40}
    alert_rule_test:
      - alertname: WeirBadRecords
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job_name: sick, step: in, severity: warning}
            exp_annotations: {summary: in reads input that it cannot decode}
  - interval: 1m
    input_series:
      - {series: 'weir_spans_dropped_total{job_name="sick"}', values: 0x25 1x15}
      - {series: 'weir_spans_dropped_total{job_name="well"}', values: 9x40}
    alert_rule_test:
      - alertname: WeirSpansDropped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job_name: sick, severity: info}
            exp_annotations: {summary: A trace reporter of sick loses spans}
