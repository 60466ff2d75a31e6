-- The planner and ordinary roles treat the functions as they treat the advisory ones.
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

-- Lists any that is not volatile, or may run in a parallel worker.
SELECT oid::regprocedure FROM pg_proc
WHERE proname ~ '^zk_.*(lock|token)' AND (provolatile <> 'v' OR proparallel = 's');

-- A try comes after the other conditions, wherever it is written, and so locks only what it returns.
CREATE TABLE tasks AS SELECT id FROM generate_series(1, 1000) id;
CREATE FUNCTION is_even(n integer) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN n % 2 = 0; END';
BEGIN;
SELECT id FROM tasks WHERE (id + 0 = 500 OR id + 0 > 900) AND zk_try_xact_lock('job-' || id) LIMIT 1;
SELECT id FROM tasks WHERE zk_try_xact_lock_shared('even-' || id, '1s') AND is_even(id) LIMIT 1;
SELECT name FROM zk_local_locks ORDER BY 1;
COMMIT;
DROP TABLE tasks;
DROP FUNCTION is_even;

-- Anyone may lock, but not choose the root.
CREATE ROLE regress_zklock_user;
SET ROLE regress_zklock_user;
SELECT zk_try_lock('a'), zk_token('a') > 0, zk_unlock('a');
SET zklock.root = '/elsewhere';
RESET ROLE;
DROP ROLE regress_zklock_user;
