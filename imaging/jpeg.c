/* A JPEG's pixels, straight from libjpeg.
 *
 * libjpeg meets most damage with a warning, and goes on in grey. libvips can only heed all of its
 * warnings or none, whereas some of them are about harmless habits of cameras. Its strips and
 * caches also cost a third of the time of a small frame. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jerror.h>
#include <jpeglib.h>

#include "base/memory.h"
#include "imaging/codec.h"

enum {
    MAX_SCANS = 100, /* each is a pass over the whole picture; encoders write about ten */
    STRAY_BYTES = 8, /* that an encoder may leave after a scan */
};

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
} Decoder;

static void give_up(j_common_ptr jpeg)
{
    longjmp(((Decoder *)jpeg)->escape, 1);
}

/* Pixel data that is left over means that the decoder lost its way, unless it is mere padding. */
static bool skipped_nothing_of_worth(const Decoder *decoder)
{
    if (decoder->jpeg.input_scan_number == 0 || decoder->errors.msg_parm.i[0] <= STRAY_BYTES)
        return true;
    const uint8_t *last = decoder->jpeg.src->next_input_byte - STRAY_BYTES;
    return memcmp(last, last + 1, STRAY_BYTES - 1) == 0;
}

static void judge_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    bool harmless = level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                    code == JWRN_NOT_SEQUENTIAL ||
                    (code == JWRN_EXTRANEOUS_DATA && skipped_nothing_of_worth((Decoder *)jpeg));
    if (!harmless)
        give_up(jpeg);
}

static void limit_scans(j_common_ptr jpeg)
{
    if (((Decoder *)jpeg)->jpeg.input_scan_number > MAX_SCANS)
        give_up(jpeg);
}

static bool decode(Decoder *decoder, Bytes file, int shrink, Raster *raster)
{
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    if (setjmp(decoder->escape))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &decoder->progress;
    jpeg_mem_src(jpeg, file.data, file.size);
    jpeg_read_header(jpeg, TRUE);
    jpeg->scale_num = 1;
    jpeg->scale_denom = shrink;
    jpeg_start_decompress(jpeg);

    raster_allocate(raster, (Size){jpeg->output_width, jpeg->output_height},
                    jpeg->output_components, SAMPLE_UINT8);
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, &(JSAMPROW){raster_row(raster, jpeg->output_scanline)}, 1);
    jpeg_finish_decompress(jpeg);
    return true;
}

static bool read_pixels(Bytes file, ImageFormat format, RasterOptions options, Raster *raster,
                        Error *error)
{
    Decoder decoder = {.progress = {limit_scans}};
    decoder.jpeg.err = jpeg_std_error(&decoder.errors);
    decoder.errors.error_exit = give_up;
    decoder.errors.emit_message = judge_message;
    bool ok = decode(&decoder, file, options.shrink, raster);
    bool inks = decoder.jpeg.out_color_space == JCS_CMYK;
    jpeg_destroy_decompress(&decoder.jpeg);
    if (!ok)
        return codec_damaged(format, error);
    if (inks) { /* now known to be whole, but only libvips has the colour management */
        raster_free(raster);
        return libvips_read_pixels(file, format, options, raster, error);
    }
    raster->lossy = true;
    return true;
}

const Codec jpeg_codec = {libvips_read_header, read_pixels};
