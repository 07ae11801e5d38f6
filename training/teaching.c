#include "training/teaching.h"

#include "imaging/resize.h"
#include "pipeline/answer.h"
#include "pipeline/probability.h"
#include "training/patch.h"
#include "training/per_pixel.h"

typedef struct {
    const Model *model;
    Plan *plan;
    Workspace *workspace;
} Teacher;

static Teacher teacher_create(const Model *model, const Device *device)
{
    Plan *plan = model ? model_compile(model, 1, device) : NULL;
    return (Teacher){model, plan, plan ? workspace_create(plan) : NULL};
}

static void teacher_free(Teacher *teacher)
{
    workspace_free(teacher->workspace);
    plan_free(teacher->plan);
}

/* It sees the frame as it is kept, or else by way of a square of `seen_size`. */
static Answer ask(const Teacher *teacher, const Example *example, int seen_size)
{
    Image kept = image_create((Size){example->width, example->height});
    for (size_t i = 0; i < size_pixels(kept.size); i++)
        for (int c = 0; c < COLOURS; c++)
            kept.pixels[i * RGB + c] = pixel_channel(example->pixels[i], c);
    if (seen_size > 0) {
        Image seen = image_create((Size){seen_size, seen_size});
        image_resize(&kept, rect_window(size_rect(kept.size)), &seen);
        image_free(&kept);
        kept = seen;
    }
    int size = teacher->model->input_size;
    Image input = {{size, size}, workspace_input(teacher->workspace, "image")};
    image_resize(&kept, rect_window(size_rect(kept.size)), &input);
    image_free(&kept);
    workspace_run(teacher->workspace);
    return answer_at(teacher->plan, teacher->workspace, 0);
}

static Map resized(const Map *map, Size size)
{
    Map result = map_create(size);
    map_resize(map, rect_window(size_rect(map->size)), &result);
    return result;
}

static void teach_mask(Example *example, const Map *logits, float share)
{
    /* Frames without a polyp are there to cure false alarms, and a teacher has those too. */
    if (example->has_mask && example->polyp.radius == 0 && share < 1)
        return;
    Map taught = resized(logits, (Size){example->width, example->height});
    logits_to_probabilities(taught.values, example->width * example->height);
    share = example->has_mask ? share : 1;
    for (size_t i = 0; i < size_pixels(taught.size); i++) {
        Pixel own = pixel_channel(example->pixels[i], POLYP_CHANNEL);
        Pixel mixed = lrintf((1 - share) * own + share * 255 * taught.values[i]);
        example->pixels[i] ^= (own ^ mixed) << (8 * POLYP_CHANNEL);
    }
    example->mask_is_taught = !example->has_mask;
    example->has_mask = true;
    example->polyp = example_polyp_circle(example);
    map_free(&taught);
}

/* What a teacher says of a frame's black border is left unknown: each row's dark ends. A black
 * lumen that touches the border goes with it. */
static void forget_border(Example *example)
{
    int size = example->depth_size;
    for (int y = 0; y < size; y++) {
        const Pixel *row = example->pixels + (size_t)y * example->height / size * example->width;
        float *depth = example->depth + (size_t)y * size;
        for (int x = 0; x < size && pixel_brightness(row[x * example->width / size]) < LIT; x++)
            depth[x] = 0;
        for (int x = size - 1; x >= 0 && pixel_brightness(row[x * example->width / size]) < LIT;
             x--)
            depth[x] = 0;
    }
}

static void teach_depth(Example *example, const Map *depth, int size)
{
    example->depth = resized(depth, (Size){size, size}).values;
    example->depth_size = size;
    example->depth_is_taught = true;
}

bool corpus_teach(Corpus *corpus, Teachers teachers, const Device *device,
                  const CorpusOptions *options, Error *error)
{
    if (!teachers.of_masks && !teachers.of_depth)
        return true;
    bool same = teachers.of_depth == teachers.of_masks;
    Teacher of_masks = teacher_create(teachers.of_masks, device);
    Teacher of_depth = teacher_create(same ? NULL : teachers.of_depth, device);

    for (size_t i = 0; i < corpus->count && device_check(device, error); i++) {
        Example *example = &corpus->examples[i];
        bool lacks_depth = !example->depth;
        Answer answer = {0};
        if (of_masks.model && (lacks_depth || !example->has_mask)) {
            answer = ask(&of_masks, example, 0);
            teach_mask(example, &answer.logits, teachers.share);
        }
        if (teachers.of_depth && lacks_depth) {
            answer = same ? answer
                          : ask(&of_depth, example, teachers.for_prior ? options->input_size : 0);
            teach_depth(example, &answer.depth, options->input_size / 2);
            if (!teachers.for_prior)
                forget_border(example);
        }
        options->progress(options->context, i + 1, corpus->count);
    }
    teacher_free(&of_masks);
    teacher_free(&of_depth);
    return device_check(device, error);
}
