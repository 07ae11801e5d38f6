/* The worst frames. Each is stored once, as a small picture without its file's metadata, and every
 * arm's outline is drawn over it as a path. */
#include "base/file.h"
#include "base/numbers.h"
#include "datasets/files.h"
#include "imaging/edge.h"
#include "imaging/png.h"
#include "imaging/resize.h"
#include "training/report/sections.h"

enum {
    PICTURE_SIDE = 240, /* the longer one */
    OUTLINE_SCALE = 2,  /* outlines are finer than the picture */
    OUTLINE_WIDTH = 5,
};

/* The field of view, and the size at which it is drawn. */
typedef struct {
    Rect crop;
    Size size;
    char id[48];
} View;

static void define_picture(Buffer *page, const Frame *frame, View *view)
{
    Rect crop = view->crop = frame->field_of_view;
    int longer = max_int(crop.width, crop.height);
    Image small = image_create((Size){max_int(crop.width * PICTURE_SIDE / longer, 1),
                                      max_int(crop.height * PICTURE_SIDE / longer, 1)});
    view->size = (Size){small.size.width * OUTLINE_SCALE, small.size.height * OUTLINE_SCALE};
    frame_resize(frame, crop, &small);
    Buffer png = {0};
    png_encode_image(&small, &png);
    g_autofree char *text = g_base64_encode(png.data, png.size);
    markup(page,
           "<svg class='hidden'><defs><image id='%s' width='%d' height='%d' "
           "href='data:image/png;base64,%s'/></defs></svg>",
           view->id, view->size.width, view->size.height, text);
    buffer_free(&png);
    image_free(&small);
}

static bool load_picture(Buffer *page, const char *path, View *view, Error *error)
{
    FrameOptions options = {DEFAULT_MAX_PIXELS, CROP_AUTO, PICTURE_SIDE};
    Buffer file = {0};
    Frame frame;
    bool ok = file_read(path, MAX_PICTURE_BYTES, &file, error) &&
              (frame_read(buffer_bytes(&file), &options, &frame, error) ||
               failure_within(error, "%s", path));
    buffer_free(&file);
    if (!ok)
        return false;
    define_picture(page, &frame, view);
    frame_free(&frame);
    return true;
}

static void draw_outline(Buffer *page, const Mask *mask, const View *view, const char *style)
{
    Map coverage = map_create(view->size);
    mask_coverage(mask, rect_window(view->crop), &coverage);
    Mask scaled = {view->size};
    for (int y = 0; y < view->size.height; y++)
        for (int x = 0; x < view->size.width; x++)
            if (map_row(&coverage, y)[x] >= 0.5f)
                mask_add_run(&scaled, y, x, x + 1);

    Mask edge = mask_edge(&scaled, OUTLINE_WIDTH);
    markup(page, "<path class='%s' d='", style);
    for (const Run *run = edge.runs; run < edge.runs + edge.count; run++)
        buffer_printf(page, "M%d %d.5H%d", run->start, run->y, run->end);
    markup(page, "'/>");
    mask_free(&edge);
    mask_free(&scaled);
    map_free(&coverage);
}

static bool draw_frame(Buffer *page, const Evidence *evidence, size_t set, size_t frame,
                       Error *error)
{
    const Sample *sample = &evidence->sets[set].dataset.samples[frame];
    View view;
    snprintf(view.id, sizeof view.id, "frame-%zu-%zu", set, frame);
    if (!load_picture(page, sample->image, &view, error))
        return false;

    g_autofree char *name = g_utf8_make_valid(sample->name, -1);
    for (const Contender *arm = evidence->arms; arm < evidence->arms + evidence->arm_count; arm++) {
        const SampleScores *scores = &grid_of_set(arm->scores, set).evaluations->samples[frame];
        markup(page,
               "<figure><svg viewBox='0 0 %d %d' role='img' aria-label='%s'><use href='#%s'/>",
               view.size.width, view.size.height, name, view.id);
        draw_outline(page, &scores->truth, &view, "truth");
        draw_outline(page, &scores->predicted, &view, "predicted");
        markup(page, "</svg><figcaption>%s <span class='spread'>Dice %.2f</span>", name,
               scores->metrics[METRIC_DICE]);
        g_autofree char *arm_name = g_utf8_make_valid(arm->name, -1);
        if (evidence->arm_count > 1)
            markup_arm(page, arm - evidence->arms, arm_name);
        markup(page, "</figcaption></figure>\n");
    }
    return true;
}

/* In a study, each arm keeps to its own columns. */
static size_t gallery_columns(size_t arms)
{
    const size_t usual = 6;
    return arms > usual ? arms : usual / arms * arms;
}

bool section_worst_frames(Buffer *page, const Evidence *evidence, size_t most, Error *error)
{
    if (most == 0)
        return true;
    markup(page,
           "<section><h2>The worst frames</h2><p>The truth is <b class='truth'>green</b>, and the "
           "prediction%s <b class='predicted'>blue</b>.</p>",
           evidence->arms->scores.seeds > 1 ? " of the first seed" : "");
    g_autofree size_t *frames = xcalloc(most, sizeof *frames);
    for (size_t set = 0; set < evidence->set_count; set++) {
        size_t count = find_worst_frames(evidence, set, most, frames);
        if (count == 0)
            continue;
        g_autofree char *name = g_utf8_make_valid(evidence->sets[set].dataset.name, -1);
        markup(page, "<h3>%s</h3><div class='gallery' style='--columns:%zu'>", name,
               gallery_columns(evidence->arm_count));
        for (size_t i = 0; i < count; i++)
            if (!draw_frame(page, evidence, set, frames[i], error))
                return false;
        markup(page, "</div>");
    }
    markup(page, "</section>\n");
    return true;
}
