/*
 * frame.c
 *	  Writes and reads frames. This is a stored format, and anybody may have written the input.
 *
 * A frame is a tag byte, a count and that many numbers, then a count and that many texts. A text
 * is a length and its bytes. Counts, numbers and lengths are unsigned LEB128.
 */
#include "core/format/frame.h"

int
zkl_frame_bound(const ZklFrame *frame)
{
	int size = ZKL_FRAME_OVERHEAD;

	for (int i = 0; i < ZKL_FRAME_TEXTS; i++)
		size += frame->texts[i].len;
	return size;
}

static char *
write_number(char *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*out++ = (char) (number | 0x80);
	*out++ = (char) number;
	return out;
}

int
zkl_frame_write(const ZklFrame *frame, char *out)
{
	int numbers = ZKL_FRAME_NUMBERS;
	int texts = ZKL_FRAME_TEXTS;
	char *at = out;

	while (numbers > 0 && frame->numbers[numbers - 1] == 0)
		numbers--;
	while (texts > 0 && frame->texts[texts - 1].len == 0)
		texts--;
	*at++ = frame->tag;
	at = write_number(at, numbers);
	for (int i = 0; i < numbers; i++)
		at = write_number(at, frame->numbers[i]);
	at = write_number(at, texts);
	for (int i = 0; i < texts; i++)
	{
		at = write_number(at, frame->texts[i].len);
		if (frame->texts[i].len > 0)
			memcpy(at, frame->texts[i].bytes, frame->texts[i].len);
		at += frame->texts[i].len;
	}
	return (int) (at - out);
}

static ZklText
take(ZklText *input, int len)
{
	ZklText taken = {input->bytes, len};

	input->bytes += len;
	input->len -= len;
	return taken;
}

static bool
read_number(ZklText *input, uint64_t *number)
{
	*number = 0;
	for (int shift = 0; shift < 64 && input->len > 0; shift += 7)
	{
		unsigned char byte = (unsigned char) take(input, 1).bytes[0];

		*number |= (uint64_t) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

bool
zkl_frame_read(ZklText *input, ZklFrame *frame)
{
	ZklText rest = *input;
	uint64_t count;
	uint64_t number;

	if (rest.len <= 0)
		return false;
	*frame = (ZklFrame){.tag = take(&rest, 1).bytes[0]};
	if (!read_number(&rest, &count))
		return false;
	for (uint64_t i = 0; i < count; i++)
		if (!read_number(&rest, i < ZKL_FRAME_NUMBERS ? &frame->numbers[i] : &number))
			return false;
	if (!read_number(&rest, &count))
		return false;
	for (uint64_t i = 0; i < count; i++)
	{
		ZklText text;

		if (!read_number(&rest, &number) || number > (uint64_t) rest.len)
			return false;
		text = take(&rest, (int) number);
		if (i < ZKL_FRAME_TEXTS)
			frame->texts[i] = text;
	}
	*input = rest;
	return true;
}
