/*
 * foreign_tables.c
 *	  Looks for foreign tables in a plan, and among the transaction's locks.
 *
 * They matter because a wrapper such as postgres_fdw commits its remote side on its own, shortly
 * before the local commit.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_foreign_table.h"
#include "nodes/parsenodes.h"
#include "storage/lock.h"
#include "utils/snapmgr.h"

#include "backend/lock/foreign_tables.h"
#include "shared/compat.h"

bool
zkl_foreign_tables_may_be_used(const PlannedStmt *statement)
{
	ListCell *cell;

	if (statement->commandType == CMD_UTILITY)
		return IsA(statement->utilityStmt, CopyStmt) || IsA(statement->utilityStmt, TruncateStmt);

	/* A partitioned table counts, since the partitions that rows go to are not in the plan. */
	foreach(cell, statement->rtable)
	{
		char kind = lfirst_node(RangeTblEntry, cell)->relkind;

		if (kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_PARTITIONED_TABLE)
			return true;
	}
	return false;
}

/* TRUNCATE takes AccessExclusiveLock, and every other write RowExclusiveLock. */
static bool
is_locked_for_writing(Oid table)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	return zkl_lock_held_by_me(&tag, RowExclusiveLock) ||
		   zkl_lock_held_by_me(&tag, AccessExclusiveLock);
}

/*
 * The transaction's relation locks show even the writes made before zklock was first used.
 * SnapshotAny includes the tables that have been dropped since.
 */
bool
zkl_foreign_tables_are_written(void)
{
	Relation catalog = table_open(ForeignTableRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, SnapshotAny, 0, NULL);
	bool is_written = false;
	HeapTuple row;

	while (!is_written && (row = systable_getnext(scan)) != NULL)
		is_written = is_locked_for_writing(((Form_pg_foreign_table) GETSTRUCT(row))->ftrelid);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return is_written;
}
