/* Each loss of a mask against its published formula, on a square polyp and uneven logits. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "inference/ops/ops.h"
#include "inference/passes/passes.h"
#include "training/losses.h"

enum {
    SIDE = 8, /* so that no distance is rounded */
    PIXELS = SIDE * SIDE,
};

static bool is_polyp(int pixel)
{
    int y = pixel / SIDE, x = pixel % SIDE;
    return y >= 1 && y < 5 && x >= 2 && x < 6;
}

static float logit_at(int pixel)
{
    return 3 * sinf((float)pixel);
}

/* A second frame has no mask, and must count for nothing. */
static double loss_of(MaskLoss loss)
{
    Graph *graph = graph_create();
    Shape shape = {2, SIDE, SIDE, 1};
    Node *logits = graph_constant(graph, shape, NULL), *masks = graph_constant(graph, shape, NULL);
    for (int i = 0; i < PIXELS; i++) {
        logits->values[i] = logit_at(i);
        masks->values[i] = is_polyp(i);
    }
    Node *has_mask = graph_constant(graph, (Shape){2, 1, 1, 1}, (float[]){1, 0});
    graph_output(graph, "loss", mask_loss(&loss, logits, masks, has_mask));
    graph_fold(graph, node_evaluate);
    double value = graph_find(graph, "loss")->values[0];
    graph_free(graph);
    return value;
}

static double signed_distance(int pixel)
{
    int nearest = SIDE;
    for (int other = 0; other < PIXELS; other++) {
        int apart = max_int(abs(pixel / SIDE - other / SIDE), abs(pixel % SIDE - other % SIDE));
        if (is_polyp(other) != is_polyp(pixel))
            nearest = min_int(nearest, apart);
    }
    return (is_polyp(pixel) ? -nearest : nearest) / (double)SIDE;
}

static void losses_match_their_formulas(void **unused)
{
    (void)unused;
    double expected[LOSS_TERMS] = {0}, tp = 0, fp = 0, fn = 0;
    for (int i = 0; i < PIXELS; i++) {
        double p = 1 / (1 + exp(-(double)logit_at(i))), right = is_polyp(i) ? p : 1 - p;
        expected[LOSS_BCE] -= log(right) / PIXELS;
        expected[LOSS_FOCAL] -= pow(1 - right, 2) * log(right) / PIXELS;
        expected[LOSS_BOUNDARY] += p * signed_distance(i) / PIXELS;
        tp += is_polyp(i) * p;
        fp += !is_polyp(i) * p;
        fn += is_polyp(i) * (1 - p);
    }
    expected[LOSS_DICE] = 1 - (2 * tp + 1) / (2 * tp + fp + fn + 1);
    expected[LOSS_TVERSKY] = 1 - (tp + 0.5) / (tp + 0.3 * fp + 0.7 * fn + 0.5);
    /* On so small a mask, no pixel is weighted above another. */
    expected[LOSS_STRUCTURE] = expected[LOSS_BCE] + 1 - (tp + 1) / (tp + fp + fn + 1);

    MaskLoss all = {0};
    double sum = 0;
    for (LossTerm term = 0; term < LOSS_TERMS; term++) {
        MaskLoss alone = {0};
        alone.weights[term] = 1;
        assert_true(fabs(loss_of(alone) - expected[term]) < 1e-5);
        all.weights[term] = 0.5 + term;
        sum += all.weights[term] * expected[term];
    }
    assert_true(fabs(loss_of(all) - sum) < 1e-4);
    assert_true(fabs(loss_of((MaskLoss){0}) - expected[LOSS_STRUCTURE]) < 1e-5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(losses_match_their_formulas)};
    return cmocka_run_group_tests_name("losses", tests, NULL, NULL);
}
