-- Semaphores within one backend.
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

-- One permit, re-entrantly, by every form of the call.
SELECT zk_acquire('s', 2), zk_try_acquire('s', 2), zk_try_acquire('s', 2, 10),
	zk_try_acquire('s', 2, '1s'), zk_try_acquire('s', 2, interval '1 s');
SELECT zk_token('s') > 0;
SELECT count(*) FROM generate_series(1, 5) WHERE zk_release('s');
SELECT zk_release('s');

-- A transaction's permit ends with it or its savepoint, and not before.
BEGIN;
SAVEPOINT before;
SELECT zk_xact_acquire('s', 2), zk_try_xact_acquire('s', 2), zk_try_xact_acquire('s', 2, 10),
	zk_try_xact_acquire('s', 2, '1s'), zk_try_xact_acquire('s', 2, interval '1 s');
SELECT zk_release('s'), zk_unlock_all(), zk_token('s') > 0;
ROLLBACK TO before;
SELECT zk_token('s');
ROLLBACK;

-- Callers must agree on the permits while the name is in use, and only then.
SELECT zk_acquire('s', 2);
SELECT zk_acquire('s', 3);
SELECT zk_lock('s');
SELECT zk_xact_lock_shared('s');
SELECT zk_unlock('s');
SELECT zk_release('s'), zk_try_acquire('s', 3), zk_unlock_all(), zk_try_lock('s');

-- A lock is a semaphore of one.
SELECT zk_try_acquire('s', 1), zk_unlock('s'), zk_release('s');
SELECT zk_token('s');

SELECT zk_acquire('s', 0);
SELECT zk_acquire('s', -1);
SELECT zk_acquire('s', 10001);
SELECT zk_try_acquire('s', 10000), zk_release('s');
SELECT zk_try_acquire('s', NULL) IS NULL, zk_try_acquire(NULL, 2) IS NULL, zk_release(NULL) IS NULL;
