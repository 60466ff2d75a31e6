-- Every function, view and table of the extension has a comment.
\pset format unaligned
\pset tuples_only on

SELECT count(*) > 0, string_agg(identity, ', ') FILTER (WHERE description IS NULL)
FROM pg_depend
	CROSS JOIN pg_identify_object(classid, objid, 0)
	LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (classid, objid, 0)
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'zklock')
	AND type IN ('function', 'procedure', 'aggregate', 'view', 'table');
