-- Session locks: counts for each mode, and what ends them.
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

-- Re-entrant; one unlock too many warns.
SELECT zk_lock('a'), zk_try_lock('a');
SELECT zk_unlock('a'), zk_unlock('a');
SELECT zk_unlock('a');

-- Each mode has its own count, and a backend never conflicts with itself.
SELECT zk_lock_shared('a'), zk_try_lock_shared('a');
SELECT zk_unlock('a');
SELECT zk_try_lock('a');
SELECT zk_unlock_shared('a'), zk_unlock_shared('a');
SELECT zk_unlock_shared('a');
SELECT zk_unlock('a');

-- A rollback undoes neither a lock nor an unlock.
BEGIN;
SELECT zk_lock('a');
ROLLBACK;
BEGIN;
SELECT zk_unlock('a');
ROLLBACK;
SELECT zk_unlock('a');

-- zk_unlock_all() and DISCARD ALL end every count.
SELECT zk_lock('a'), zk_lock('a'), zk_lock_shared('b');
SELECT zk_unlock_all();
SELECT zk_unlock('a'), zk_unlock_shared('b');
SELECT zk_lock('a'), zk_lock('a');
DISCARD PLANS;
SELECT zk_unlock('a');
DISCARD ALL;
SELECT zk_unlock('a');

-- A DISCARD ALL that is refused ends nothing.
SELECT zk_lock('a');
BEGIN;
DISCARD ALL;
ROLLBACK;
SELECT zk_unlock('a');
