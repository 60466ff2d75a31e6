/*
 * frame.h
 *	  Frames, the one encoding of everything that instances tell each other.
 */
#ifndef ZKL_CORE_FORMAT_FRAME_H
#define ZKL_CORE_FORMAT_FRAME_H

#include <stdbool.h>
#include <stdint.h>

#include "core/format/text.h"

#define ZKL_FRAME_NUMBERS 24
#define ZKL_FRAME_TEXTS 4

/* The most bytes that a frame takes beyond those of its texts. */
#define ZKL_FRAME_OVERHEAD (3 + 10 * (ZKL_FRAME_NUMBERS + ZKL_FRAME_TEXTS))

/* Numbers and texts that the input omits read as zero or empty. Surplus ones are skipped. */
typedef struct ZklFrame
{
	char tag;
	uint64_t numbers[ZKL_FRAME_NUMBERS];
	ZklText texts[ZKL_FRAME_TEXTS];
} ZklFrame;

/* An upper bound on the bytes that zkl_frame_write needs for this frame. */
extern int zkl_frame_bound(const ZklFrame *frame);

/* Returns the number of bytes written. */
extern int zkl_frame_write(const ZklFrame *frame, char *out);

/*
 * Takes a frame off the front of the input; the frame's texts point into the input. False if the
 * input does not begin with a whole frame.
 */
extern bool zkl_frame_read(ZklText *input, ZklFrame *frame);

#endif
