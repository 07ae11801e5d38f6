#include "imaging/frame.h"

#include <math.h>

#include "base/numbers.h"
#include "imaging/field_of_view.h"
#include "imaging/raster.h"
#include "imaging/resize.h"

const char *const crop_names[] = {[CROP_AUTO] = "auto", [CROP_NONE] = "none", NULL};

enum {
    MAX_SHRINK = 8
};

/* A JPEG decoder can halve the picture up to three times by leaving out the finer frequencies. */
static int largest_shrink(Size needed, int min_side)
{
    int side = min_int(needed.width, needed.height), shrink = 1;
    while (min_side > 0 && shrink < MAX_SHRINK && side / (2 * shrink) >= min_side)
        shrink *= 2;
    return shrink;
}

static bool decode(Bytes file, size_t max_pixels, int shrink, Frame *frame, Error *error)
{
    image_free(&frame->image);
    Raster raster;
    if (!raster_read(file, (RasterOptions){max_pixels, shrink}, &raster, error))
        return false;
    frame->extent = raster.extent;
    frame->image = raster_into_image(&raster);
    return true;
}

/* Where an edge between decoded pixels lies in the frame. */
static int frame_edge(int edge, int decoded_side, float origin, int shrink, int side)
{
    if (edge == 0 || edge == decoded_side)
        return edge == 0 ? 0 : side;
    return clamp_int((int)lroundf((edge - origin) * shrink), 0, side);
}

static Rect find_field_of_view(const Frame *frame, int shrink)
{
    Rect found = field_of_view_find(&frame->image);
    Size decoded = frame->image.size, size = frame->size;
    float x = frame->extent.x, y = frame->extent.y;
    int left = frame_edge(found.x, decoded.width, x, shrink, size.width);
    int right = frame_edge(found.x + found.width, decoded.width, x, shrink, size.width);
    int top = frame_edge(found.y, decoded.height, y, shrink, size.height);
    int bottom = frame_edge(found.y + found.height, decoded.height, y, shrink, size.height);
    return (Rect){left, top, right - left, bottom - top};
}

bool frame_read(Bytes file, const FrameOptions *options, Frame *frame, Error *error)
{
    *frame = (Frame){0};
    ImageInfo info;
    if (!image_probe(file, options->max_pixels, &info, error))
        return false;
    frame->size = info.size;
    frame->field_of_view = size_rect(info.size);

    int shrink = info.format == FORMAT_JPEG ? largest_shrink(info.size, options->min_side) : 1;
    if (!decode(file, options->max_pixels, shrink, frame, error))
        return false;
    if (options->crop == CROP_NONE)
        return true;

    /* A view that fills little of the screen turns out to need more pixels. One that falls just
     * short, by a thin border, is not worth decoding twice. */
    frame->field_of_view = find_field_of_view(frame, shrink);
    int enough = largest_shrink(rect_size(frame->field_of_view), options->min_side * 3 / 4);
    return enough >= shrink || decode(file, options->max_pixels, enough, frame, error);
}

void frame_free(Frame *frame)
{
    image_free(&frame->image);
    *frame = (Frame){0};
}

void frame_resize(const Frame *frame, Rect crop, Image *target)
{
    float scale = frame->extent.width / frame->size.width;
    Window window = {frame->extent.x + crop.x * scale, frame->extent.y + crop.y * scale,
                     crop.width * scale, crop.height * scale};
    image_resize(&frame->image, window, target);
}

bool image_read(Bytes file, size_t max_pixels, Image *image, Error *error)
{
    Frame frame = {0};
    bool ok = decode(file, max_pixels, 1, &frame, error);
    *image = frame.image;
    return ok;
}
