#include "imaging/png.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

#include "base/memory.h"
#include "base/vectorize.h"
#include "imaging/deflate.h"
#include "imaging/png_chunk.h"
#include "imaging/png_filter.h"

enum {
    HEADER_END = PNG_SIGNATURE_SIZE + PNG_CHUNK_OVERHEAD + PNG_HEADER_SIZE,
    SAMPLED_ROWS = 32, /* about this many tell which bytes are common */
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

/* Each row starts with its filter's number, and "none" is 0: one more byte of background. So this
 * is the background before run i, or after the last run. */
static size_t gap_before(const Mask *mask, size_t i)
{
    size_t stride = 1 + (size_t)mask->size.width;
    const Run *runs = mask->runs;
    size_t start = i > 0 ? runs[i - 1].y * stride + 1 + runs[i - 1].end : 0;
    size_t end =
        i < mask->count ? runs[i].y * stride + 1 + runs[i].start : mask->size.height * stride;
    return end - start;
}

static size_t length_of_run(const Mask *mask, size_t i)
{
    return i < mask->count ? mask->runs[i].end - mask->runs[i].start : 0;
}

void png_encode_mask(const Mask *mask, Buffer *png)
{
    Census census = {0};
    for (size_t i = 0; i <= mask->count; i++) {
        census_add_run(&census, 0, gap_before(mask, i));
        census_add_run(&census, UINT8_MAX, length_of_run(mask, i));
    }

    size_t chunk = begin_file(png, mask->size, 8, PNG_GREY);
    Deflater deflater;
    deflate_begin(&deflater, &census, png);
    for (size_t i = 0; i <= mask->count; i++) {
        deflate_run(&deflater, 0, gap_before(mask, i));
        deflate_run(&deflater, UINT8_MAX, length_of_run(mask, i));
    }
    deflate_end(&deflater);
    end_file(png, chunk);
}

/* Both rows have a pixel of zeros before them, and all three have room for an octet after them. */
VECTOR_CLONES static void subtract_guesses(const uint8_t *row, const uint8_t *above, size_t size,
                                           size_t pixel_size, uint8_t *differences)
{
    for (size_t i = 0; i < size; i += OCTET) {
        Octet guess = paeth(octet_load(row + i - pixel_size), octet_load(above + i),
                            octet_load(above + i - pixel_size));
        octet_store(differences + i, octet_load(row + i) - guess, OCTET);
    }
}

typedef struct {
    const uint8_t *samples;
    size_t pixel_size, row_size;
    uint8_t *row, *above, *line; /* each with an octet of zeros on either side */
} Rows;

/* The only pixels of two bytes are 16-bit samples, which PNG stores highest byte first. */
VECTOR_CLONES static void copy_row(const Rows *rows, int y, uint8_t *restrict to)
{
    size_t size = rows->row_size;
    if (y < 0) {
        memset(to, 0, size);
    } else if (rows->pixel_size == sizeof(uint16_t)) {
        const uint16_t *samples = (const uint16_t *)(rows->samples + y * size);
        for (size_t i = 0; i < size / sizeof *samples; i++)
            memcpy(to + i * sizeof *samples, &(uint16_t){htobe16(samples[i])}, sizeof *samples);
    } else {
        memcpy(to, rows->samples + y * size, size);
    }
}

/* Valid until the next call. */
static Bytes filter_row(const Rows *rows, int y)
{
    copy_row(rows, y - 1, rows->above);
    copy_row(rows, y, rows->row);
    rows->line[0] = PNG_FILTER_PAETH;
    subtract_guesses(rows->row, rows->above, rows->row_size, rows->pixel_size, rows->line + 1);
    return (Bytes){rows->line, 1 + rows->row_size};
}

static void encode(const void *samples, Size size, int bit_depth, int colour, Buffer *png)
{
    size_t pixel_size = (colour == PNG_RGB ? RGB : 1) * bit_depth / 8;
    size_t row_size = size.width * pixel_size, padded = OCTET + row_size + OCTET;
    uint8_t *scratch = xcalloc(3, padded), *row = scratch + OCTET;
    Rows rows = {samples, pixel_size, row_size, row, row + padded, row + 2 * padded};
    Census census = {0};
    int step = 1 + size.height / SAMPLED_ROWS;
    for (int y = step / 2; y < size.height; y += step)
        census_add_bytes(&census, filter_row(&rows, y));

    size_t chunk = begin_file(png, size, bit_depth, colour);
    Deflater deflater;
    deflate_begin(&deflater, &census, png);
    for (int y = 0; y < size.height; y++)
        deflate_bytes(&deflater, filter_row(&rows, y));
    deflate_end(&deflater);
    end_file(png, chunk);
    free(scratch);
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
