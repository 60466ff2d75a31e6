\echo Use "CREATE EXTENSION zklock" to load this file. \quit

-- Exclusive locks

CREATE FUNCTION zk_lock(name text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_lock(text) IS 'wait for an exclusive session lock';

CREATE FUNCTION zk_try_lock(name text) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock(text) IS 'try for an exclusive session lock';

CREATE FUNCTION zk_try_lock(name text, timeout interval) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_lock_interval' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock(text, interval) IS 'try for an exclusive session lock, with a timeout';

CREATE FUNCTION zk_try_lock(name text, timeout bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_lock_bigint' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock(text, bigint) IS 'try for an exclusive session lock, with a timeout in milliseconds';

CREATE FUNCTION zk_try_lock(name text, timeout text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_lock_text' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock(text, text) IS 'try for an exclusive session lock, with a timeout as text';

CREATE FUNCTION zk_xact_lock(name text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_xact_lock(text) IS 'wait for an exclusive transaction lock';

CREATE FUNCTION zk_try_xact_lock(name text) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock(text) IS 'try for an exclusive transaction lock';

CREATE FUNCTION zk_try_xact_lock(name text, timeout interval) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_lock_interval' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock(text, interval) IS 'try for an exclusive transaction lock, with a timeout';

CREATE FUNCTION zk_try_xact_lock(name text, timeout bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_lock_bigint' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock(text, bigint) IS 'try for an exclusive transaction lock, with a timeout in milliseconds';

CREATE FUNCTION zk_try_xact_lock(name text, timeout text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_lock_text' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock(text, text) IS 'try for an exclusive transaction lock, with a timeout as text';

-- Shared locks

CREATE FUNCTION zk_lock_shared(name text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_lock_shared(text) IS 'wait for a shared session lock';

CREATE FUNCTION zk_try_lock_shared(name text) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock_shared(text) IS 'try for a shared session lock';

CREATE FUNCTION zk_try_lock_shared(name text, timeout interval) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_lock_shared_interval' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock_shared(text, interval) IS 'try for a shared session lock, with a timeout';

CREATE FUNCTION zk_try_lock_shared(name text, timeout bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_lock_shared_bigint' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock_shared(text, bigint) IS 'try for a shared session lock, with a timeout in milliseconds';

CREATE FUNCTION zk_try_lock_shared(name text, timeout text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_lock_shared_text' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock_shared(text, text) IS 'try for a shared session lock, with a timeout as text';

CREATE FUNCTION zk_xact_lock_shared(name text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_xact_lock_shared(text) IS 'wait for a shared transaction lock';

CREATE FUNCTION zk_try_xact_lock_shared(name text) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock_shared(text) IS 'try for a shared transaction lock';

CREATE FUNCTION zk_try_xact_lock_shared(name text, timeout interval) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_lock_shared_interval' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock_shared(text, interval) IS 'try for a shared transaction lock, with a timeout';

CREATE FUNCTION zk_try_xact_lock_shared(name text, timeout bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_lock_shared_bigint' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock_shared(text, bigint) IS 'try for a shared transaction lock, with a timeout in milliseconds';

CREATE FUNCTION zk_try_xact_lock_shared(name text, timeout text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_lock_shared_text' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock_shared(text, text) IS 'try for a shared transaction lock, with a timeout as text';

-- Several locks, all or none

CREATE FUNCTION zk_lock_all(names text[]) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_lock_all(text[]) IS 'wait for several exclusive session locks';

CREATE FUNCTION zk_try_lock_all(names text[]) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock_all(text[]) IS 'try for several exclusive session locks';

CREATE FUNCTION zk_try_lock_all(names text[], timeout interval) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_lock_all_interval' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock_all(text[], interval) IS 'try for several exclusive session locks, with a timeout';

CREATE FUNCTION zk_try_lock_all(names text[], timeout bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_lock_all_bigint' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock_all(text[], bigint) IS 'try for several exclusive session locks, with a timeout in milliseconds';

CREATE FUNCTION zk_try_lock_all(names text[], timeout text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_lock_all_text' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_lock_all(text[], text) IS 'try for several exclusive session locks, with a timeout as text';

CREATE FUNCTION zk_xact_lock_all(names text[]) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_xact_lock_all(text[]) IS 'wait for several exclusive transaction locks';

CREATE FUNCTION zk_try_xact_lock_all(names text[]) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock_all(text[]) IS 'try for several exclusive transaction locks';

CREATE FUNCTION zk_try_xact_lock_all(names text[], timeout interval) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_lock_all_interval' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock_all(text[], interval) IS 'try for several exclusive transaction locks, with a timeout';

CREATE FUNCTION zk_try_xact_lock_all(names text[], timeout bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_lock_all_bigint' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock_all(text[], bigint) IS 'try for several exclusive transaction locks, with a timeout in milliseconds';

CREATE FUNCTION zk_try_xact_lock_all(names text[], timeout text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_lock_all_text' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_lock_all(text[], text) IS 'try for several exclusive transaction locks, with a timeout as text';

-- Semaphores

CREATE FUNCTION zk_acquire(name text, permits integer) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_acquire(text, integer) IS 'wait for a session permit';

CREATE FUNCTION zk_try_acquire(name text, permits integer) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_acquire(text, integer) IS 'try for a session permit';

CREATE FUNCTION zk_try_acquire(name text, permits integer, timeout interval) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_acquire_interval' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_acquire(text, integer, interval) IS 'try for a session permit, with a timeout';

CREATE FUNCTION zk_try_acquire(name text, permits integer, timeout bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_acquire_bigint' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_acquire(text, integer, bigint) IS 'try for a session permit, with a timeout in milliseconds';

CREATE FUNCTION zk_try_acquire(name text, permits integer, timeout text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_acquire_text' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_acquire(text, integer, text) IS 'try for a session permit, with a timeout as text';

CREATE FUNCTION zk_xact_acquire(name text, permits integer) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_xact_acquire(text, integer) IS 'wait for a transaction permit';

CREATE FUNCTION zk_try_xact_acquire(name text, permits integer) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_acquire(text, integer) IS 'try for a transaction permit';

CREATE FUNCTION zk_try_xact_acquire(name text, permits integer, timeout interval) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_acquire_interval' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_acquire(text, integer, interval) IS 'try for a transaction permit, with a timeout';

CREATE FUNCTION zk_try_xact_acquire(name text, permits integer, timeout bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_acquire_bigint' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_acquire(text, integer, bigint) IS 'try for a transaction permit, with a timeout in milliseconds';

CREATE FUNCTION zk_try_xact_acquire(name text, permits integer, timeout text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'zk_try_xact_acquire_text' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_try_xact_acquire(text, integer, text) IS 'try for a transaction permit, with a timeout as text';

-- Scheduled jobs

-- Only the extension's C code uses it. Row security keeps out even those with a blanket grant.
CREATE TABLE zk_job_markers (run bigint NOT NULL, job bytea NOT NULL) USING heap;
ALTER TABLE zk_job_markers ENABLE ROW LEVEL SECURITY, REPLICA IDENTITY FULL;
COMMENT ON TABLE zk_job_markers IS 'internal: proof that recent runs of zk_once have committed';

CREATE FUNCTION zk_once(name text, every interval, origin timestamptz DEFAULT '2001-01-01 00:00+00',
	attempts integer DEFAULT 3, timeout anycompatible DEFAULT 'none'::text) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION zk_once(text, interval, timestamptz, integer, anycompatible)
	IS 'true in at most one committed transaction for each tick, across all instances';

CREATE FUNCTION zk_job_forget(name text) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
REVOKE ALL ON FUNCTION zk_job_forget(text) FROM PUBLIC;
COMMENT ON FUNCTION zk_job_forget(text) IS 'drop the record of a job, once it is not running';

CREATE FUNCTION zk_jobs() RETURNS TABLE (name text, every interval, origin timestamptz,
	tick timestamptz, state text, instance text, attempt integer, started timestamptz,
	finished timestamptz, last_success timestamptz, last_failure timestamptz, last_error text,
	overdue boolean)
	AS 'MODULE_PATHNAME' LANGUAGE C PARALLEL RESTRICTED ROWS 20;
COMMENT ON FUNCTION zk_jobs() IS 'the rows of the view zk_jobs';

CREATE VIEW zk_jobs AS SELECT * FROM zk_jobs();
GRANT SELECT ON zk_jobs TO PUBLIC;
COMMENT ON VIEW zk_jobs IS 'the latest tick of each job, and its earlier ticks that are in doubt';

-- Release and fencing

CREATE FUNCTION zk_unlock(name text) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_unlock(text) IS 'release an exclusive session lock';

CREATE FUNCTION zk_unlock_shared(name text) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_unlock_shared(text) IS 'release a shared session lock';

CREATE FUNCTION zk_release(name text) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_release(text) IS 'release a session permit';

CREATE FUNCTION zk_unlock_all() RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_unlock_all() IS 'release all session locks and permits';

CREATE FUNCTION zk_token(name text) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_token(text) IS 'the fencing token of a lock that the caller holds';

-- Seeing and acting

CREATE FUNCTION zk_locks() RETURNS TABLE (
	name text, mode text, granted boolean, instance text, pid integer,
	usename text, datname text, application_name text, scope text, hold_count bigint,
	since timestamptz, queue_position integer, blocked_by text[], permits integer,
	root text, ticket text)
	AS 'MODULE_PATHNAME' LANGUAGE C PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_locks() IS 'the rows of the view zk_locks';

CREATE VIEW zk_locks AS SELECT * FROM zk_locks();
COMMENT ON VIEW zk_locks IS 'every holder and waiter in the cluster';

CREATE FUNCTION zk_local_locks() RETURNS TABLE (
	name text, mode text, granted boolean, instance text, pid integer,
	usename text, datname text, application_name text, scope text, hold_count bigint,
	since timestamptz, queue_position integer, blocked_by text[], permits integer,
	root text, ticket text)
	AS 'MODULE_PATHNAME' LANGUAGE C PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_local_locks() IS 'the rows of the view zk_local_locks';

CREATE VIEW zk_local_locks AS SELECT * FROM zk_local_locks();
COMMENT ON VIEW zk_local_locks IS 'the holders and waiters on this instance, without asking ZooKeeper';

CREATE FUNCTION zk_status() RETURNS TABLE (
	instance text, session text, connected boolean, server text,
	session_timeout interval, lease_left interval, last_error text,
	locks_held bigint, locks_awaited bigint, max_locks bigint,
	path_bytes bigint, path_budget bigint, local_grants bigint, zookeeper_grants bigint,
	refusals bigint, timeouts bigint, wait_time_us bigint, lost_locks bigint, deadlocks bigint,
	deadlock_checks bigint, reconnects bigint, expired_sessions bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION zk_status() IS 'the rows of the view zk_status';

CREATE VIEW zk_status AS SELECT * FROM zk_status();
COMMENT ON VIEW zk_status IS 'the connection and the counters of this instance';

CREATE FUNCTION zk_instances() RETURNS TABLE (
	instance text, session text, is_local boolean, answering boolean,
	locks_held bigint, locks_awaited bigint, max_locks bigint,
	path_bytes bigint, path_budget bigint, local_grants bigint, zookeeper_grants bigint,
	refusals bigint, timeouts bigint, wait_time_us bigint, lost_locks bigint, deadlocks bigint,
	deadlock_checks bigint, reconnects bigint, expired_sessions bigint)
	AS 'MODULE_PATHNAME' LANGUAGE C PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_instances() IS 'the rows of the view zk_instances';

CREATE VIEW zk_instances AS SELECT * FROM zk_instances();
COMMENT ON VIEW zk_instances IS 'every instance in the cluster, and its counters';

GRANT SELECT ON zk_locks, zk_local_locks, zk_status, zk_instances TO PUBLIC;

CREATE FUNCTION zk_terminate_holder(name text) RETURNS integer
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_terminate_holder(text) IS 'terminate the holders of a lock on any instance, and count them';
REVOKE EXECUTE ON FUNCTION zk_terminate_holder(text) FROM PUBLIC;
