# Prometheus rules for the metrics of queries.yaml.
groups:
  - name: zklock
    rules:
      - alert: ZklockDisconnected
        expr: zklock_connected == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot take locks. See last_error in zk_status."
      - alert: ZklockLostLocks
        expr: increase(zklock_lost_locks_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} terminated holders. Its log names the locks."
      - alert: ZklockLongWait
        expr: zklock_oldest_wait_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "A wait on {{ $labels.instance }} is over ten minutes old. See zk_locks."
      - alert: ZklockHolderRunsOn
        expr: zklock_oldest_termination_seconds > 5
        labels: {severity: critical}
        annotations:
          summary: "A terminated holder still runs on {{ $labels.instance }}. See zk_local_locks."
      - alert: ZklockJobMissed
        # The last term sees a change across a gap in the series, which an outage leaves.
        expr: >-
          zklock_job_overdue == 1
          or changes(zklock_job_last_missed_seconds[1h]) > 0
          or zklock_job_last_missed_seconds > max_over_time(zklock_job_last_missed_seconds[7d] offset 1h)
        labels: {severity: warning}
        annotations:
          summary: "A tick of job {{ $labels.job_name }} went by without a run. See zk_job_history."
      - alert: ZklockJobFailed
        expr: zklock_job_failed == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_name }} has failed. See last_error in zk_jobs."
      - alert: ZklockJobInDoubt
        expr: zklock_job_in_doubt == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A tick of job {{ $labels.job_name }} is in doubt. See zk_jobs."
