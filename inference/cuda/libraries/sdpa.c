/* Attention in 16 bits, on cuDNN's fused kernels, which read the queries, keys and values where
 * their projection left them. These are compiled as the plan is made, so layers of one shape share
 * an engine. */
#include <string.h>

#include "base/numbers.h"
#include "inference/cuda/kernels/attending.h"
#include "inference/cuda/libraries/engine.h"
#include "inference/cuda/libraries/libraries.h"
#include "inference/cuda/libraries/sdpa_graphs.h"
#include "inference/cuda/passes/passes.h"
#include "inference/cuda/program.h"

enum {
    MAX_HEAD_SIZE = 128,
    SCORE_TILE = 128,           /* what cuDNN rounds both sides of dS up to */
    MAX_SCORE_BYTES = 64 << 20, /* of dS at a time */
};

typedef struct {
    Sdpa sdpa;
    Attending attending;
    Engine *engine;
    bool owns_engine;
    size_t workspace; /* its offset in the scratch */
} Fused;

bool suits_sdpa(const Node *node)
{
    const Attention *attention = node->parameters;
    bool one_type = true;
    for (int k = 0; k < ATTENTION_LOG_TOTALS; k++)
        one_type &= !node->inputs[k] || node->inputs[k]->type == node->type;
    /* A card that has only fp16 is older than these kernels. */
    return one_type && node->type == TYPE_BF16 && attention->size % CHANNEL_MULTIPLE == 0 &&
           attention->size <= MAX_HEAD_SIZE && attention->rows[KEYS].count > 1;
}

/* Without atomics, cuDNN keeps dS in its workspace. So the gradient takes a large batch in equal
 * slices, each of whose log totals must start on 16 bytes. */
static int frames_at_a_time(const Attention *attention, int batch)
{
    size_t queries = attention->rows[QUERIES].count, keys = attention->rows[KEYS].count;
    size_t bytes = attention->heads * round_up(queries, SCORE_TILE) * round_up(keys, SCORE_TILE) *
                   element_size(TYPE_BF16);
    int frames = batch;
    for (int fewer = batch / 2; fewer > 0 && frames * bytes > MAX_SCORE_BYTES; fewer--) {
        if (batch % fewer == 0 && fewer * attention->heads * queries % QUAD == 0)
            frames = fewer;
    }
    return frames;
}

static Sdpa sdpa_of(const Node *node)
{
    Sdpa sdpa = {*(const Attention *)node->parameters, node->shape.n, node->type,
                 .is_gradient = node->op == &attention_gradient_op,
                 .has_log_totals = node->inputs[ATTENTION_LOG_TOTALS]};
    if (sdpa.is_gradient)
        sdpa.frames = frames_at_a_time(&sdpa.attention, node->shape.n);
    return sdpa;
}

static bool are_alike(const Sdpa *a, const Sdpa *b)
{
    return memcmp(&a->attention, &b->attention, sizeof a->attention) == 0 &&
           a->frames == b->frames && a->is_gradient == b->is_gradient &&
           a->has_log_totals == b->has_log_totals;
}

static Engine *find_earlier_engine(const Program *program, const Sdpa *sdpa)
{
    for (size_t i = 0; i < program->count; i++) {
        const Fused *earlier = program->stages[i].setup;
        if (program->kernels[i]->launch == sdpa_kernels->launch && are_alike(&earlier->sdpa, sdpa))
            return earlier->engine;
    }
    return NULL;
}

static bool find_engine(const Stage *stage, Fused *fused)
{
    fused->engine = find_earlier_engine(stage->program, &fused->sdpa);
    if (fused->engine)
        return true;
    fused->engine = arena_alloc(stage->arena, sizeof(Engine));
    *fused->engine = (Engine){.type = fused->sdpa.type, .may_compile = true};
    sdpa_describe(&fused->sdpa, &fused->engine->draft);
    return fused->owns_engine = engine_find(fused->engine, stage->card);
}

static void prepare_fused(Stage *stage)
{
    Fused *fused = stage->setup = arena_alloc(stage->arena, sizeof *fused);
    fused->sdpa = sdpa_of(stage->node);
    if (!find_engine(stage, fused)) {
        stage->declined = true;
        return;
    }
    fused->attending = attending_plan(stage);
    fused->workspace = stage_reserve(stage, fused->engine->workspace);
}

static void *address_in(View view, size_t offset)
{
    return view.data ? (char *)view.data + offset * element_size(view.type) : NULL;
}

static void *from_frame(HeadRows rows, int frame)
{
    return address_in(rows.view, (size_t)frame * rows.count * rows.stride + rows.first);
}

static void launch_fused(const Call *call)
{
    const Fused *fused = call->setup;
    AttentionArguments args = attending_arguments(&fused->attending, call);
    for (int frame = 0; frame < call->node->shape.n; frame += fused->sdpa.frames) {
        void *addresses[SLOTS] = {
            [SLOT_WORKSPACE] = call->scratch + fused->workspace,
            [SLOT_Q] = from_frame(args.q, frame),
            [SLOT_K] = from_frame(args.k, frame),
            [SLOT_V] = from_frame(args.v, frame),
            [SLOT_Y] = from_frame(args.y, frame),
            [SLOT_DQ] = from_frame(args.dq, frame),
            [SLOT_DK] = from_frame(args.dk, frame),
            [SLOT_DV] = from_frame(args.dv, frame),
            [SLOT_DY] = from_frame(args.dy, frame),
            [SLOT_LOG_TOTALS] =
                address_in(args.log_totals, (size_t)frame * args.heads * args.q.count),
            [SLOT_EXPECTED] = args.expected.data,
        };
        CUDNN(call->card, engine_enqueue(fused->engine, call->card, call->stream, addresses));
    }
}

static void release_fused(void *setup)
{
    Fused *fused = setup;
    if (fused->owns_engine)
        engine_free(fused->engine);
}

const Kernel sdpa_kernels[] = {
    {&attention_op, launch_fused, prepare_fused, suits_sdpa, release_fused},
    {&attention_gradient_op, launch_fused, prepare_fused, suits_sdpa, release_fused,
     attending_continues},
    {0},
};
