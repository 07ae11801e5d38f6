#include "inference/cuda/kernels/scan.h"

#include "base/numbers.h"
#include "inference/cuda/kernel.h"

_Static_assert(BLOCK == SIDE * SCAN_STATES, "a thread for each state");

typedef struct {
    ScanArguments args;
    size_t blocks;
    size_t starts, shares; /* their offsets in the scratch */
} Scan;

static void prepare_scan(Stage *stage)
{
    const Node *node = stage->node;
    Shape shape = node->inputs[SCAN_X]->shape;
    int length = scan_length(node);
    Scan *scan = stage->setup = arena_alloc(stage->arena, sizeof *scan);
    scan->args = (ScanArguments){
        .route = stage_allocate(stage, scan_pixels(node, stage->arena), length * sizeof(int)),
        .frames = shape.n,
        .length = length,
        .channels = shape.c,
        .strips = divide_up(shape.c, SIDE),
        .legs = divide_up(length, SIDE),
    };
    scan->blocks = (size_t)shape.n * scan->args.strips;
    if (node->op == &scan_gradient_op) {
        scan->starts = stage_reserve(stage, scan->blocks * scan->args.legs * BLOCK * sizeof(float));
        scan->shares = stage_reserve(stage, scan->blocks * length * SCAN_COUPLINGS * sizeof(float));
    }
}

static void launch_scan(const Call *call)
{
    const Scan *scan = call->setup;
    ScanArguments args = scan->args;
    args.x = call->in[SCAN_X];
    args.steps = call->in[SCAN_STEPS];
    args.couplings = call->in[SCAN_BC];
    args.log_rates = call->in[SCAN_LOG_RATES];
    args.dy = call->in[SCAN_DY];
    args.sink = sink_of(call);
    if (call->node->op == &scan_op) {
        LAUNCH(call, scan_kernel, scan->blocks, args);
        return;
    }
    args.starts = (float *)(call->scratch + scan->starts);
    args.shares = (float *)(call->scratch + scan->shares);
    LAUNCH(call, scan_gradient_kernel, scan->blocks, args);
    size_t unwritten = (size_t)args.length * SCAN_COUPLINGS +
                       (size_t)SCAN_STATES * (args.channels + SCAN_COUPLINGS);
    LAUNCH(call, scan_finish_kernel, blocks_for(args.frames * unwritten), args);
}

const Kernel scan_kernels[] = {
    {&scan_op, launch_scan, prepare_scan},
    {&scan_gradient_op, launch_scan, prepare_scan},
    {0},
};
