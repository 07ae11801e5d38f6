#include "imaging/format.h"

#include <string.h>

#include "base/memory.h"
#include "imaging/codec.h"
#include "imaging/png_chunk.h"

#define READABLE "JPEG, PNG, TIFF, WebP or BMP"

static const struct {
    const char *name;
    const Codec *codec;
} formats[] = {
    [FORMAT_JPEG] = {"JPEG", &jpeg_codec},    [FORMAT_PNG] = {"PNG", &png_codec},
    [FORMAT_TIFF] = {"TIFF", &libvips_codec}, [FORMAT_WEBP] = {"WebP", &libvips_codec},
    [FORMAT_BMP] = {"BMP", &bmp_codec},
};

typedef struct {
    size_t offset;
    const char *bytes;
    size_t size;
} Magic;

#define MAGIC(offset, text)            \
    {                                  \
        offset, text, sizeof(text) - 1 \
    }

static const struct {
    Magic magic;
    ImageFormat format;
} readable[] = {
    {MAGIC(0, "\xff\xd8\xff"), FORMAT_JPEG}, {MAGIC(0, PNG_SIGNATURE), FORMAT_PNG},
    {MAGIC(0, "II*\0"), FORMAT_TIFF},        {MAGIC(0, "MM\0*"), FORMAT_TIFF},
    {MAGIC(0, "II+\0"), FORMAT_TIFF},        {MAGIC(0, "MM\0+"), FORMAT_TIFF},
    {MAGIC(8, "WEBP"), FORMAT_WEBP},         {MAGIC(0, "BM"), FORMAT_BMP},
};

#define CONVERT ": convert it to " READABLE
#define VIDEO                                                                   \
    "a video, not an image: save its frames as images first, for example with " \
    "`ffmpeg -i VIDEO frame%05d.png`"

/* What people send by mistake. The first match counts. */
static const struct {
    Magic magic;
    const char *advice;
} unreadable[] = {
    {MAGIC(4, "ftyphei"), "a HEIC image" CONVERT},
    {MAGIC(4, "ftypmif1"), "a HEIF image" CONVERT},
    {MAGIC(4, "ftypavif"), "an AVIF image" CONVERT},
    {MAGIC(4, "ftyp"), VIDEO},
    {MAGIC(4, "moov"), VIDEO},
    {MAGIC(8, "AVI "), VIDEO},
    {MAGIC(0, "\x1a\x45\xdf\xa3"), VIDEO}, /* Matroska and WebM */
    {MAGIC(0, "\x30\x26\xb2\x75"), VIDEO}, /* Windows Media */
    {MAGIC(0, "\0\0\1\xba"), VIDEO},       /* MPEG */
    {MAGIC(0, "GIF8"), "a GIF: save each of its frames as " READABLE},
    {MAGIC(128, "DICM"), "a DICOM file: export each of its frames as " READABLE},
    {MAGIC(0, "%PDF"), "a PDF: export its pictures as " READABLE},
    {MAGIC(0, "PK\3\4"), "a zip archive: unpack it, and give the images in it"},
};

static bool matches(Bytes file, Magic magic)
{
    return file.size >= magic.offset + magic.size &&
           memcmp(file.data + magic.offset, magic.bytes, magic.size) == 0;
}

static bool find_format(Bytes file, ImageFormat *format, Error *error)
{
    for (size_t i = 0; i < COUNT_OF(readable); i++) {
        if (matches(file, readable[i].magic)) {
            *format = readable[i].format;
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(unreadable); i++) {
        if (matches(file, unreadable[i].magic))
            return failure(error, ERROR_UNSUPPORTED, "this is %s", unreadable[i].advice);
    }
    return failure(error, ERROR_UNSUPPORTED, "%s not a " READABLE " image",
                   file.size == 0 ? "the file is empty, so it is" : "this is");
}

static bool check_limits(Size size, size_t max_pixels, Error *error)
{
    if (size_pixels(size) > max_pixels)
        return failure(error, ERROR_TOO_LARGE, "the image is %dx%d, over the limit of %zu pixels",
                       size.width, size.height, max_pixels);
    if (size.width > MAX_SIDE || size.height > MAX_SIDE)
        return failure(error, ERROR_TOO_LARGE,
                       "the image is %dx%d, over the limit of %d pixels a side", size.width,
                       size.height, MAX_SIDE);
    return true;
}

bool codec_damaged(ImageFormat format, Error *error)
{
    return failure(error, ERROR_INVALID, "the %s file is damaged or truncated",
                   formats[format].name);
}

const Codec *codec_open(Bytes file, size_t max_pixels, ImageFormat *format, Header *header,
                        Error *error)
{
    if (!find_format(file, format, error))
        return NULL;
    const Codec *codec = formats[*format].codec;
    if (!codec->read_header(file, *format, header, error))
        return NULL;
    return check_limits(header->size, max_pixels, error) ? codec : NULL;
}

bool image_probe(Bytes file, size_t max_pixels, ImageInfo *info, Error *error)
{
    Header header;
    if (!codec_open(file, max_pixels, &info->format, &header, error))
        return false;
    info->size = header.size;
    if (orientation_transposes(header.orientation))
        info->size = (Size){header.size.height, header.size.width};

    /* The raster, and a decoder that may keep the whole picture in a form three times as large. */
    const size_t copies = 4;
    info->memory = size_pixels(info->size) * (copies * header.pixel_size + RGB);
    return true;
}
