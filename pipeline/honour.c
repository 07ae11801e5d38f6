/* A click that is on the wrong side gets a Gaussian bump, just high enough. Bumps disturb each
 * other, so they are narrow between clicks of opposite kinds, and are added until all are content.
 */
#include "pipeline/honour.h"

#include <math.h>

#include "base/numbers.h"
#include "imaging/resize.h"

enum {
    MAX_ROUNDS = 8
};

static const float MARGIN = 1; /* past the cut, so that a click is not on the very outline */
static const float WIDEST_BUMP = 0.04f;                   /* its sigma, as a share of the view */
static const float NARROWEST_BUMP = 0.5f, BUMP_REACH = 4; /* in cells; in sigmas */

/* A part of the view, in the cells of the logits. */
static Window to_cells(Rect rect, const Map *logits, Size view)
{
    float across = (float)logits->size.width / view.width;
    float down = (float)logits->size.height / view.height;
    return (Window){rect.x * across, rect.y * down, rect.width * across, rect.height * down};
}

/* The value that a pixel gets when the map is resized to the view. */
static float value_at(const Map *map, Window pixel)
{
    float value;
    map_resize(map, pixel, &(Map){{1, 1}, &value});
    return value;
}

static float bump_width(const Map *logits, const UserPrompt *prompt, const Window *pixels,
                        int index)
{
    float sigma = WIDEST_BUMP * logits->size.width;
    if (user_prompt_has_box(prompt)) { /* lest one click wipe out all that a small box holds */
        Rect box = prompt->box;
        float side = min_float(box.width * pixels[index].width, box.height * pixels[index].height);
        sigma = min_float(sigma, side / 4);
    }
    for (int i = 0; i < prompt->click_count; i++) {
        float apart = hypotf(pixels[i].x - pixels[index].x, pixels[i].y - pixels[index].y);
        if (prompt->clicks[i].positive != prompt->clicks[index].positive)
            sigma = min_float(sigma, apart / 2);
    }
    return max_float(sigma, NARROWEST_BUMP);
}

/* Changes the pixel's value by that much. */
static void add_bump(Map *logits, Window pixel, float sigma, float change)
{
    float x = pixel.x + pixel.width / 2, y = pixel.y + pixel.height / 2;
    int reach = (int)ceilf(BUMP_REACH * sigma);
    Rect area =
        rect_intersection(rect_grown((Rect){(int)x, (int)y, 1, 1}, reach), size_rect(logits->size));
    Map bump = map_create(rect_size(area));
    for (int row = 0; row < area.height; row++) {
        for (int column = 0; column < area.width; column++) {
            float right = area.x + column + 0.5f - x, down = area.y + row + 0.5f - y;
            map_row(&bump, row)[column] =
                expf((right * right + down * down) / (-2 * sigma * sigma));
        }
    }
    Window within = {pixel.x - area.x, pixel.y - area.y, pixel.width, pixel.height};
    float height = change / value_at(&bump, within);
    for (int row = 0; row < area.height; row++) {
        for (int column = 0; column < area.width; column++)
            map_row(logits, area.y + row)[area.x + column] += height * map_row(&bump, row)[column];
    }
    map_free(&bump);
}

void honour_clicks(Map *logits, float cut, const UserPrompt *prompt, Size view)
{
    Window pixels[MAX_USER_CLICKS];
    for (int i = 0; i < prompt->click_count; i++)
        pixels[i] = to_cells(point_rect(prompt->clicks[i].pixel), logits, view);

    bool changed = true;
    for (int round = 0; changed && round < MAX_ROUNDS; round++) {
        changed = false;
        for (int i = 0; i < prompt->click_count; i++) {
            float side = prompt->clicks[i].positive ? 1 : -1;
            float lead = side * (value_at(logits, pixels[i]) - cut);
            if (lead >= MARGIN / 2)
                continue;
            add_bump(logits, pixels[i], bump_width(logits, prompt, pixels, i),
                     side * (MARGIN - lead));
            changed = true;
        }
    }
}

void honour_box(Map *logits, float cut, Rect box, Size view)
{
    /* However thin the box, the cells that its middle pixel is a blend of are all raised. */
    Window cells = to_cells(box, logits, view),
           pixel = to_cells(point_rect((Point){0}), logits, view);
    float across = max_float(cells.width / 2, 2 * max_float(pixel.width, 1));
    float down = max_float(cells.height / 2, 2 * max_float(pixel.height, 1));
    for (int row = 0; row < logits->size.height; row++) {
        for (int column = 0; column < logits->size.width; column++) {
            float x = (column + 0.5f - cells.x - cells.width / 2) / across;
            float y = (row + 0.5f - cells.y - cells.height / 2) / down;
            float *logit = &map_row(logits, row)[column];
            *logit = max_float(*logit, cut + MARGIN * (1 - x * x - y * y));
        }
    }
}
