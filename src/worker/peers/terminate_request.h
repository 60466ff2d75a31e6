/*
 * terminate_request.h
 *	  What zk_terminate_holder has the holder's own instance do.
 */
#ifndef ZKL_WORKER_PEERS_TERMINATE_REQUEST_H
#define ZKL_WORKER_PEERS_TERMINATE_REQUEST_H

#include "core/peers/message.h"

/* Ends the holder that the question names. False if that hold is already over. */
extern bool zkl_terminate_request_serve(const ZklQuestion *question);

#endif
