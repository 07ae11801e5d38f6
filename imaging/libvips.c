/* TIFF, WebP, and the rarer kinds of JPEG and PNG, through libvips.
 *
 * Its usual way of computing an image starts worker threads and a write-behind buffer, which cost
 * more than decoding a small frame. Asking a region for one strip after another does the same work
 * on the calling thread.
 *
 * Its error text is one buffer for the whole process, and may tell of another caller's file, so it
 * is cleared and never read. */
#include <pthread.h>
#include <string.h>
#include <vips/vips.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "imaging/codec.h"
#include "imaging/png_chunk.h"
#include "imaging/tiff_tag.h"

enum {
    STRIP_HEIGHT = 16,
    CMYK = 4,
    MAX_BANDS = CMYK + 1,
};

/* libtiff only warns of these, and fills in what it could not read. */
static const char *const signs_of_damage[] = {"Corrupt JPEG", "Premature", "Bad code word",
                                              "Line length mismatch", "Discarding"};

static _Thread_local bool warned_of_damage;

static void note_warning(const char *domain, GLogLevelFlags level, const char *text, void *data)
{
    (void)domain, (void)level, (void)data;
    for (size_t i = 0; i < COUNT_OF(signs_of_damage); i++)
        warned_of_damage |= strstr(text, signs_of_damage[i]) != NULL;
}

static void start_libvips(void)
{
    /* Its warnings quote the metadata of users' files, and so are never shown. */
    g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, note_warning, NULL);
    if (VIPS_INIT("polypd") != 0)
        vips_error_exit("libvips did not start");
    vips_cache_set_max(0);
    vips_concurrency_set(1);

    static const char *const trusted[] = {"VipsForeignLoadJpeg", "VipsForeignLoadPng",
                                          "VipsForeignLoadTiff", "VipsForeignLoadWebp"};
    vips_operation_block_set("VipsForeignLoad", TRUE);
    for (size_t i = 0; i < COUNT_OF(trusted); i++)
        vips_operation_block_set(trusted[i], FALSE);
}

void imaging_start(void)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_libvips);
}

/* Lazy: this reads the header, and the image borrows the file until it is released. */
static VipsImage *load(Bytes file, ImageFormat format, int shrink)
{
    imaging_start();

#define STRICTLY "access", VIPS_ACCESS_SEQUENTIAL, "fail_on", VIPS_FAIL_ON_ERROR, NULL
    void *data = (void *)file.data;
    VipsImage *image = NULL;
    if (format == FORMAT_JPEG)
        vips_jpegload_buffer(data, file.size, &image, "shrink", max_int(shrink, 1), STRICTLY);
    else if (format == FORMAT_PNG)
        vips_pngload_buffer(data, file.size, &image, STRICTLY);
    else if (format == FORMAT_TIFF)
        vips_tiffload_buffer(data, file.size, &image, STRICTLY);
    else /* WebP is decoded whole, and a large one would otherwise go to a temporary file */
        vips_webpload_buffer(data, file.size, &image, "memory", TRUE, STRICTLY);
#undef STRICTLY
    return image;
}

static bool damaged(ImageFormat format, Error *error)
{
    vips_error_clear();
    return codec_damaged(format, error);
}

static bool second_page_is_thumbnail(Bytes file, const VipsImage *first)
{
    VipsImage *second;
    if (vips_tiffload_buffer((void *)file.data, file.size, &second, "page", 1, NULL) != 0) {
        vips_error_clear();
        return false;
    }
    bool smaller = second->Xsize <= first->Xsize / 4 && second->Ysize <= first->Ysize / 4;
    g_object_unref(second);
    return smaller;
}

static unsigned count_pictures(Bytes file, ImageFormat format, VipsImage *image)
{
    Bytes animation = png_chunk_find(file, "acTL");
    if (animation.size >= sizeof(uint32_t))
        return load_big_endian(animation.data);
    int pages = vips_image_get_n_pages(image);
    if (format == FORMAT_TIFF && pages == 2 && second_page_is_thumbnail(file, image))
        return 1;
    return pages;
}

static bool check_one_picture(Bytes file, ImageFormat format, VipsImage *image, Error *error)
{
    unsigned pictures = count_pictures(file, format, image);
    if (pictures > 1 && format == FORMAT_TIFF)
        return failure(error, ERROR_UNSUPPORTED,
                       "this TIFF has %u pages: save each page as an image of its own, for example "
                       "with `tiffsplit`",
                       pictures);
    if (pictures > 1)
        return failure(error, ERROR_UNSUPPORTED,
                       "this is an animation of %u frames: save each frame as an image of its own",
                       pictures);
    if (image->Bands > MAX_BANDS || vips_band_format_iscomplex(image->BandFmt))
        return failure(error, ERROR_UNSUPPORTED,
                       "this image is neither grey nor colour: save it with 1 or 3 real channels");
    return true;
}

static bool holds_jpeg(Bytes tiff)
{
    return tiff_tag(tiff, TIFF_COMPRESSION) == TIFF_COMPRESSION_JPEG;
}

/* libvips would take the first kind for RGB, and the second for damaged. */
static bool check_tiff_kind(Bytes file, Error *error)
{
    if (tiff_tag(file, TIFF_PHOTOMETRIC) == TIFF_PHOTOMETRIC_YCBCR && !holds_jpeg(file))
        return failure(error, ERROR_UNSUPPORTED, "this TIFF's colours are YCbCr: save it as RGB");
    unsigned bits = tiff_tag(file, TIFF_BITS_PER_SAMPLE);
    if (bits > 32 || (bits & (bits - 1)) != 0)
        return failure(error, ERROR_UNSUPPORTED,
                       "this TIFF has %u bits a sample: save it with 8, 16 or 32", bits);
    return true;
}

static bool is_ordinary_type(VipsBandFormat type)
{
    return type == VIPS_FORMAT_UCHAR || type == VIPS_FORMAT_USHORT || type == VIPS_FORMAT_FLOAT;
}

bool libvips_read_header(Bytes file, ImageFormat format, Header *header, Error *error)
{
    if (format == FORMAT_TIFF && !check_tiff_kind(file, error))
        return false;
    VipsImage *image = load(file, format, 1);
    if (!image)
        return damaged(format, error);
    size_t sample_size = VIPS_IMAGE_SIZEOF_ELEMENT(image);
    if (!is_ordinary_type(image->BandFmt))
        sample_size = max_size(sample_size, sizeof(float));
    *header = (Header){{image->Xsize, image->Ysize},
                       vips_image_get_orientation(image),
                       sample_size * image->Bands};
    bool ok = check_one_picture(file, format, image, error);
    g_object_unref(image);
    return ok;
}

/* Inks without a usable profile were nearly always made by the plain formula, and this undoes it.
 * Assuming a press's profile instead would shift every colour. */
static int plain_cmyk_to_rgb(VipsImage *image, VipsImage **rgb, VipsObject *owner)
{
    VipsImage **step = (VipsImage **)vips_object_local_array(owner, 5);
    double full = vips_image_get_format_max(image->BandFmt);
    return vips_linear1(image, &step[0], -1 / full, 1, NULL) ||
           vips_extract_band(step[0], &step[1], 0, "n", RGB, NULL) ||
           vips_extract_band(step[0], &step[2], RGB, NULL) ||
           vips_multiply(step[1], step[2], &step[3], NULL) ||
           vips_linear1(step[3], rgb, UINT8_MAX, 0.5, "uchar", TRUE, NULL);
}

static int cmyk_to_rgb(VipsImage *image, VipsImage **rgb, VipsObject *owner)
{
    const void *profile;
    size_t size;
    if (vips_image_get_typeof(image, VIPS_META_ICC_NAME) &&
        vips_image_get_blob(image, VIPS_META_ICC_NAME, &profile, &size) == 0 &&
        vips_icc_is_compatible_profile(image, profile, size))
        return vips_icc_transform(image, rgb, "srgb", "embedded", TRUE, NULL);
    return plain_cmyk_to_rgb(image, rgb, owner);
}

/* Brings the rare colour spaces and sample types to those of a Raster. NULL on failure. */
static VipsImage *make_ordinary(VipsImage *image, VipsObject *owner)
{
    VipsImage **step = (VipsImage **)vips_object_local_array(owner, 2);
    VipsInterpretation space = image->Type;
    if (space == VIPS_INTERPRETATION_CMYK && image->Bands >= CMYK)
        return cmyk_to_rgb(image, &step[0], owner) ? NULL : step[0];
    if (space == VIPS_INTERPRETATION_LAB || space == VIPS_INTERPRETATION_LABQ ||
        space == VIPS_INTERPRETATION_LABS || space == VIPS_INTERPRETATION_XYZ)
        return vips_colourspace(image, &step[0], VIPS_INTERPRETATION_sRGB, NULL) ? NULL : step[0];

    if (!is_ordinary_type(image->BandFmt))
        return vips_cast_float(image, &step[1], NULL) ? NULL : step[1];
    return image;
}

static bool copy_pixels(VipsImage *image, Raster *raster)
{
    raster_allocate(raster, (Size){image->Xsize, image->Ysize}, image->Bands,
                    (SampleType)VIPS_IMAGE_SIZEOF_ELEMENT(image));

    VipsRegion *region = vips_region_new(image);
    bool ok = region != NULL;
    for (int top = 0; ok && top < image->Ysize; top += STRIP_HEIGHT) {
        VipsRect strip = {0, top, image->Xsize, min_int(STRIP_HEIGHT, image->Ysize - top)};
        ok = vips_region_prepare(region, &strip) == 0;
        for (int y = top; ok && y < top + strip.height; y++)
            memcpy(raster_row(raster, y), VIPS_REGION_ADDR(region, 0, y),
                   VIPS_IMAGE_SIZEOF_LINE(image));
    }
    VIPS_UNREF(region);
    return ok;
}

/* A WebP file is a list of chunks, and the pixels of a lossy one are in "VP8 ". */
static bool is_lossy_webp(Bytes file)
{
    enum {
        FIRST_CHUNK = 12,
        CHUNK_HEADER = 8,
    };
    for (size_t at = FIRST_CHUNK; at + CHUNK_HEADER <= file.size;) {
        if (memcmp(file.data + at, "VP8 ", 4) == 0)
            return true;
        uint32_t length;
        memcpy(&length, file.data + at + 4, sizeof length);
        at += CHUNK_HEADER + round_up(GUINT32_FROM_LE(length), 2);
    }
    return false;
}

bool libvips_read_pixels(Bytes file, ImageFormat format, RasterOptions options, Raster *raster,
                         Error *error)
{
    raster->lossy = format == FORMAT_JPEG || (format == FORMAT_WEBP && is_lossy_webp(file)) ||
                    (format == FORMAT_TIFF && holds_jpeg(file));
    PngHeader png;
    if (png_read_header(file, &png) && png.colour == PNG_INDEXED)
        raster->palette = palette_kind(png_chunk_find(file, "PLTE"));
    Buffer copy = {0};
    if (options.indices && raster->palette != PALETTE_NONE) {
        png_expose_indices(file, &copy);
        file = buffer_bytes(&copy);
    }

    warned_of_damage = false;
    VipsImage *loaded = load(file, format, options.shrink);
    VipsImage *owner = vips_image_new();
    VipsImage *image = loaded ? make_ordinary(loaded, VIPS_OBJECT(owner)) : NULL;
    bool ok = image && copy_pixels(image, raster) && !(format == FORMAT_TIFF && warned_of_damage);
    VIPS_UNREF(owner);
    VIPS_UNREF(loaded);
    buffer_free(&copy);
    return ok || damaged(format, error);
}

const Codec libvips_codec = {libvips_read_header, libvips_read_pixels};
