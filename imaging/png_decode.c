/* The usual PNG, which has 8 bits a band and neither palette, key colour nor interlacing. Inflating
 * it in one piece and undoing its filters a pixel at a time, instead of a byte, is over twice as
 * fast as libpng. The other kinds go to libvips. */
#include <assert.h>
#include <libdeflate.h>
#include <string.h>

#include "base/memory.h"
#include "base/vectorize.h"
#include "imaging/codec.h"
#include "imaging/png_chunk.h"
#include "imaging/png_filter.h"

/* Lanes beyond the pixel's bands hold what follows it, and are never stored. */
INLINE void undo_along_row(int filter, const uint8_t *from, const uint8_t *previous, uint8_t *to,
                           size_t size, size_t bands)
{
    Octet left = {0}, corner = {0};
    for (size_t i = 0; i < size; i += bands) {
        Octet above = octet_load(previous + i);
        Octet guess = filter == PNG_FILTER_SUB       ? left
                      : filter == PNG_FILTER_AVERAGE ? (left + above) >> 1
                                                     : paeth(left, above, corner);
        left = (octet_load(from + i) + guess) & UINT8_MAX;
        corner = above;
        octet_store(to + i, left, bands);
    }
}

/* The band counts are spelt out so that a pixel is stored without a call. */
VECTOR_CLONES static void undo_filter(int filter, const uint8_t *from, const uint8_t *previous,
                                      uint8_t *to, size_t size, int bands)
{
    if (filter == PNG_FILTER_NONE) {
        memcpy(to, from, size);
    } else if (filter == PNG_FILTER_UP) {
        for (size_t i = 0; i < size; i++)
            to[i] = from[i] + previous[i];
    } else if (bands == 1) {
        undo_along_row(filter, from, previous, to, size, 1);
    } else if (bands == RGB) {
        undo_along_row(filter, from, previous, to, size, RGB);
    } else {
        undo_along_row(filter, from, previous, to, size, RGBA);
    }
}

/* The filtered rows, each led by its filter's number, lie in the raster's own memory a little after
 * their places. */
static bool undo_filters(const uint8_t *filtered, Raster *raster)
{
    size_t size = (size_t)raster->size.width * raster->bands;
    uint8_t *zeros = xcalloc(size + OCTET, 1);
    bool ok = true;
    for (int y = 0; ok && y < raster->size.height; y++, filtered += 1 + size) {
        ok = filtered[0] <= PNG_FILTER_PAETH;
        undo_filter(filtered[0], filtered + 1, y > 0 ? raster_row(raster, y - 1) : zeros,
                    raster_row(raster, y), size, raster->bands);
    }
    free(zeros);
    return ok;
}

static bool inflate_pixels(Bytes file, uint8_t *filtered, size_t size)
{
    Buffer stream = {0};
    png_gather_pixel_data(file, &stream);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    assert(inflater);
    bool ok = stream.size > 0 && libdeflate_zlib_decompress(inflater, stream.data, stream.size,
                                                            filtered, size, NULL) == 0;
    libdeflate_free_decompressor(inflater);
    buffer_free(&stream);
    return ok;
}

/* 0 unless the file is of the usual kind. */
static int count_plain_bands(Bytes file, const PngHeader *header)
{
    if (header->bit_depth != 8 || header->interlaced || png_chunk_find(file, "tRNS").data)
        return 0;
    return header->colour == PNG_GREY   ? 1
           : header->colour == PNG_RGB  ? RGB
           : header->colour == PNG_RGBA ? RGBA
                                        : 0;
}

/* An orientation or an animation is left to libvips, whose way with a header is slow. */
static bool read_header(Bytes file, ImageFormat format, Header *header, Error *error)
{
    PngHeader png;
    if (!png_read_header(file, &png))
        return codec_damaged(format, error);
    int bands = count_plain_bands(file, &png);
    if (bands == 0 || png_chunk_find(file, "eXIf").data || png_chunk_find(file, "acTL").data)
        return libvips_read_header(file, format, header, error);
    *header = (Header){png.size, .orientation = 1, .pixel_size = bands};
    return true;
}

static bool read_pixels(Bytes file, ImageFormat format, RasterOptions options, Raster *raster,
                        Error *error)
{
    PngHeader header;
    if (!png_read_header(file, &header))
        return codec_damaged(format, error);
    int bands = count_plain_bands(file, &header);
    if (bands == 0)
        return libvips_read_pixels(file, format, options, raster, error);

    raster_allocate(raster, header.size, bands, SAMPLE_UINT8);
    size_t row_size = (size_t)header.size.width * bands, size = (1 + row_size) * header.size.height;
    raster->samples = xreallocarray(raster->samples, row_size + size + OCTET, 1);
    uint8_t *filtered = raster_row(raster, 1);
    return (inflate_pixels(file, filtered, size) && undo_filters(filtered, raster)) ||
           codec_damaged(format, error);
}

const Codec png_codec = {read_header, read_pixels};
