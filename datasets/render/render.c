#include "datasets/render/render.h"

#include <string.h>

#include "datasets/render/lighting.h"
#include "datasets/render/screen.h"
#include "datasets/render/sensor.h"

const char *const scope_names[] = {"white-light", "narrow-band", NULL};

/* Such a scope has no red light. It shows its green band as red, and its blue one as the rest. */
static void keep_narrow_bands(Vector *light, size_t pixels)
{
    for (size_t i = 0; i < pixels; i++)
        light[i] = (Vector){light[i][1], 1.5f * light[i][2], 1.4f * light[i][2]};
}

static uint16_t depth_code(float millimetres)
{
    float code = millimetres * (UINT16_MAX / (float)RENDER_FULL_SCALE_MM) + 0.5f;
    return (uint16_t)clamp_float(code, 1, UINT16_MAX);
}

/* Labels the pixels in the field of view, and blanks the rest. */
static void label(RenderedFrame *frame, const Scene *scene, const Screen *screen)
{
    for (int y = 0; y < frame->size; y++) {
        for (int x = 0; x < frame->size; x++) {
            int pixel = y * frame->size + x;
            const Hit *hit = &scene->raster.hits[pixel];
            if (screen_shows(screen, frame->size, x, y)) {
                frame->mask[pixel] = scene_is_polyp(scene, hit) ? UINT8_MAX : 0;
                frame->depth[pixel] = depth_code(camera_depth(&scene->camera, hit->point.position));
            } else {
                memset(&frame->rgb[3 * pixel], screen->black, 3);
            }
        }
    }
}

RenderedFrame render_frame(const Textures *textures, uint64_t seed, uint64_t index, int size,
                           Scope scope, Arena *arena)
{
    size_t pixels = (size_t)size * size;
    RenderedFrame frame = {
        .size = size,
        .rgb = arena_alloc(arena, 3 * pixels),
        .mask = arena_alloc(arena, pixels),
        .depth = arena_alloc(arena, pixels * sizeof *frame.depth),
    };
    Random random = {random_derive(seed, index)};
    Screen screen = screen_random(&random);
    Scene scene;
    scene_compose(&scene, textures, size, &random, arena);
    Vector *light = lighting_shade(&scene, &random, arena);
    if (scope == SCOPE_NARROW_BAND)
        keep_narrow_bands(light, pixels);
    sensor_develop(light, size, frame.rgb, &random, arena);
    screen_draw_text(&screen, size, frame.rgb, &random);
    label(&frame, &scene, &screen);
    return frame;
}
