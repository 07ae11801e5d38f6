/* PNG files that hold pixels and nothing else: no orientation, profile, time or text of the source.
 * Each encoder appends one whole file to `png`. */
#pragma once

#include "base/buffer.h"
#include "imaging/image.h"
#include "imaging/mask.h"

void png_encode_mask(const Mask *mask, Buffer *png); /* 0 or 255 */
void png_encode_grey8(const uint8_t *values, Size size, Buffer *png);
void png_encode_grey16(const uint16_t *values, Size size, Buffer *png);
void png_encode_image(const Image *image, Buffer *png);

enum {
    /* A note of up to 900 bytes lies within this many bytes of the file's start. */
    PNG_NOTE_WITHIN = 1024
};

/* Adds an ASCII text chunk to a buffer that holds just one of our files. */
void png_add_note(Buffer *png, const char *keyword, const char *text);

/* The text that png_add_note() left, to be freed, or NULL. The start of the file is enough. */
char *png_find_note(Bytes file, const char *keyword);
