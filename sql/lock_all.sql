-- Several locks at a time within one backend.
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

-- Each distinct name counts once for each call, whatever the array's shape.
SELECT zk_lock_all('{{b, a}, {a, b}}'), zk_try_lock_all('{a}'), zk_try_lock_all('{a, a}', 10),
	zk_try_lock_all('{a}', '1s'), zk_try_lock_all('{a}', interval '1 s');
SELECT count(*) FROM generate_series(1, 5) WHERE zk_unlock('a');
SELECT zk_unlock('a');
SELECT zk_unlock('b'), zk_unlock('b');

SELECT zk_try_lock_all('{}'), zk_try_xact_lock_all('{}', 10), zk_try_lock_all(NULL) IS NULL;

-- An error takes none, and leaves earlier holds as they were.
SELECT zk_lock('a'), zk_acquire('z', 2);
SELECT zk_lock_all('{a, b, NULL}');
SELECT zk_lock_all('{a, b, ""}');
SELECT zk_lock_all('{a, b, z}');
SELECT zk_try_lock_all('{a, b, z}');
SELECT zk_xact_lock_all(array(SELECT generate_series(1, 7501)::text));
SELECT zk_token('b');
SELECT zk_unlock('a'), zk_unlock('a'), zk_release('z');

-- Transaction locks end with their savepoint, and session locks outlast it.
BEGIN;
SELECT zk_xact_lock_all('{a, b}');
SAVEPOINT before;
SELECT zk_try_xact_lock_all('{b, c}'), zk_try_xact_lock_all('{c}', '1s'),
	zk_try_xact_lock_all('{c}', interval '1 s'), zk_lock_all('{d}');
ROLLBACK TO before;
SELECT zk_token('a') > 0, zk_token('b') > 0;
SELECT zk_token('c');
ROLLBACK;
SELECT zk_token('a');
SELECT zk_unlock('d');

-- A shared hold among the names is upgraded.
SELECT zk_lock_shared('b'), zk_lock_all('{a, b, c}');
SELECT zk_unlock('a'), zk_unlock('b'), zk_unlock('c'), zk_unlock_shared('b');
