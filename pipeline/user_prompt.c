#include "pipeline/user_prompt.h"

#include <jansson.h>
#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"

/* Far outside any frame, and far from overflowing. */
static const double MAX_COORDINATE = 1e8;

/* A list of what the text holds, whether it has brackets or not. NULL if it is not JSON. */
static json_t *parse_list(const char *text)
{
    char *bracketed = xasprintf("[%s]", text ? text : "");
    json_t *list = json_loads(bracketed, JSON_DECODE_INT_AS_REAL, NULL);
    free(bracketed);
    while (json_array_size(list) == 1 && json_is_array(json_array_get(list, 0))) {
        json_t *inner = json_incref(json_array_get(list, 0));
        json_decref(list);
        list = inner;
    }
    return list;
}

static bool read_coordinates(const json_t *list, int count, double *coordinates)
{
    for (int i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, i);
        coordinates[i] = json_number_value(item);
        if (!json_is_number(item) || fabs(coordinates[i]) > MAX_COORDINATE)
            return false;
    }
    return true;
}

static bool add_click(const json_t *point, UserPrompt *prompt)
{
    const json_t *label = json_array_get(point, 2);
    double at[2], value = json_is_number(label) ? json_number_value(label) : NAN;
    bool positive = !label || json_is_true(label) || value == 1;
    bool negative = json_is_false(label) || value == 0;
    if (json_array_size(point) > 3 || !read_coordinates(point, 2, at) || !(positive || negative))
        return false;
    prompt->clicks[prompt->click_count++] =
        (UserClick){{(int)floor(at[0]), (int)floor(at[1])}, positive};
    return true;
}

static bool parse_points(const char *text, UserPrompt *prompt, Error *error)
{
    json_auto_t *points = parse_list(text);
    bool ok = points;
    if (json_is_number(json_array_get(points, 0))) {
        ok = add_click(points, prompt);
    } else if (json_array_size(points) > MAX_USER_CLICKS) {
        return failure(error, ERROR_USAGE, "points: there are %zu, and the limit is %d",
                       json_array_size(points), MAX_USER_CLICKS);
    } else {
        for (size_t i = 0; ok && i < json_array_size(points); i++)
            ok = add_click(json_array_get(points, i), prompt);
    }
    return ok || failure(error, ERROR_USAGE,
                         "points must be [[x,y,label],...] in pixels, where the label is 1 on the "
                         "polyp and 0 beside it");
}

static bool parse_box(const char *text, Rect *box, Error *error)
{
    json_auto_t *list = parse_list(text);
    if (list && json_array_size(list) == 0)
        return true;
    double given[4];
    if (json_array_size(list) != COUNT_OF(given) || !read_coordinates(list, COUNT_OF(given), given))
        return failure(error, ERROR_USAGE, "box must be one [x,y,width,height], in pixels");
    if (given[2] < 1 || given[3] < 1)
        return failure(error, ERROR_USAGE,
                       "box must be at least a pixel wide and high, not %g by %g", given[2],
                       given[3]);
    int left = (int)floor(given[0] + 0.5), right = (int)floor(given[0] + given[2] + 0.5);
    int top = (int)floor(given[1] + 0.5), bottom = (int)floor(given[1] + given[3] + 0.5);
    *box = (Rect){left, top, max_int(right - left, 1), max_int(bottom - top, 1)};
    return true;
}

bool user_prompt_parse(const char *points, const char *box, UserPrompt *prompt, Error *error)
{
    *prompt = (UserPrompt){0};
    return (!points || parse_points(points, prompt, error)) &&
           (!box || parse_box(box, &prompt->box, error)) && user_prompt_check(prompt, error);
}

bool user_prompt_check(const UserPrompt *prompt, Error *error)
{
    bool points_at_something = user_prompt_has_box(prompt) || prompt->click_count == 0;
    for (const UserClick *click = prompt->clicks; click < prompt->clicks + prompt->click_count;
         click++) {
        points_at_something |= click->positive;
        for (const UserClick *other = prompt->clicks; other < click; other++) {
            if (other->pixel.x == click->pixel.x && other->pixel.y == click->pixel.y &&
                other->positive != click->positive)
                return failure(error, ERROR_USAGE,
                               "points: (%d, %d) is given both as on the polyp and as beside it",
                               click->pixel.x, click->pixel.y);
        }
    }
    return points_at_something ||
           failure(error, ERROR_USAGE,
                   "points: all are negative, so no polyp is meant; add one with the label 1, or a "
                   "box");
}

bool user_prompt_check_within(const UserPrompt *prompt, Size size, Error *error)
{
    for (int i = 0; i < prompt->click_count; i++) {
        Point pixel = prompt->clicks[i].pixel;
        if (!rect_holds(size_rect(size), pixel))
            return failure(error, ERROR_USAGE, "points: (%d, %d) is outside the %dx%d image",
                           pixel.x, pixel.y, size.width, size.height);
    }
    Rect box = prompt->box;
    if (user_prompt_has_box(prompt) && rect_intersection(box, size_rect(size)).width == 0)
        return failure(error, ERROR_USAGE, "box: [%d,%d,%d,%d] is outside the %dx%d image", box.x,
                       box.y, box.width, box.height, size.width, size.height);
    return true;
}

/* A box may hang over the view's edge, or surround the view. */
bool user_prompt_is_in_view(const UserPrompt *prompt, Rect view)
{
    for (int i = 0; i < prompt->click_count; i++) {
        if (prompt->clicks[i].positive && !rect_holds(view, prompt->clicks[i].pixel))
            return false;
    }
    size_t shared = rect_pixels(rect_intersection(prompt->box, view));
    return 4 * shared >= min_size(rect_pixels(prompt->box), rect_pixels(view));
}

UserPrompt user_prompt_in_view(const UserPrompt *prompt, Rect view)
{
    UserPrompt seen = {.box = rect_intersection(prompt->box, view)};
    seen.box.x -= view.x;
    seen.box.y -= view.y;
    for (int i = 0; i < prompt->click_count; i++) {
        UserClick click = prompt->clicks[i];
        if (rect_holds(view, click.pixel))
            seen.clicks[seen.click_count++] =
                (UserClick){{click.pixel.x - view.x, click.pixel.y - view.y}, click.positive};
    }
    return seen;
}
