/*
 * orders.h
 *	  What zk_terminate_holder has the holder's own instance do.
 */
#ifndef ZKL_ORDERS_H
#define ZKL_ORDERS_H

#include "core/letter.h"

/* False if that hold is over. */
extern bool zkl_orders_end_holder(const ZklQuestion *question);

#endif
