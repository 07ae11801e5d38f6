/* BMP, which capture cards and older reporting systems write, and for which libvips has no trusted
 * loader. A file is a 14-byte header, an information header, bit masks or a palette, and rows that
 * are padded to four bytes and run from the bottom up unless the height is negative. */
#include <limits.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "imaging/codec.h"

enum {
    PIXELS_OFFSET_AT = 10,
    INFO_AT = 14,
    MASKS_AT = 54,

    CORE_INFO_SIZE = 12, /* OS/2's header, with 16-bit sides */
    INFO_SIZE = 40,
    ALPHA_INFO_SIZE = 56,
    LARGEST_INFO_SIZE = 124,

    UNCOMPRESSED = 0,
    BIT_FIELDS = 3,
    ALPHA_BIT_FIELDS = 6,
};

typedef struct {
    Size size;
    bool top_down;
    int bits;
    uint32_t compression;
    uint32_t masks[RGBA];   /* where each band lies in a pixel of over 8 bits */
    const uint8_t *palette; /* blue, green, red, and perhaps a spare byte */
    size_t palette_count, entry_size;
    const uint8_t *rows;
    size_t stride;
} Bitmap;

static uint32_t load(const uint8_t *bytes, int size)
{
    uint32_t value = 0;
    for (int i = 0; i < size; i++)
        value |= (uint32_t)bytes[i] << 8 * i;
    return value;
}

static void parse_info(const uint8_t *info, uint32_t info_size, Bitmap *bitmap)
{
    if (info_size == CORE_INFO_SIZE) {
        bitmap->size = (Size){(int)load(info + 4, 2), (int)load(info + 6, 2)};
        bitmap->bits = (int)load(info + 10, 2);
        bitmap->entry_size = RGB;
        return;
    }
    int32_t height = (int32_t)load(info + 8, 4);
    bitmap->size = (Size){(int32_t)load(info + 4, 4), height == INT32_MIN ? 0 : abs(height)};
    bitmap->top_down = height < 0;
    bitmap->bits = (int)load(info + 14, 2);
    bitmap->compression = load(info + 16, 4);
    bitmap->entry_size = RGBA;
}

static bool parse_masks(Bytes file, uint32_t info_size, Bitmap *bitmap)
{
    if (bitmap->compression == UNCOMPRESSED) {
        int width = bitmap->bits == 16 ? 5 : 8;
        for (int band = 0; band < RGB; band++)
            bitmap->masks[band] = ((1u << width) - 1) << width * (RGB - 1 - band);
        bitmap->masks[RGB] = bitmap->bits == 32 ? 0xff000000 : 0;
        return true;
    }
    bool alpha = bitmap->compression == ALPHA_BIT_FIELDS || info_size >= ALPHA_INFO_SIZE;
    size_t count = alpha ? RGBA : RGB;
    if (file.size < MASKS_AT + 4 * count)
        return false;
    for (size_t band = 0; band < count; band++)
        bitmap->masks[band] = load(file.data + MASKS_AT + 4 * band, 4);
    return true;
}

static bool is_ordinary(const Bitmap *bitmap)
{
    int bits = bitmap->bits;
    if (bitmap->compression == BIT_FIELDS || bitmap->compression == ALPHA_BIT_FIELDS)
        return bits == 16 || bits == 32;
    return bitmap->compression == UNCOMPRESSED &&
           (bits == 1 || bits == 2 || bits == 4 || bits == 8 || bits == 16 || bits == 24 ||
            bits == 32);
}

/* Checks that every byte that the pixels need is in the file. */
static bool parse(Bytes file, Bitmap *bitmap, Error *error)
{
    *bitmap = (Bitmap){0};
    if (file.size < INFO_AT + CORE_INFO_SIZE)
        return codec_damaged(FORMAT_BMP, error);
    uint32_t info_size = load(file.data + INFO_AT, 4);
    if (info_size != CORE_INFO_SIZE && (info_size < INFO_SIZE || info_size > LARGEST_INFO_SIZE))
        return failure(error, ERROR_UNSUPPORTED, "this starts like a BMP image but is not one");
    size_t info_end = INFO_AT + info_size, rows_at = load(file.data + PIXELS_OFFSET_AT, 4);
    if (rows_at < info_end || rows_at > file.size)
        return codec_damaged(FORMAT_BMP, error);

    parse_info(file.data + INFO_AT, info_size, bitmap);
    if (!is_ordinary(bitmap))
        return failure(error, ERROR_UNSUPPORTED,
                       "this BMP is compressed or of a rare kind: save it as PNG");
    if (bitmap->size.width <= 0 || bitmap->size.height <= 0)
        return codec_damaged(FORMAT_BMP, error);

    bitmap->palette = file.data + info_end;
    bitmap->palette_count = (rows_at - info_end) / bitmap->entry_size;
    bitmap->rows = file.data + rows_at;
    size_t row_size = divide_up((size_t)bitmap->size.width * bitmap->bits, CHAR_BIT);
    bitmap->stride = round_up(row_size, 4);

    size_t available = file.size - rows_at; /* some writers leave out the last row's padding */
    bool whole = available >= row_size &&
                 (available - row_size) / bitmap->stride >= (size_t)bitmap->size.height - 1;
    bool coloured =
        bitmap->bits > 8 ? parse_masks(file, info_size, bitmap) : bitmap->palette_count > 0;
    return (whole && coloured) || codec_damaged(FORMAT_BMP, error);
}

static void read_indexed_row(const Bitmap *bitmap, const uint8_t *row, bool indices, uint8_t *out)
{
    static const uint8_t black[RGB];
    for (size_t x = 0; x < (size_t)bitmap->size.width; x++) {
        size_t bit = x * bitmap->bits;
        int shift = CHAR_BIT - bitmap->bits - (int)(bit % CHAR_BIT);
        size_t index = row[bit / CHAR_BIT] >> shift & ((1u << bitmap->bits) - 1);
        const uint8_t *entry =
            index < bitmap->palette_count ? bitmap->palette + index * bitmap->entry_size : black;
        for (int band = 0; band < RGB; band++)
            out[x * RGB + band] = indices ? index : entry[RGB - 1 - band];
    }
}

static void read_band_row(const Bitmap *bitmap, const uint8_t *row, int band, int bands,
                          uint8_t *out)
{
    uint32_t mask = bitmap->masks[band];
    int shift = mask ? __builtin_ctz(mask) : 0;
    uint64_t full = mask ? mask >> shift : 1;
    size_t pixel_size = bitmap->bits / CHAR_BIT, width = bitmap->size.width;
    if (full == UINT8_MAX && shift % CHAR_BIT == 0 && shift < bitmap->bits) {
        for (size_t x = 0; x < width; x++)
            out[x * bands + band] = row[x * pixel_size + shift / CHAR_BIT];
        return;
    }
    for (size_t x = 0; x < width; x++) {
        uint64_t value = (load(row + x * pixel_size, (int)pixel_size) & mask) >> shift;
        out[x * bands + band] = (uint8_t)((value * UINT8_MAX + full / 2) / full);
    }
}

static bool read_header(Bytes file, ImageFormat format, Header *header, Error *error)
{
    (void)format;
    Bitmap bitmap;
    if (!parse(file, &bitmap, error))
        return false;
    *header = (Header){bitmap.size, .orientation = 1, .pixel_size = RGBA};
    return true;
}

static bool read_pixels(Bytes file, ImageFormat format, RasterOptions options, Raster *raster,
                        Error *error)
{
    (void)format;
    Bitmap bitmap;
    if (!parse(file, &bitmap, error))
        return false;
    raster_allocate(raster, bitmap.size, bitmap.masks[RGB] ? RGBA : RGB, SAMPLE_UINT8);
    if (bitmap.bits <= 8)
        raster->palette =
            palette_kind((Bytes){bitmap.palette, bitmap.palette_count * bitmap.entry_size});

    for (int y = 0; y < bitmap.size.height; y++) {
        int stored = bitmap.top_down ? y : bitmap.size.height - 1 - y;
        const uint8_t *row = bitmap.rows + stored * bitmap.stride;
        if (bitmap.bits <= 8) {
            read_indexed_row(&bitmap, row, options.indices, raster_row(raster, y));
            continue;
        }
        for (int band = 0; band < raster->bands; band++)
            read_band_row(&bitmap, row, band, raster->bands, raster_row(raster, y));
    }
    return true;
}

const Codec bmp_codec = {read_header, read_pixels};
