/* A network soon finds the polyps that it trains on unaided, and would then learn to ignore its
 * prompts. But users prompt where it is wrong. So the simulated user sometimes disagrees with the
 * mask: sees a polyp where there is none, or a lobe more or less, and clicks to say so. */
#include "training/prompting.h"

#include <string.h>

#include "base/memory.h"
#include "models/prompt.h"
#include "training/patch.h"
#include "training/per_pixel.h"

enum {
    MAX_CLICKS = 8,
    MIN_CELLS = 6, /* of a polyp that a user would prompt for */
};

static const float BOX_CHANCE = 0.45f, IMAGINING_CHANCE = 0.05f;
static const float CLICKS_WITH_BOX_CHANCE = 0.15f, MORE_CLICKS_CHANCE = 0.35f;
static const float BOX_AROUND_ALL_CHANCE = 0.2f;
static const float LOOSE_BOX_CHANCE = 0.4f, LOOSENESS = 0.15f;

typedef enum {
    DARK,
    MUCOSA,
    OTHER_POLYP,
    MEANT,
} Cell;

typedef struct {
    int size;
    uint8_t *cells;
    int *list; /* room for them all */
    Random random;
    Click clicks[MAX_CLICKS];
    Prompt prompt;
} User;

static Position position_of(const User *user, int cell)
{
    return (Position){pixel_middle(cell % user->size, user->size),
                      pixel_middle(cell / user->size, user->size)};
}

static void look(User *user, const Draw *draw, Examples examples)
{
    for (int y = 0; y < user->size; y++) {
        for (int x = 0; x < user->size; x++) {
            Position at = {pixel_middle(x, user->size), pixel_middle(y, user->size)};
            Pixel pixel = draw_probe(draw, examples, at);
            Cell plain = pixel_brightness(pixel) >= LIT ? MUCOSA : DARK;
            user->cells[y * user->size + x] = pixel_is_polyp(pixel) ? OTHER_POLYP : plain;
        }
    }
}

/* Puts the cells of one kind in the list. */
static int collect(User *user, Cell kind)
{
    int count = 0;
    for (int cell = 0; cell < user->size * user->size; cell++) {
        if (user->cells[cell] == kind)
            user->list[count++] = cell;
    }
    return count;
}

/* Changes the kind of a connected region. Returns its size. */
static int flood(User *user, int seed, Cell kind)
{
    int size = user->size, count = 1;
    Cell old = user->cells[seed];
    user->cells[user->list[0] = seed] = kind;
    for (int next = 0; next < count; next++) {
        int x = user->list[next] % size, y = user->list[next] / size;
        for (int row = max_int(y - 1, 0); row <= min_int(y + 1, size - 1); row++) {
            for (int column = max_int(x - 1, 0); column <= min_int(x + 1, size - 1); column++) {
                if (user->cells[row * size + column] == old)
                    user->cells[user->list[count++] = row * size + column] = kind;
            }
        }
    }
    return count;
}

/* Each polyp is as likely as another, whatever its size. */
static bool choose_polyp(User *user, bool all)
{
    int *seeds = NULL;
    size_t count = 0;
    for (int cell = 0; cell < user->size * user->size; cell++) {
        if (user->cells[cell] != OTHER_POLYP)
            continue;
        if (flood(user, cell, MEANT) >= MIN_CELLS)
            APPEND(seeds, count) = cell;
        else
            flood(user, cell, MUCOSA);
    }
    size_t chosen = random_below(&user->random, (int)count);
    for (size_t i = 0; i < count && !all; i++) {
        if (i != chosen)
            flood(user, seeds[i], OTHER_POLYP);
    }
    free(seeds);
    return count > 0;
}

/* Gives the lit cells of a random ellipse that kind. */
static void paint(User *user, int middle, float radius, Cell kind)
{
    float angle = random_uniform(&user->random, 0, (float)M_PI);
    float stretch = random_uniform(&user->random, 1, 1.35f);
    Position centre = position_of(user, middle), along = {cosf(angle), sinf(angle)};
    for (int cell = 0; cell < user->size * user->size; cell++) {
        Position at = position_of(user, cell);
        float x = at.x - centre.x, y = at.y - centre.y;
        float length = (x * along.x + y * along.y) / stretch;
        float width = (y * along.x - x * along.y) * stretch;
        if (length * length + width * width <= radius * radius && user->cells[cell] != DARK)
            user->cells[cell] = kind;
    }
}

static void imagine_polyp(User *user)
{
    int count = collect(user, MUCOSA);
    if (count == 0)
        return;
    int middle = user->list[random_below(&user->random, count)];
    paint(user, middle, random_ratio(&user->random, 0.04f, 0.16f), MEANT);
}

/* The middle of what is meant, and the radius of a disc of its area. */
static Circle measure(User *user)
{
    int count = collect(user, MEANT);
    Circle circle = {.radius = sqrtf(count / (float)M_PI) / user->size};
    for (int i = 0; i < count; i++) {
        circle.centre.x += position_of(user, user->list[i]).x / count;
        circle.centre.y += position_of(user, user->list[i]).y / count;
    }
    return circle;
}

/* Of some cells of that kind, the one whose distance from the centre is nearest to the radius. It
 * is -1 if there are none. */
static int pick(User *user, Cell kind, Circle circle, int candidates)
{
    int count = collect(user, kind), best = -1;
    float least = INFINITY;
    for (int i = 0; i < candidates && count > 0; i++) {
        int cell = user->list[random_below(&user->random, count)];
        float off = fabsf(distance(position_of(user, cell), circle.centre) - circle.radius);
        if (off < least) {
            least = off;
            best = cell;
        }
    }
    return best;
}

static void click(User *user, int cell)
{
    if (cell < 0)
        return;
    Position at = position_of(user, cell);
    user->clicks[user->prompt.click_count++] =
        (Click){at.x + 0.5f, at.y + 0.5f, user->cells[cell] == MEANT};
}

/* Adds a lobe at the outline or takes one away, and clicks in it. */
static void correct(User *user, Circle polyp)
{
    bool adds = random_chance(&user->random, 0.5f);
    Circle ring = {polyp.centre, polyp.radius * (adds ? 1.25f : 0.8f)};
    int cell = pick(user, adds ? MUCOSA : MEANT, ring, adds ? 200 : 6);
    if (cell < 0)
        return;
    paint(user, cell, polyp.radius * random_uniform(&user->random, 0.3f, 0.55f),
          adds ? MEANT : MUCOSA);
    click(user, cell);
}

static void add_clicks(User *user, bool several)
{
    Random *random = &user->random;
    Circle polyp = measure(user);
    if (several && random_chance(random, 0.6f))
        correct(user, polyp);
    click(user, pick(user, MEANT, (Circle){polyp.centre}, 1 + random_below(random, 24)));
    for (int more = several ? 1 + random_below(random, 3) : 0; more > 0; more--) {
        Cell kind = (Cell)(MUCOSA + random_below(random, 3));
        click(user, pick(user, kind, polyp, kind == MUCOSA ? 20 : 1));
    }
}

static void add_box(User *user)
{
    int count = collect(user, MEANT), left = user->size, right = 0;
    if (count == 0)
        return;
    for (int i = 0; i < count; i++) {
        left = min_int(left, user->list[i] % user->size);
        right = max_int(right, user->list[i] % user->size + 1);
    }
    int top = user->list[0] / user->size, bottom = user->list[count - 1] / user->size + 1;

    /* A hand errs outwards more than inwards. */
    float most = random_chance(&user->random, LOOSE_BOX_CHANCE) ? LOOSENESS : 0, slack[4];
    for (int side = 0; side < 4; side++)
        slack[side] = random_uniform(&user->random, -most / 3, most);
    Prompt *box = &user->prompt;
    box->has_box = true;
    box->left = (left - slack[0] * (right - left)) / user->size;
    box->right = (right + slack[1] * (right - left)) / user->size;
    box->top = (top - slack[2] * (bottom - top)) / user->size;
    box->bottom = (bottom + slack[3] * (bottom - top)) / user->size;
}

void prompting_simulate(const Draw *draw, Examples examples, Random random, const Batch *batch,
                        int place)
{
    size_t area = (size_t)batch->mask_size * batch->mask_size;
    User user = {batch->mask_size, xmalloc(area), xcalloc(area, sizeof(int)), random};
    user.prompt.clicks = user.clicks;
    look(&user, draw, examples);

    bool boxes = random_chance(&user.random, BOX_CHANCE);
    bool all = boxes && random_chance(&user.random, BOX_AROUND_ALL_CHANCE);
    if (random_chance(&user.random, IMAGINING_CHANCE) || !choose_polyp(&user, all))
        imagine_polyp(&user);
    bool several = random_chance(&user.random, boxes ? CLICKS_WITH_BOX_CHANCE : MORE_CLICKS_CHANCE);
    if (several || !boxes)
        add_clicks(&user, several);
    if (boxes)
        add_box(&user);

    size_t maps = (size_t)batch->prompt_size * batch->prompt_size * PROMPT_CHANNELS;
    prompt_draw(&user.prompt, batch->prompt_size, batch->prompts + place * maps);
    for (size_t cell = 0; cell < area; cell++)
        batch->prompted_masks[place * area + cell] = user.cells[cell] == MEANT;
    free(user.cells);
    free(user.list);
}
