-- The planner and ordinary roles treat the functions as they treat the advisory ones.
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

-- Lists any that is not volatile, or may run in a parallel worker.
SELECT oid::regprocedure FROM pg_proc
WHERE proname ~ '^zk_.*(lock|token)' AND (provolatile <> 'v' OR proparallel = 's');

-- Anyone may lock, but not choose the root.
CREATE ROLE regress_zklock_user;
SET ROLE regress_zklock_user;
SELECT zk_try_lock('a'), zk_token('a') > 0, zk_unlock('a');
SET zklock.root = '/elsewhere';
RESET ROLE;
DROP ROLE regress_zklock_user;
