# For postgres_exporter --extend.query-path; docs/operations.md has the set-up and the versions tried.
# Change "public" if the extension is in another schema. The first two queries do not ask ZooKeeper.

zklock:
  query: |
    SELECT
      connected::int AS connected,
      locks_held,
      locks_awaited,
      (locks_held + locks_awaited)::float8 / max_locks AS table_use_ratio,
      path_bytes::float8 / path_budget AS path_use_ratio,
      local_grants AS local_grants_total,
      zookeeper_grants AS zookeeper_grants_total,
      refusals AS refusals_total,
      timeouts AS timeouts_total,
      wait_time_us / 1e6::float8 AS wait_seconds_total,
      lost_locks AS lost_locks_total,
      deadlocks AS deadlocks_total,
      deadlock_checks AS deadlock_checks_total,
      reconnects AS reconnects_total,
      expired_sessions AS expired_sessions_total
    FROM public.zk_status
  master: true
  metrics:
    - connected: {usage: GAUGE, description: "1 while a lock can be had"}
    - locks_held: {usage: GAUGE, description: "Locks held on this instance"}
    - locks_awaited: {usage: GAUGE, description: "Locks awaited on this instance"}
    - table_use_ratio: {usage: GAUGE, description: "Share of zklock.max_locks in use"}
    - path_use_ratio: {usage: GAUGE, description: "Share of the path budget in use"}
    - local_grants_total: {usage: COUNTER, description: "Grants on a ticket that had served before"}
    - zookeeper_grants_total: {usage: COUNTER, description: "Grants that needed a new ticket"}
    - refusals_total: {usage: COUNTER, description: "Tries without a timeout that gave false"}
    - timeouts_total: {usage: COUNTER, description: "Waits ended by a try's timeout or lock_timeout"}
    - wait_seconds_total: {usage: COUNTER, description: "Time spent in waits that have ended"}
    - lost_locks_total: {usage: COUNTER, description: "Locks lost, with their holders terminated"}
    - deadlocks_total: {usage: COUNTER, description: "Victims of deadlocks"}
    - deadlock_checks_total: {usage: COUNTER, description: "Searches for a deadlock"}
    - reconnects_total: {usage: COUNTER, description: "Connections after the first"}
    - expired_sessions_total: {usage: COUNTER, description: "ZooKeeper sessions that expired"}

zklock_oldest:
  query: |
    SELECT
      coalesce(extract(epoch FROM clock_timestamp() - min(since) FILTER (WHERE granted)), 0)::float8
        AS hold_seconds,
      coalesce(extract(epoch FROM clock_timestamp() - min(since) FILTER (WHERE NOT granted)), 0)::float8
        AS wait_seconds,
      coalesce(extract(epoch FROM clock_timestamp() - min(terminated_at)), 0)::float8
        AS termination_seconds
    FROM public.zk_local_locks
  master: true
  metrics:
    - hold_seconds: {usage: GAUGE, description: "Age of the oldest hold on this instance"}
    - wait_seconds: {usage: GAUGE, description: "Age of the oldest wait on this instance"}
    - termination_seconds: {usage: GAUGE, description: "How long a terminated holder has run on"}

# Every instance shows all jobs under its root. This one does ask ZooKeeper, while that is possible.
zklock_job:
  query: |
    SELECT
      name AS job_name,
      bool_or(overdue)::int AS overdue,
      bool_or(state = 'failed')::int AS failed,
      bool_or(state = 'in doubt')::int AS in_doubt,
      coalesce(extract(epoch FROM max(last_missed)), 0)::float8 AS last_missed_seconds
    FROM public.zk_jobs
    WHERE (SELECT connected FROM public.zk_status)
    GROUP BY name
  master: true
  metrics:
    - job_name: {usage: LABEL, description: "The job's name"}
    - overdue: {usage: GAUGE, description: "1 once a whole tick has gone by without a committed run"}
    - failed: {usage: GAUGE, description: "1 while the latest attempt has failed"}
    - in_doubt: {usage: GAUGE, description: "1 while a tick is in doubt"}
    - last_missed_seconds: {usage: GAUGE, description: "The latest tick that a later one overtook, or 0"}
