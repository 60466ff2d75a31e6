-- Names and timeouts, good and bad.
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\pset null NULL

-- A function that waits cannot answer NULL, so it refuses one.
SELECT zk_lock(NULL);
SELECT zk_lock_shared(NULL);
SELECT zk_lock_all(NULL);
SELECT zk_acquire('a', NULL);
SELECT zk_xact_lock('acct-' || NULL);
SELECT zk_xact_lock_shared(NULL);
SELECT zk_xact_lock_all(NULL);
SELECT zk_xact_acquire(NULL, 2);

-- The others give NULL for NULL.
SELECT zk_try_lock(NULL), zk_unlock(NULL), zk_token(NULL);
SELECT zk_try_lock('a', NULL), zk_try_lock('a', NULL::interval), zk_try_lock('a', NULL::bigint);

-- A name has 1 to 1,000 bytes, and is no number.
SELECT zk_try_xact_lock(repeat('x', 1000)), zk_try_xact_lock(repeat(chr(233), 500));
SELECT zk_lock('');
SELECT zk_lock(repeat('x', 1001));
SELECT zk_lock(repeat(chr(233), 501));
SELECT zk_try_lock(42, 5000);

-- Every try takes every type of timeout.
SELECT zk_try_lock('b', 5000), zk_try_lock('b', '5s'), zk_try_lock('b', interval '5s');
SELECT zk_try_lock_shared('b', 0), zk_try_lock_shared('b', '0'), zk_try_lock_shared('b', interval '0');
SELECT zk_try_xact_lock('b', 1), zk_try_xact_lock('b', '500 ms'), zk_try_xact_lock('b', interval '1 mon');
SELECT zk_try_xact_lock_shared('b', 1), zk_try_xact_lock_shared('b', '1 min'), zk_try_xact_lock_shared('b', interval '1 day');
SELECT zk_try_xact_lock('c', 9223372036854775807);
SELECT zk_unlock_all();

-- Negative timeouts.
SELECT zk_try_lock('a', -1);
SELECT zk_try_lock('a', '-1');
SELECT zk_try_lock('a', '-5s');
SELECT zk_try_lock('a', interval '-1 ms');

-- Unreadable ones.
DO $$
DECLARE
	timeout text;
BEGIN
	FOREACH timeout IN ARRAY ARRAY['', 'soon', '5 parsecs'] LOOP
		BEGIN
			PERFORM zk_try_lock('a', timeout);
			RAISE 'accepted "%"', timeout;
		EXCEPTION WHEN invalid_parameter_value OR invalid_datetime_format THEN
		END;
	END LOOP;
END $$;

-- None of that took the lock.
SELECT zk_unlock('a');
