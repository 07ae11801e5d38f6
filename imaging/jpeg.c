/* JPEG, straight from libjpeg.
 *
 * libjpeg meets most damage with a warning, and goes on in grey. libvips can only heed all of its
 * warnings or none, whereas some of them are about harmless habits of cameras. Its strips,
 * caches and parsing of metadata also cost over a third of the time of a small frame. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jerror.h>
#include <jpeglib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "imaging/codec.h"
#include "imaging/tiff_tag.h"

enum {
    MAX_SCANS = 100, /* each is a pass over the whole picture; encoders write about ten */
    STRAY_BYTES = 8, /* that an encoder may leave after a scan */
};

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    Bytes exif; /* the first such segment, which is laid out like a TIFF file */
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

/* Called at the two bytes of an APP1 segment's length, with the rest of the file in memory. */
static boolean note_exif(j_decompress_ptr jpeg)
{
    const size_t lead = 8; /* the length, "Exif" and two bytes of padding */
    Decoder *decoder = (Decoder *)jpeg;
    Bytes rest = {jpeg->src->next_input_byte, jpeg->src->bytes_in_buffer};
    if (rest.size < 2)
        give_up((j_common_ptr)jpeg);
    size_t size = min_size(max_size(rest.data[0] << 8 | rest.data[1], 2), rest.size);
    if (!decoder->exif.data && size > lead && memcmp(rest.data + 2, "Exif", 4) == 0)
        decoder->exif = (Bytes){rest.data + lead, size - lead};
    jpeg->src->skip_input_data(jpeg, (long)size);
    return TRUE;
}

/* Like all that calls libjpeg, this may leave through `escape`. */
static void open_file(Decoder *decoder, Bytes file)
{
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    jpeg->err = jpeg_std_error(&decoder->errors);
    decoder->errors.error_exit = give_up;
    decoder->errors.emit_message = judge_message;
    decoder->progress.progress_monitor = limit_scans;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &decoder->progress;
    jpeg_set_marker_processor(jpeg, JPEG_APP0 + 1, note_exif);
    jpeg_mem_src(jpeg, file.data, file.size);
    jpeg_read_header(jpeg, TRUE);
}

static bool describe(Decoder *decoder, Bytes file, Header *header)
{
    if (setjmp(decoder->escape))
        return false;
    open_file(decoder, file);
    unsigned orientation = tiff_tag(decoder->exif, TIFF_ORIENTATION);
    *header = (Header){{decoder->jpeg.image_width, decoder->jpeg.image_height},
                       orientation >= 1 && orientation <= 8 ? orientation : 1,
                       decoder->jpeg.num_components};
    return true;
}

static bool read_header(Bytes file, ImageFormat format, Header *header, Error *error)
{
    Decoder decoder = {0};
    bool ok = describe(&decoder, file, header);
    jpeg_destroy_decompress(&decoder.jpeg);
    return ok || codec_damaged(format, error);
}

static bool decode(Decoder *decoder, Bytes file, int shrink, Raster *raster)
{
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    if (setjmp(decoder->escape))
        return false;
    open_file(decoder, file);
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
    Decoder decoder = {0};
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

const Codec jpeg_codec = {read_header, read_pixels};
