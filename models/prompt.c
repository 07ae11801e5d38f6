/* A convolution sees only so far, so the maps tell every pixel where it lies: how far from a click,
 * and where in the box. The decoder also compares each pixel's features with those under the
 * prompt, which carries a click across a polyp of any size. */
#include "models/prompt.h"

#include "base/numbers.h"
#include "models/modules.h"

enum {
    CHANNELS = 32
};

static const float AT_RADIUS = 0.02f, NEAR_RADIUS = 0.12f;

static float nearness(float squared_distance, float radius)
{
    return 1 / (1 + squared_distance / (radius * radius));
}

static void draw_clicks(const Prompt *prompt, float x, float y, float *pixel)
{
    float positive = INFINITY, negative = INFINITY;
    for (size_t i = 0; i < prompt->click_count; i++) {
        Click click = prompt->clicks[i];
        float *nearest = click.positive ? &positive : &negative;
        *nearest =
            min_float(*nearest, (x - click.x) * (x - click.x) + (y - click.y) * (y - click.y));
    }
    pixel[PROMPT_AT_POSITIVE] = nearness(positive, AT_RADIUS);
    pixel[PROMPT_NEAR_POSITIVE] = nearness(positive, NEAR_RADIUS);
    pixel[PROMPT_AT_NEGATIVE] = nearness(negative, AT_RADIUS);
    pixel[PROMPT_NEAR_NEGATIVE] = nearness(negative, NEAR_RADIUS);
    pixel[PROMPT_FOCUS] = pixel[PROMPT_AT_POSITIVE] * pixel[PROMPT_AT_POSITIVE];
}

static float share_within(float middle, float side, float low, float high)
{
    return max_float(0, min_float(middle + side / 2, high) - max_float(middle - side / 2, low)) /
           side;
}

static void draw_box(const Prompt *box, float x, float y, float side, float *pixel)
{
    float across = fabsf(2 * x - box->left - box->right) / (box->right - box->left);
    float down = fabsf(2 * y - box->top - box->bottom) / (box->bottom - box->top);
    float round = 1 - across * across - down * down;
    pixel[PROMPT_IN_BOX] =
        share_within(x, side, box->left, box->right) * share_within(y, side, box->top, box->bottom);
    pixel[PROMPT_BOX_ROUND] = max_float(round, -1);
    pixel[PROMPT_BOX_STRAIGHT] = max_float(1 - max_float(across, down), -1);
    pixel[PROMPT_FOCUS] += max_float(2 * round - 1, 0);
}

void prompt_draw(const Prompt *prompt, int size, float *maps)
{
    float side = 1.0f / size;
    for (int row = 0; row < size; row++) {
        for (int column = 0; column < size; column++, maps += PROMPT_CHANNELS) {
            float x = (column + 0.5f) * side, y = (row + 0.5f) * side;
            maps[PROMPT_IN_BOX] = maps[PROMPT_BOX_ROUND] = maps[PROMPT_BOX_STRAIGHT] = 0;
            draw_clicks(prompt, x, y, maps);
            if (prompt->has_box)
                draw_box(prompt, x, y, side, maps);
        }
    }
}

/* How far each feature is from its mean under the prompt's focus. */
static Node *unlikeness(Node *skip, Node *maps)
{
    Shape grid = skip->shape;
    Node *focus = op_crop(maps, (Shape){.c = PROMPT_FOCUS}, (Shape){grid.n, grid.h, grid.w, 1});
    Node *total = op_affine(op_sum(focus, (Shape){grid.n, 1, 1, 1}), 1, 1e-6f);
    Node *typical = op_matmul(op_divide(focus, total), skip, MATMUL_AT_B);
    return op_abs(op_subtract(skip, typical));
}

Node *prompt_decode(Net *net, Node *const skips[SKIPS])
{
    Shape finest = skips[0]->shape;
    Node *maps = graph_input(net->graph, "prompts",
                             (Shape){finest.n, finest.h, finest.w, PROMPT_CHANNELS}, TYPE_FLOAT);
    Node *prompted[SKIPS];
    size_t outer = net_enter(net, PROMPT_SCOPE);
    for (int i = 0; i < SKIPS; i++) {
        size_t level = net_enter(net, "%d", i);
        maps = op_resize(maps, skips[i]->shape.h, skips[i]->shape.w);
        Node *x = op_add(net_convolution(net, "skip", skips[i], (Layer){CHANNELS}),
                         net_convolution(net, "maps", maps, (Layer){CHANNELS}));
        if (i > 0) {
            Node *unlike = unlikeness(skips[i], maps);
            x = op_add(x, net_convolution(net, "unlike", unlike, (Layer){CHANNELS}));
        }
        prompted[i] = net_batch_norm(net, "bn", x, RELU);
        net_leave(net, level);
    }
    prompted[SKIPS - 1] =
        net_convolution_norm(net, "spread", prompted[SKIPS - 1], (Layer){CHANNELS, 3}, RELU);
    Node *logits = pyramid_decode(net, prompted);
    net_leave(net, outer);
    return logits;
}
