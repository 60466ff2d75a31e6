/*
 * tamper.c
 *	  The faults that destroy znodes.
 */
#include "faults.h"
#include "ledger.h"

void
tamper_wipe(const Strike *strike)
{
	Transaction *txn = tree_begin();

	ensemble_lose_leader(sim.now_us, strike->until_us);
	for (int lock = 0; lock < setup.locks; lock++)
	{
		ledger.tampered_us[lock] = sim.now_us;
		EACH_ZNODE(node, lock)
		{
			if (node->fate == FATE_ALIVE)
				tree_delete(txn, node, FATE_ROBBED);
		}
	}
	EACH_ZNODE(node, POSITIONS)
	{
		if (node->fate == FATE_ALIVE && node->owner != NULL)
			tree_delete(txn, node, FATE_ROBBED);
	}
	for (Session *session = ensemble.sessions; session != NULL; session = session->older)
	{
		if (!session->alive)
			continue;
		session->ended_zxid = txn->zxid;
		session->ended_us = sim.now_us;
		session->alive = false;
	}
	tree.wiped_zxid = txn->zxid;
	tree.has_root = false;
	ledger.root_was_missing = true;
	ensemble_commit(txn);
}

static void
rob(const Strike *strike, bool everything)
{
	Transaction *txn = tree_begin();
	int spared = everything ? 0 : (int) sim_between(0, tree_count_children(strike->lock, LATEST));

	ledger.tampered_us[strike->lock] = sim.now_us;
	EACH_ZNODE(node, strike->lock)
	{
		if (node->fate == FATE_ALIVE && (everything || (node->owner != NULL && --spared == 0)))
			tree_delete(txn, node, FATE_ROBBED);
	}
	ensemble_commit(txn);
}

void
tamper_delete_ticket(const Strike *strike)
{
	rob(strike, false);
}

void
tamper_delete_directory(const Strike *strike)
{
	rob(strike, true);
}
