/*
 * frame.h
 *	  The one encoding of all that instances tell each other.
 */
#ifndef ZKL_CORE_FORMAT_FRAME_H
#define ZKL_CORE_FORMAT_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/format/text.h"

#define ZKL_FRAME_NUMBERS 24
#define ZKL_FRAME_TEXTS 4

/* What a frame takes beyond the bytes of its texts, at most. */
#define ZKL_FRAME_OVERHEAD (3 + 10 * (ZKL_FRAME_NUMBERS + ZKL_FRAME_TEXTS))

/* What a frame leaves out reads as zero or empty. What it has too many of is skipped. */
typedef struct ZklFrame
{
	char tag;
	uint64_t numbers[ZKL_FRAME_NUMBERS];
	ZklText texts[ZKL_FRAME_TEXTS];
} ZklFrame;

/* Room enough to write it. */
extern int zkl_frame_bound(const ZklFrame *frame);

/* Returns its length. */
extern int zkl_frame_write(const ZklFrame *frame, char *out);

/* Takes one off the front of the input, into which its texts point. False if there is none. */
extern bool zkl_frame_read(ZklText *input, ZklFrame *frame);

#endif
