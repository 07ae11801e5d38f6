/* The chunks of a PNG file: a length, a four-letter type, data, and a checksum of the last two. */
#pragma once

#include "base/buffer.h"
#include "imaging/geometry.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

enum {
    PNG_SIGNATURE_SIZE = sizeof PNG_SIGNATURE - 1,
    PNG_CHUNK_OVERHEAD = 12,
    PNG_HEADER_SIZE = 13,
};

enum {
    PNG_GREY = 0,
    PNG_RGB = 2,
    PNG_INDEXED = 3,
    PNG_RGBA = 6,
};

/* What a row's bytes are differences from. */
enum {
    PNG_FILTER_NONE,
    PNG_FILTER_SUB,
    PNG_FILTER_UP,
    PNG_FILTER_AVERAGE,
    PNG_FILTER_PAETH,
};

typedef struct {
    Size size;
    int bit_depth, colour;
    bool interlaced;
} PngHeader;

bool png_read_header(Bytes file, PngHeader *header);

/* Appends the compressed pixels, as far as their chunks are whole. */
void png_gather_pixel_data(Bytes file, Buffer *stream);

/* The data of the first such chunk that lies whole before the pixels; NULL data if there is none.
 */
Bytes png_chunk_find(Bytes file, const char *type);

/* Between these two calls, append the chunk's data. The second takes what the first returned. */
size_t png_chunk_begin(Buffer *png, const char *type);
void png_chunk_end(Buffer *png, size_t chunk);

/* Appends a copy of a palette file in which entry i is the grey i, so that a decoder that only
 * gives colours gives the indices. */
void png_expose_indices(Bytes file, Buffer *copy);

static inline uint32_t load_big_endian(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

void append_big_endian(Buffer *buffer, uint32_t value);
