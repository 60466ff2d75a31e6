-- Fencing tokens within one backend.
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

SELECT zk_token('a');

-- The same throughout a hold.
SELECT zk_lock('a');
SELECT zk_token('a') AS first \gset
SELECT zk_lock('a'), zk_xact_lock('a'), zk_token('a') = :first;
SELECT zk_unlock('a'), zk_token('a') = :first;

-- A downgrade is the same hold; an upgrade is a new one.
SELECT zk_lock_shared('a'), zk_unlock('a'), zk_token('a') = :first;
SELECT zk_lock('a');
SELECT zk_token('a') AS upgraded \gset
SELECT :upgraded > :first;

-- So is taking the lock again.
SELECT zk_unlock_all(), zk_lock('a'), zk_token('a') > :upgraded;
SELECT zk_unlock('a');
SELECT zk_token('a');
