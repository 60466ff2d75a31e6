\echo Use "ALTER EXTENSION zklock UPDATE TO '1.1'" to load this file. \quit

-- Names are qualified where an object in the extension's schema could be a closer match.
DO $$
DECLARE
	member record;
BEGIN
	FOR member IN
		SELECT p.oid::regprocedure AS signature, p.prorettype = 'void'::regtype::oid AS waits
		FROM pg_proc p
		JOIN pg_depend d ON d.classid = 'pg_proc'::regclass::oid AND d.objid = p.oid AND d.deptype = 'e'
		JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'zklock'
		WHERE NOT p.proretset AND p.pronargs > 0::int2
	LOOP
		-- The planner tests the cheapest condition first, and these must see only rows that pass
		-- all others. The cost is realistic for a round trip to ZooKeeper.
		EXECUTE pg_catalog.format('ALTER FUNCTION %s COST 10000', member.signature);

		-- A strict function is skipped for a null, and a void one would then seem to have locked.
		IF member.waits THEN
			EXECUTE pg_catalog.format('ALTER FUNCTION %s CALLED ON NULL INPUT', member.signature);
		END IF;
	END LOOP;
END $$;

-- No command adds a column to a function's result, and dropping the function would take its grants
-- and the users' views with it. Those views go on seeing the columns that they were made with.
UPDATE pg_proc
SET proallargtypes = pg_catalog.array_append(proallargtypes, 'timestamptz'::regtype::oid),
	proargmodes = pg_catalog.array_append(proargmodes, 't'::"char"),
	proargnames = pg_catalog.array_append(proargnames, 'terminated_at'::text)
WHERE oid IN ('zk_locks()'::regprocedure::oid, 'zk_local_locks()'::regprocedure::oid);

CREATE OR REPLACE VIEW zk_locks AS SELECT * FROM zk_locks();
CREATE OR REPLACE VIEW zk_local_locks AS SELECT * FROM zk_local_locks();

CREATE FUNCTION zk_check() RETURNS TABLE (item text, ok boolean, detail text, hint text)
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 12;
COMMENT ON FUNCTION zk_check() IS 'try out each part of the set-up, with a hint for what fails';

-- The planner puts these in the place of PostgreSQL's advisory lock functions. They keep those
-- functions' cost and parallel safety, so that the plan stays the same.
CREATE FUNCTION zk_advisory_void(original regprocedure) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_advisory_void(regprocedure) IS 'stand in for a pg_advisory function';

CREATE FUNCTION zk_advisory_void(original regprocedure, key bigint) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_advisory_void(regprocedure, bigint) IS 'stand in for a pg_advisory function';

CREATE FUNCTION zk_advisory_void(original regprocedure, key1 integer, key2 integer) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_advisory_void(regprocedure, integer, integer) IS 'stand in for a pg_advisory function';

CREATE FUNCTION zk_advisory_bool(original regprocedure, key bigint) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_advisory_bool(regprocedure, bigint) IS 'stand in for a pg_advisory function';

CREATE FUNCTION zk_advisory_bool(original regprocedure, key1 integer, key2 integer) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION zk_advisory_bool(regprocedure, integer, integer) IS 'stand in for a pg_advisory function';

-- Each checks the right to call its original, so default privileges must not keep anybody out.
GRANT EXECUTE ON FUNCTION zk_advisory_void(regprocedure), zk_advisory_void(regprocedure, bigint),
	zk_advisory_void(regprocedure, integer, integer), zk_advisory_bool(regprocedure, bigint),
	zk_advisory_bool(regprocedure, integer, integer) TO PUBLIC;

-- Jobs

CREATE PROCEDURE zk_run(name text, every interval, command text,
	origin timestamptz DEFAULT '2001-01-01 00:00+00', attempts integer DEFAULT 3,
	timeout anycompatible DEFAULT 'none'::text, wait boolean DEFAULT true)
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE zk_run(text, interval, text, timestamptz, integer, anycompatible, boolean)
	IS 'run a command on one instance for each tick';

CREATE FUNCTION zk_try_once(name text, every interval,
	origin timestamptz DEFAULT '2001-01-01 00:00+00', attempts integer DEFAULT 3) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C COST 10000;
COMMENT ON FUNCTION zk_try_once(text, interval, timestamptz, integer)
	IS 'as zk_once, but false at once while another caller runs the job';

CREATE FUNCTION zk_job_alter(name text, every interval DEFAULT NULL, origin timestamptz DEFAULT NULL,
	owner name DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C COST 10000;
REVOKE ALL ON FUNCTION zk_job_alter(text, interval, timestamptz, name) FROM PUBLIC;
COMMENT ON FUNCTION zk_job_alter(text, interval, timestamptz, name)
	IS 'change the schedule or the owner of a job, and keep its record';

UPDATE pg_proc
SET proallargtypes = pg_catalog.array_cat(proallargtypes,
		ARRAY['timestamptz'::regtype::oid, 'text'::regtype::oid]),
	proargmodes = pg_catalog.array_cat(proargmodes, '{t,t}'::"char"[]),
	proargnames = pg_catalog.array_cat(proargnames, '{last_missed,owner}'::text[])
WHERE oid = 'zk_jobs()'::regprocedure::oid;

CREATE OR REPLACE VIEW zk_jobs AS SELECT * FROM zk_jobs();

CREATE FUNCTION zk_job_history() RETURNS TABLE (name text, tick timestamptz, attempt integer,
	state text, instance text, started timestamptz, finished timestamptz, error text)
	AS 'MODULE_PATHNAME' LANGUAGE C PARALLEL RESTRICTED ROWS 400;
COMMENT ON FUNCTION zk_job_history() IS 'the rows of the view zk_job_history';

CREATE VIEW zk_job_history AS SELECT * FROM zk_job_history();
GRANT SELECT ON zk_job_history TO PUBLIC;
COMMENT ON VIEW zk_job_history IS 'the last 20 runs of each job, on any instance';
