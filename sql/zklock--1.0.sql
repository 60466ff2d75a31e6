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
