#include "datasets/exports/export.h"

#include <glib.h>
#include <math.h>

#include "imaging/format.h"

enum {
    MAX_RUNS = 1 << 26, /* 768 MiB, or a large polyp in each of 200,000 frames */
};

static const char *keep(Export *export, const char *text)
{
    return arena_adopt(export->arena, g_strstrip(xstrdup(text)));
}

Drawing *export_add_drawing(Export *export, const char *picture, const char *subset)
{
    APPEND(export->drawings, export->count) =
        (Drawing){keep(export, picture), subset ? keep(export, subset) : NULL};
    return &export->drawings[export->count - 1];
}

static bool is_side(double side)
{
    return side >= 1 && side <= MAX_SIDE && side == floor(side);
}

bool drawing_set_size(Drawing *drawing, double width, double height, Error *error)
{
    if (!is_side(width) || !is_side(height) || width * height > DEFAULT_MAX_PIXELS) {
        return failure(
            error, ERROR_INVALID,
            "its size is given as %gx%g: a frame has whole sides, and from 1 to %d pixels", width,
            height, DEFAULT_MAX_PIXELS);
    }
    Size size = {(int)width, (int)height}, earlier = drawing->size;
    if (earlier.width && !size_equal(size, earlier)) {
        return failure(error, ERROR_INVALID, "its size is given as both %dx%d and %dx%d",
                       earlier.width, earlier.height, size.width, size.height);
    }
    drawing->size = size;
    return true;
}

bool export_add_mark(Export *export, Drawing *drawing, Mark mark, Error *error)
{
    mark.label = mark.label ? keep(export, mark.label) : "";
    APPEND(drawing->marks, drawing->mark_count) = mark;
    export->runs += mark.mask.count;
    return export->runs <= MAX_RUNS ||
           failure(error, ERROR_TOO_LARGE,
                   "the export's shapes are past the limit of %d runs of pixels: split it",
                   MAX_RUNS);
}

bool export_go_on(Export *export, const char *drawing, Error *error)
{
    error_prefix(error, "%.300s", drawing);
    if (error->kind == ERROR_TOO_LARGE)
        return false;
    export->faults++;
    problems_add(export->problems, "%s: %s", export->path, error->message);
    return true;
}

void export_free(Export *export)
{
    for (size_t i = 0; i < export->count; i++) {
        for (size_t j = 0; j < export->drawings[i].mark_count; j++)
            mask_free(&export->drawings[i].marks[j].mask);
        free(export->drawings[i].marks);
    }
    free(export->drawings);
}
