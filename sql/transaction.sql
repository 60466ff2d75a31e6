-- Transaction locks: commit, abort and savepoints.
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

-- Only a holder gets a token, so this lists what is held.
CREATE FUNCTION pg_temp.held() RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
	candidate text;
	held text[] := '{}';
BEGIN
	FOREACH candidate IN ARRAY '{a,b,c}'::text[] LOOP
		BEGIN
			PERFORM zk_token(candidate);
			held := held || candidate;
		EXCEPTION WHEN object_not_in_prerequisite_state THEN
		END;
	END LOOP;
	RETURN held;
END $$;

-- They cannot be unlocked, and work in a read-only transaction.
BEGIN READ ONLY;
SELECT zk_xact_lock('a'), zk_xact_lock_shared('b'), zk_try_xact_lock_shared('c');
SELECT zk_unlock('a'), zk_unlock_shared('b'), zk_unlock_all();
SELECT pg_temp.held();
COMMIT;
SELECT pg_temp.held();

-- The two scopes count apart.
BEGIN;
SELECT zk_lock('a'), zk_try_xact_lock('a'), zk_lock('b'), zk_xact_lock('b');
SELECT zk_unlock('b');
SELECT pg_temp.held();
ROLLBACK;
SELECT pg_temp.held();
SELECT zk_unlock('a');

-- A released savepoint passes its locks to its parent.
BEGIN;
SELECT zk_xact_lock('a');
SAVEPOINT one;
SELECT zk_xact_lock('a'), zk_xact_lock('b');
SAVEPOINT two;
SELECT zk_xact_lock('c');
RELEASE two;
SAVEPOINT three;
ROLLBACK TO three;
SELECT pg_temp.held();
ROLLBACK TO one;
SELECT pg_temp.held();
COMMIT;

-- An exception block is a savepoint, and a procedure's commit is a commit.
DO $$
BEGIN
	PERFORM zk_xact_lock('a');
	BEGIN
		PERFORM zk_xact_lock('b'), zk_lock('c');
		RAISE division_by_zero;
	EXCEPTION WHEN division_by_zero THEN
	END;
	ASSERT pg_temp.held() = '{a,c}';
	COMMIT;
	ASSERT pg_temp.held() = '{c}';
END $$;
SELECT zk_unlock('c');
