#include "datasets/render/screen.h"

#include <string.h>

#include "base/memory.h"

enum {
    GLYPH_WIDTH = 3,
    GLYPH_HEIGHT = 5,
    DOTS_ACROSS = 256, /* the frame, whatever its size in pixels */
};

static const BorderShape BORDERS[] = {
    BORDER_NONE,    BORDER_NONE,    BORDER_OCTAGON, BORDER_OCTAGON, BORDER_OCTAGON,
    BORDER_OCTAGON, BORDER_OCTAGON, BORDER_OCTAGON, BORDER_ROUND,   BORDER_ROUNDED,
};

Screen screen_random(Random *random)
{
    Screen screen = {.reach = {1, 1, 1, 1}, .inset = {-1, 1}};
    screen.shape = BORDERS[random_below(random, COUNT_OF(BORDERS))];
    if (screen.shape == BORDER_NONE)
        return screen;
    screen.corner = random_uniform(random, 0.22f, 0.56f);
    if (random_chance(random, 0.3f)) {
        screen.reach[0] = random_uniform(random, 0.76f, 0.97f);
        screen.reach[1] = random_uniform(random, 0.88f, 0.97f);
        screen.centre = (1 - screen.reach) * random_vector(random, 0.7f);
        screen.black = (uint8_t)random_sometimes(random, 0.6f, 4, 16);
        return screen;
    }
    if (random_chance(random, 0.3f)) {
        screen.inset[0] = random_uniform(random, -0.55f, -0.25f);
        screen.inset[1] = random_uniform(random, 0.3f, 0.65f);
    }
    screen.text_lines = (int)random_sometimes(random, 0.45f, 2, 7);
    return screen;
}

bool screen_shows(const Screen *screen, int size, int x, int y)
{
    Vector place = ((Vector){x, y} + 0.5f) * (2 / (float)size) - 1;
    if (place[0] < screen->inset[0] && place[1] > screen->inset[1])
        return false;
    place = (place - screen->centre) / screen->reach;
    float across = fabsf(place[0]), down = fabsf(place[1]), straight = 1 - screen->corner;
    if (across > 1 || down > 1)
        return false;
    switch (screen->shape) {
    case BORDER_OCTAGON:
        return across + down < 1 + straight;
    case BORDER_ROUND:
        return square(across) + square(down) < square(0.9f + 0.5f * screen->corner);
    case BORDER_ROUNDED:
        return square(max_float(across - straight, 0)) + square(max_float(down - straight, 0)) <
               square(screen->corner);
    default:
        return true;
    }
}

static void draw_dot(const Screen *screen, int size, uint8_t *rgb, int column, int row, int white)
{
    for (int y = row * size / DOTS_ACROSS; y < (row + 1) * size / DOTS_ACROSS; y++)
        for (int x = column * size / DOTS_ACROSS; x < (column + 1) * size / DOTS_ACROSS; x++)
            if (screen_shows(screen, size, x, y))
                memset(&rgb[3 * (y * size + x)], white, 3);
}

void screen_draw_text(const Screen *screen, int size, uint8_t *rgb, Random *random)
{
    int top = 30 + random_below(random, 40), white = 190 + random_below(random, 60);
    for (int line = 0; line < screen->text_lines; line++) {
        int glyphs = 3 + random_below(random, 9);
        for (int glyph = 0; glyph < glyphs; glyph++) {
            int left = 2 + glyph * (GLYPH_WIDTH + 1);
            for (int i = 0; i < GLYPH_WIDTH * GLYPH_HEIGHT; i++)
                if (random_chance(random, 0.55f))
                    draw_dot(screen, size, rgb, left + i % GLYPH_WIDTH, top + i / GLYPH_WIDTH,
                             white);
        }
        top += GLYPH_HEIGHT + 4 + random_below(random, 10);
    }
}
