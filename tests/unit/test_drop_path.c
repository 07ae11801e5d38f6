#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "models/net.h"
#include "tests/unit/interpreter.h"

static void each_frame_and_branch_has_a_lot_of_its_own(void **unused)
{
    (void)unused;
    Net net = {graph_create(), .training = true};
    Node *branch = graph_constant(net.graph, (Shape){2, 1, 1, 2}, (float[]){1, 2, 3, 6});
    graph_output(net.graph, "first", net_drop_path(&net, branch, 0.5f));
    graph_output(net.graph, "second", net_drop_path(&net, branch, 0.75f));

    Interpreter interpreter = interpreter_create(net.graph);
    float *lots = interpreter_values(&interpreter, "lots");
    int per_frame = graph_find(net.graph, "lots")->shape.c;
    memset(lots, 0, sizeof *lots * 2 * per_frame);
    lots[0] = lots[1] = 0.6f;
    lots[per_frame + 1] = 0.8f;
    interpreter_run(&interpreter);
    const float first[] = {2, 4, 0, 0}, second[] = {0, 0, 12, 24};
    assert_memory_equal(interpreter_values(&interpreter, "first"), first, sizeof first);
    assert_memory_equal(interpreter_values(&interpreter, "second"), second, sizeof second);
    interpreter_free(&interpreter);
}

static void inference_drops_nothing(void **unused)
{
    (void)unused;
    Net net = {graph_create()};
    Node *branch = graph_scalar(net.graph, 1);
    assert_ptr_equal(net_drop_path(&net, branch, 0.5f), branch);
    graph_free(net.graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_frame_and_branch_has_a_lot_of_its_own),
        cmocka_unit_test(inference_drops_nothing),
    };
    return cmocka_run_group_tests_name("drop path", tests, NULL, NULL);
}
