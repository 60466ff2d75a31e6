-- zk_once, zk_jobs and zk_job_forget within one backend. A tick of 100 years outlasts the test.
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\set ever '''100 years'''
CREATE VIEW outcome AS SELECT name, state, attempt, last_error FROM zk_jobs ORDER BY name;

-- True once. A second call in the transaction repeats the answer, but not for another schedule.
BEGIN;
SELECT zk_once('a', :ever), zk_once('a', :ever);
TABLE outcome;
COMMIT;
SELECT zk_once('a', :ever), zk_once('a', :ever);
SELECT zk_once('a', :ever), zk_once('a', '1 day');
SELECT every, origin = '2001-01-01 00:00+00', tick = origin, state, started <= finished,
	last_success = finished, last_failure, overdue FROM zk_jobs;

-- The schedule is fixed until the job is forgotten. An origin on the same ticks is no change.
SELECT zk_once('a', '1 day');
SELECT zk_once('a', :ever, '2002-01-01 00:00+00');
SELECT zk_once('a', :ever, '1901-01-01 00:00+00');
SELECT zk_job_forget('a'), zk_job_forget('a'), zk_job_forget(NULL) IS NULL;
SELECT zk_once('a', '1 day'), zk_once('a', '24 hours'), zk_job_forget('b');
SELECT zk_job_forget('a');

-- An error, a rollback and a rolled-back savepoint each use up an attempt.
SELECT 1 / (zk_once('a', :ever)::int - 1);
TABLE outcome;
BEGIN;
SELECT zk_once('a', :ever);
ROLLBACK;
TABLE outcome;
BEGIN;
SAVEPOINT outer_one;
SAVEPOINT inner_one;
SELECT zk_once('a', :ever);
RELEASE inner_one;
ROLLBACK TO outer_one;
COMMIT;
TABLE outcome;
SELECT zk_once('a', :ever);
SELECT zk_once('a', :ever, attempts => 4);
TABLE outcome;

-- A savepoint after the call does not. Several jobs can share a transaction.
BEGIN;
SELECT zk_once('b', :ever);
SAVEPOINT later;
SELECT zk_once('c', :ever), zk_once('d', :ever);
ROLLBACK TO later;
SELECT zk_once('b', :ever), zk_once('c', :ever);
COMMIT;
TABLE outcome;
SELECT count(zk_job_forget(name)) FROM zk_jobs;

-- A deferred trigger can start a run, and fail one.
CREATE TABLE work (n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
INSERT INTO work SELECT 1 FROM generate_series(1, 2) WHERE zk_once('a', :ever);
CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql
	AS $$BEGIN PERFORM zk_once('b', '100 years'); RETURN NULL; END$$;
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON work INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION late();
INSERT INTO work VALUES (1);
TABLE outcome;

-- A run cannot be prepared, nor commit once it is forgotten.
BEGIN;
SELECT zk_once('a', :ever);
PREPARE TRANSACTION 'a';
SELECT zk_once('a', :ever), zk_job_forget('a');
SELECT count(zk_job_forget(name)) FROM zk_jobs;

-- Bad calls leave no record.
SELECT zk_once(NULL, :ever);
SELECT zk_once('a', NULL);
SELECT zk_once('a', :ever, timeout => NULL);
SELECT zk_once('', :ever);
SELECT zk_once('a', '0');
SELECT zk_once('a', '-1 day');
SELECT zk_once('a', '-1 month');
SELECT zk_once('a', '1 month 1 day');
SELECT zk_once('a', '101 years');
SELECT zk_once('a', '2147483647 days');
SELECT zk_once('a', :ever, 'infinity');
SELECT zk_once('a', :ever, attempts => 0);
SELECT zk_once('a', :ever, timeout => -1);
SELECT zk_once('a', :ever, timeout => 'soon');
SELECT zk_once('a', :ever, timeout => true);
BEGIN READ ONLY;
SELECT zk_once('a', :ever);
ROLLBACK;
TABLE outcome;

-- Ticks are those of SQL's own arithmetic in UTC, whatever the time zone. Lists any that is not.
SET TimeZone = 'Pacific/Chatham';
CREATE TABLE schedules AS SELECT every || '/' || origin AS name, every::interval, origin::timestamptz
FROM unnest('{7 s, 1 day, 1 week, 36 hours, 1 mon, 5 mons, 1 year}'::text[]) every,
	unnest('{0001-01-31 12:00Z, 1900-02-28 23:59:59Z, 2000-02-29 00:00Z, 2001-01-01 00:00Z,
		2400-12-31 05:00Z, 9999-08-30 00:00Z}'::text[]) origin;
BEGIN;
SELECT count(*) FROM schedules WHERE zk_once(name, every, origin);
SET LOCAL TimeZone = 'UTC';
SELECT name, tick FROM schedules s LEFT JOIN zk_jobs USING (name)
WHERE tick IS DISTINCT FROM CASE WHEN s.every >= '1 mon' THEN
	(SELECT max(t) FROM (SELECT (extract(year FROM age(now(), s.origin)) * 12)::int) a (months),
		generate_series(months - 30, months + 30) n,
		LATERAL (SELECT s.origin + n * interval '1 mon') b (t)
	WHERE t <= now() AND n % (extract(year FROM s.every) * 12 + extract(month FROM s.every)) = 0)
	ELSE to_timestamp(extract(epoch FROM s.origin) + extract(epoch FROM s.every)
		* floor(extract(epoch FROM now() - s.origin) / extract(epoch FROM s.every))) END;
COMMIT;
SELECT count(zk_job_forget(name)) FROM zk_jobs;

-- Markers do not pile up, even those of forgotten jobs.
DO $$BEGIN FOR n IN 1..30 LOOP PERFORM zk_once(n::text, '100 years'); COMMIT; END LOOP; END$$;
SELECT count(*) FROM zk_job_markers;
SELECT count(zk_job_forget(name)) FROM zk_jobs;

-- Anyone may run and list jobs, from any schema. Errors, markers and forgetting are guarded.
CREATE SCHEMA "odd schema";
ALTER EXTENSION zklock SET SCHEMA "odd schema";
CREATE ROLE regress_zklock_runner IN ROLE pg_write_all_data;
SET ROLE regress_zklock_runner;
CREATE TEMPORARY TABLE zk_job_markers (run bigint, job bytea);
SET search_path = pg_temp, "odd schema", public;
SELECT 1 / (zk_once('a', :ever)::int - 1);
SELECT zk_once('a', :ever);
SELECT name, state, attempt, last_error IS NULL FROM zk_jobs;
SELECT count(*) FROM pg_temp.zk_job_markers;
INSERT INTO "odd schema".zk_job_markers VALUES (1, '');
SELECT zk_job_forget('a');
DROP TABLE pg_temp.zk_job_markers;
RESET ROLE;
DROP ROLE regress_zklock_runner;

-- Markers that a crash would lose are refused.
ALTER TABLE zk_job_markers SET UNLOGGED;
SELECT zk_once('b', :ever);
ALTER TABLE zk_job_markers SET LOGGED;
SELECT zk_job_forget('a');
ALTER EXTENSION zklock SET SCHEMA public;
DROP SCHEMA "odd schema";
DROP VIEW outcome;
DROP TABLE work, schedules;
DROP FUNCTION late;
