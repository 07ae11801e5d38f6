/* GPM on its own, as any encoder-decoder would use it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/random.h"
#include "models/modules.h"
#include "tests/unit/interpreter.h"

static const char *const refined_names[SKIPS] = {"refined0", "refined1", "refined2", "refined3"};
static const Shape DEPTH = {1, 16, 16, 1};

static Graph *build(State *state, Gpm gpm, const int channels[SKIPS])
{
    Net net = {graph_create(), state, .new_state = state, .seed = 1};
    Node *skips[SKIPS];
    for (int i = 0; i < SKIPS; i++) {
        Shape shape = {1, DEPTH.h >> i, DEPTH.w >> i, channels[i]};
        skips[i] = graph_input(net.graph, skip_names[i], shape, TYPE_FLOAT);
    }
    gpm_refine(&net, gpm, graph_input(net.graph, "depth", DEPTH, TYPE_FLOAT), skips);
    for (int i = 0; i < SKIPS; i++)
        graph_output(net.graph, refined_names[i], skips[i]);
    return net.graph;
}

static size_t count_parameters(const int channels[SKIPS])
{
    Model model = {0};
    graph_free(build(&model.state, (Gpm){32}, channels));
    size_t count = model_parameters(&model);
    state_free(&model.state);
    return count;
}

/* A unit of width C has 98 + 2 C (C / 16) weights. Four stages have five each and the embedding has
 * 320; the last stage's self-update, which nothing would read, is not built. */
static void parameters_follow_the_equations(void **unused)
{
    (void)unused;
    assert_int_equal(count_parameters((int[]){32, 32, 32, 32}), 4840 - 226);
    assert_int_equal(count_parameters((int[]){64, 128, 256, 512}), 164712 - 610 - (64 + 1) * 32);
}

typedef struct {
    State state;
    Interpreter interpreter;
} Trial;

static Trial run_trial(bool residual, uint64_t depth_seed, float depth_unit)
{
    Trial trial = {0};
    Graph *graph = build(&trial.state, (Gpm){16, residual}, (int[]){7, 16, 20, 33});
    trial.interpreter = interpreter_create(graph);
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        if (node->op != &input_op)
            continue;
        bool is_depth = strcmp(node->name, "depth") == 0;
        Random random = {is_depth ? depth_seed : i};
        for (size_t k = 0; k < shape_size(node->shape); k++)
            trial.interpreter.values[i][k] =
                random_uniform(&random, 1, 2) * (is_depth ? depth_unit : 0.01f);
    }
    interpreter_run(&trial.interpreter);
    return trial;
}

static void trial_free(Trial *trial)
{
    interpreter_free(&trial->interpreter);
    state_free(&trial->state);
}

static double difference(const Trial *a, const char *a_name, const Trial *b, const char *b_name)
{
    Shape shape = graph_find(a->interpreter.graph, a_name)->shape;
    assert_true(shape_equal(shape, graph_find(b->interpreter.graph, b_name)->shape));
    return relative_error(interpreter_values(&a->interpreter, a_name),
                          interpreter_values(&b->interpreter, b_name), shape_size(shape));
}

static void every_skip_follows_the_depth_but_not_its_unit(void **unused)
{
    (void)unused;
    Trial first = run_trial(false, 100, 1), rescaled = run_trial(false, 100, 1000);
    Trial other = run_trial(false, 101, 1);
    for (int i = 0; i < SKIPS; i++) {
        assert_true(difference(&rescaled, refined_names[i], &first, refined_names[i]) < 1e-5);
        assert_true(difference(&other, refined_names[i], &first, refined_names[i]) > 1e-4);
    }
    trial_free(&first);
    trial_free(&rescaled);
    trial_free(&other);
}

static void a_new_residual_module_changes_nothing(void **unused)
{
    (void)unused;
    Trial trial = run_trial(true, 100, 1);
    for (int i = 0; i < SKIPS; i++)
        assert_true(difference(&trial, refined_names[i], &trial, skip_names[i]) == 0);
    trial_free(&trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_follow_the_equations),
        cmocka_unit_test(every_skip_follows_the_depth_but_not_its_unit),
        cmocka_unit_test(a_new_residual_module_changes_nothing),
    };
    return cmocka_run_group_tests_name("gpm", tests, NULL, NULL);
}
