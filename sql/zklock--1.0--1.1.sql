\echo Use "ALTER EXTENSION zklock UPDATE TO '1.1'" to load this file. \quit

-- No command adds a column to a function's result, and dropping the function would take its grants
-- and the users' views with it. Those views go on seeing the columns that they were made with.
UPDATE pg_catalog.pg_proc
SET proallargtypes = pg_catalog.array_append(proallargtypes, 'pg_catalog.timestamptz'::pg_catalog.regtype::pg_catalog.oid),
	proargmodes = pg_catalog.array_append(proargmodes, 't'),
	proargnames = pg_catalog.array_append(proargnames, 'terminated_at')
WHERE oid OPERATOR(pg_catalog.=) ANY ('{zk_locks(), zk_local_locks()}'::pg_catalog.regprocedure[]::pg_catalog.oid[]);

CREATE OR REPLACE VIEW zk_locks AS SELECT * FROM zk_locks();
CREATE OR REPLACE VIEW zk_local_locks AS SELECT * FROM zk_local_locks();
