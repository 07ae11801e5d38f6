#include "imaging/png.h"

#include <assert.h>
#include <endian.h>
#include <libdeflate.h>
#include <string.h>

#include "base/memory.h"
#include "base/vectorize.h"
#include "imaging/png_chunk.h"
#include "imaging/run_deflate.h"

enum {
    HEADER_END = PNG_SIGNATURE_SIZE + PNG_CHUNK_OVERHEAD + PNG_HEADER_SIZE,
    DEFLATE_LEVEL = 1, /* the fastest: these files are made for each request */
};

/* Returns the open chunk of pixel data. */
static size_t begin_file(Buffer *png, Size size, uint8_t bit_depth, uint8_t colour)
{
    buffer_append(png, PNG_SIGNATURE, PNG_SIGNATURE_SIZE);
    size_t header = png_chunk_begin(png, "IHDR");
    append_big_endian(png, size.width);
    append_big_endian(png, size.height);
    const uint8_t layout[] = {bit_depth, colour, 0, 0, 0};
    buffer_append(png, layout, sizeof layout);
    png_chunk_end(png, header);
    return png_chunk_begin(png, "IDAT");
}

static void end_file(Buffer *png, size_t pixel_chunk)
{
    png_chunk_end(png, pixel_chunk);
    png_chunk_end(png, png_chunk_begin(png, "IEND"));
}

/* Each row starts with its filter's number, and "none" is 0: one more byte of background. */
void png_encode_mask(const Mask *mask, Buffer *png)
{
    size_t chunk = begin_file(png, mask->size, 8, PNG_GREY);
    RunDeflater deflater = run_deflate_begin(png);
    size_t stride = 1 + (size_t)mask->size.width, written = 0;
    for (size_t i = 0; i < mask->count; i++) {
        Run run = mask->runs[i];
        size_t row = run.y * stride + 1;
        run_deflate_add(&deflater, 0, row + run.start - written);
        run_deflate_add(&deflater, 255, run.end - run.start);
        written = row + run.end;
    }
    run_deflate_add(&deflater, 0, mask->size.height * stride - written);
    run_deflate_end(&deflater);
    end_file(png, chunk);
}

/* With `swap` 1, the two bytes of each sample change places. */
static inline void subtract_with(const uint8_t *restrict row, const uint8_t *restrict above,
                                 uint8_t *restrict difference, size_t size, size_t swap)
{
    for (size_t i = 0; i < size; i += 1 + swap) {
        difference[i] = row[i + swap] - above[i + swap];
        difference[i + swap] = row[i] - above[i];
    }
}

VECTOR_CLONES static void subtract_row(const uint8_t *row, const uint8_t *above,
                                       uint8_t *difference, size_t size, int bit_depth)
{
    if (bit_depth == 16 && BYTE_ORDER == LITTLE_ENDIAN)
        subtract_with(row, above, difference, size, 1);
    else
        subtract_with(row, above, difference, size, 0);
}

static void append_compressed(Buffer *png, const uint8_t *data, size_t size)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(DEFLATE_LEVEL);
    assert(compressor);
    size_t bound = libdeflate_zlib_compress_bound(compressor, size);
    uint8_t *room = buffer_reserve(png, bound);
    png->size += libdeflate_zlib_compress(compressor, data, size, room, bound);
    libdeflate_free_compressor(compressor);
}

static void encode(const void *samples, Size size, int bit_depth, int colour, Buffer *png)
{
    size_t row_size = (size_t)size.width * (colour == PNG_RGB ? RGB : 1) * bit_depth / 8;
    size_t stride = 1 + row_size;
    uint8_t *filtered = xmalloc(stride * size.height);
    uint8_t *zeros = xcalloc(row_size, 1);
    for (int y = 0; y < size.height; y++) {
        const uint8_t *row = (const uint8_t *)samples + y * row_size;
        uint8_t *line = filtered + y * stride;
        line[0] = PNG_FILTER_UP;
        subtract_row(row, y > 0 ? row - row_size : zeros, line + 1, row_size, bit_depth);
    }

    size_t chunk = begin_file(png, size, bit_depth, colour);
    append_compressed(png, filtered, stride * size.height);
    end_file(png, chunk);
    free(zeros);
    free(filtered);
}

void png_encode_grey8(const uint8_t *values, Size size, Buffer *png)
{
    encode(values, size, 8, PNG_GREY, png);
}

void png_encode_grey16(const uint16_t *values, Size size, Buffer *png)
{
    encode(values, size, 16, PNG_GREY, png);
}

void png_encode_image(const Image *image, Buffer *png)
{
    encode(image->pixels, image->size, 8, PNG_RGB, png);
}

void png_add_note(Buffer *png, const char *keyword, const char *text)
{
    assert(png->size > HEADER_END);
    Buffer noted = {0};
    buffer_append(&noted, png->data, HEADER_END);
    size_t chunk = png_chunk_begin(&noted, "tEXt");
    buffer_append(&noted, keyword, strlen(keyword) + 1);
    buffer_append(&noted, text, strlen(text));
    png_chunk_end(&noted, chunk);
    buffer_append(&noted, png->data + HEADER_END, png->size - HEADER_END);
    buffer_free(png);
    *png = noted;
}

char *png_find_note(Bytes file, const char *keyword)
{
    Bytes note = png_chunk_find(file, "tEXt");
    size_t prefix = strlen(keyword) + 1;
    if (note.size < prefix || memcmp(note.data, keyword, prefix) != 0)
        return NULL;
    return xasprintf("%.*s", (int)(note.size - prefix), (const char *)note.data + prefix);
}
