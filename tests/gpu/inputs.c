/* What the checks run: models, and rendered frames, on which weights give real outlines. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "datasets/render/render.h"
#include "tests/gpu/probe.h"

enum {
    SEED = 7
};

static Buffer read_exactly(const char *path, size_t size)
{
    Buffer contents = {0};
    Error error;
    if (!file_read(path, size, &contents, &error))
        errx(1, "%s", error.message);
    if (contents.size != size)
        errx(1, "%s is too short", path);
    return contents;
}

/* One that is stored as int8 has a second file, with a scale for each channel. */
static void read_tensor(const char *folder, Tensor *tensor)
{
    char *path = xasprintf("%s/%s", folder, tensor->name);
    char *scales_path = xasprintf("%s#scales", path);
    size_t count = shape_size(tensor->shape), channels = tensor->shape.c;
    bool is_int8 = file_exists(scales_path);
    Buffer contents = read_exactly(path, is_int8 ? count : count * sizeof(float));
    if (is_int8) {
        Buffer scales = read_exactly(scales_path, channels * sizeof(float));
        for (size_t i = 0; i < count; i++)
            tensor->values[i] = (int8_t)contents.data[i] * ((float *)scales.data)[i % channels];
        buffer_free(&scales);
    } else {
        memcpy(tensor->values, contents.data, contents.size);
    }
    buffer_free(&contents);
    free(scales_path);
    free(path);
}

Model *request_model(const Request *request)
{
    Model *model = model_create(request->architecture, request->size, SEED);
    for (size_t i = 0; request->tensors && i < model->state.count; i++)
        read_tensor(request->tensors, model->state.tensors[i]);
    return model;
}

static RenderedFrame render(const Request *request, int index, Arena *arena)
{
    static Textures *textures;
    if (!textures)
        textures = textures_create();
    return render_frame(textures, SEED, index, request->size, SCOPE_WHITE_LIGHT, arena);
}

static void copy_image(RenderedFrame frame, uint8_t *images, int place)
{
    size_t size = (size_t)frame.size * frame.size * 3;
    memcpy(images + place * size, frame.rgb, size);
}

void render_images(const Request *request, int first, uint8_t *images)
{
    for (int i = 0; i < request->batch; i++) {
        Arena arena = {0};
        copy_image(render(request, first + i, &arena), images, i);
        arena_free(&arena);
    }
}

/* The frame's pixel under this one of a smaller map. */
static int pixel_under(RenderedFrame frame, int side, int pixel)
{
    int y = pixel / side * frame.size / side, x = pixel % side * frame.size / side;
    return y * frame.size + x;
}

static void render_batch(const Request *request, Batch batch)
{
    for (int i = 0; i < batch.count; i++) {
        Arena arena = {0};
        RenderedFrame frame = render(request, i, &arena);
        copy_image(frame, batch.images, i);
        batch.has_mask[i] = 1;
        for (int k = 0; k < batch.mask_size * batch.mask_size; k++)
            *batch.masks++ = frame.mask[pixel_under(frame, batch.mask_size, k)] != 0;
        for (int k = 0; k < batch.depth_size * batch.depth_size; k++)
            *batch.depths++ = frame.depth[pixel_under(frame, batch.depth_size, k)];
        arena_free(&arena);
    }
}

Step *request_step(const Request *request, Model *model, const Device *device)
{
    const StepOptions options = step_benchmark_options(request->batch);
    Step *step = step_create(model, &options, device);
    render_batch(request, step_batch(step));
    return step;
}
