/*
 * wait.h
 *	  How a backend sleeps until the worker or another backend has news for it.
 */
#ifndef ZKL_BACKEND_PROCESS_WAIT_H
#define ZKL_BACKEND_PROCESS_WAIT_H

typedef enum ZklWaitKind
{
	ZKL_WAIT_FOR_LOCK,
	ZKL_WAIT_FOR_ZOOKEEPER,
	ZKL_WAIT_FOR_REPLICATION
} ZklWaitKind;

/* May return early, so check the condition again. Takes interrupts, and notices a lost client. */
extern void zkl_wait(ZklWaitKind kind, int64 began_us, int64 until_us);

/*
 * Sleeps once, and never throws. Returns false when the caller should give up: at the deadline,
 * soon after a cancel or a termination, or if the postmaster has died. The caller must set the
 * latch afterwards, since this may swallow a wake-up.
 */
extern bool zkl_wait_quietly(int64 until_us);

/*
 * Waits briefly until ZooKeeper has confirmed the releases that a try elsewhere must see. It never
 * throws, and so may run after a commit.
 */
extern void zkl_wait_for_confirmations(void);
extern bool zkl_wait_lacks_confirmations(void);

/* Puts that wait off until the client's command ends, so that many releases share one wait. */
extern void zkl_wait_for_confirmations_later(void);

#endif
