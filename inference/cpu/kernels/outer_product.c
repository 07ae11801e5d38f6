/* Products that sum over pixels: a dense convolution's weight gradient, and matmul's third form.
 *
 *     dW = patches(x)^T dy
 *
 * The result is small and the sum is long, so the pixels are cut into shards, each with a result of
 * its own, and those are added at the end. A large result is shared out instead, along its longer
 * side. */
#include "inference/cpu/kernels/gemm.h"
#include "inference/cpu/kernels/patches.h"
#include "inference/cpu/kernels/tables.h"

enum {
    BLOCK_PIXELS = 128,
    MAX_SHARDS = 16,
    SHARD_PIXELS = 512,       /* at least */
    SHARD_ELEMENTS = 1 << 18, /* at most, in all of their results together */
};

typedef struct {
    Convolution left;
    size_t products;              /* one, or one for each frame */
    size_t pixels, rows, columns; /* of each */
    size_t shards, groups;
    bool groups_rows; /* and not columns */
} OuterProduct;

static size_t result_size(const OuterProduct *product)
{
    return product->rows * product->columns;
}

/* A power of two, so that the usual numbers of cores get equal shares. */
static size_t count_shards(const OuterProduct *product)
{
    size_t shards = 1;
    while (2 * shards * product->products <= MAX_SHARDS &&
           2 * shards * SHARD_PIXELS <= product->pixels &&
           2 * shards * result_size(product) <= SHARD_ELEMENTS)
        shards *= 2;
    return shards;
}

static void prepare_outer_product(Stage *stage)
{
    const Node *node = stage->node;
    const Convolution *conv = node_convolution(node);
    OuterProduct *product = stage->setup = arena_alloc(stage->arena, sizeof *product);
    product->left = conv ? *conv : pointwise_convolution(node->inputs[0]->shape, node->shape.c);
    product->products = conv ? 1 : node->shape.n;
    product->pixels = shape_pixels(product->left.output) / product->products;
    product->rows = patch_length(&product->left);
    product->columns = node->shape.c;
    product->shards = count_shards(product);
    product->groups_rows = patches_are_pixels(&product->left) && product->rows > product->columns;
    size_t shared = product->groups_rows ? product->rows : product->columns;
    product->groups = min_size(divide_up(stage->threads, product->products * product->shards),
                               divide_up(shared, PANEL));

    stage->shared_scratch = product->products * product->shards * result_size(product);
    stage->thread_scratch =
        BLOCK_PIXELS * (patch_stride(product->rows) + round_up(product->columns, PANEL));
}

/* Those channels of a block of pixels, folded as gemm_fold_bf16() would. */
static void fold_pixels(float *to, size_t stride, Matrix pixels, size_t count, size_t channels)
{
    size_t words = divide_up(count, 2);
    for (size_t k = 0; k < words; k++) {
        const float *low = pixels.values + k * pixels.row_stride;
        for (size_t c = 0; c < channels; c += LANES) {
            Vector high = {0};
            if (k + words < count)
                high = load_some(low + words * pixels.row_stride + c, channels - c);
            store(to + k * stride + c, pair_bf16(load_some(low + c, channels - c), high));
        }
    }
}

/* The left factor, for some pixels and some rows of the result. */
static Matrix left_block(const Call *call, Span pixels, Span rows, float *scratch)
{
    const OuterProduct *product = call->setup;
    size_t count = pixels.end - pixels.begin, stride = patch_stride(product->rows);
    if (call->node->bf16 && patches_are_pixels(&product->left)) {
        Matrix block = {call->in[0] + pixels.begin * product->rows + rows.begin, product->rows, 1};
        stride = patch_stride(rows.end - rows.begin);
        fold_pixels(scratch, stride, block, count, rows.end - rows.begin);
        return (Matrix){scratch, 1, stride};
    }
    patches_gather(&product->left, call->in[0], pixels, scratch);
    if (call->node->bf16)
        gemm_fold_bf16(scratch, scratch, count, stride);
    return (Matrix){scratch + rows.begin, 1, stride};
}

static void multiply_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    const OuterProduct *product = call->setup;
    size_t shard = index / product->groups; /* counted through all the products */
    Span pixels =
        share_of(product->products * product->pixels, product->products * product->shards, shard);
    Span rows = {0, product->rows}, columns = {0, product->columns};
    Span *shared = product->groups_rows ? &rows : &columns;
    *shared = panel_group(shared->end, product->groups, index % product->groups);

    float *patches = call_scratch(call, thread);
    float *panels = patches + BLOCK_PIXELS * patch_stride(product->rows);
    float *result =
        call->shared_scratch + shard * result_size(product) + rows.begin * product->columns;
    Gemm part = {.panels = panels,
                 .rows = rows.end - rows.begin,
                 .columns = columns,
                 .terms = terms_of(call->node),
                 .c = {result},
                 .c_stride = product->columns};

    for (size_t first = pixels.begin; first < pixels.end; first += BLOCK_PIXELS) {
        part.depth = min_size(pixels.end - first, BLOCK_PIXELS);
        part.a = left_block(call, (Span){first, first + part.depth}, rows, patches);
        Matrix right = {call->in[1] + first * product->columns, product->columns, 1};
        gemm_pack(panels, right, part.depth, columns, part.terms);
        gemm(&part);
        part.c.addend = result;
    }
}

static void add_shards_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    const OuterProduct *product = call->setup;
    size_t size = result_size(product), pieces = divide_up(size, TASK_ELEMENTS),
           which = index / pieces;
    add_up(sink_of(call, which * size), call->shared_scratch + which * product->shards * size,
           product->shards, size, piece_of(size, TASK_ELEMENTS, index % pieces));
}

static void run_outer_product(Call *call)
{
    const OuterProduct *product = call->setup;
    call_in_parallel(call, product->products * product->shards * product->groups, multiply_task);
    size_t pieces = divide_up(result_size(product), TASK_ELEMENTS);
    call_in_parallel(call, product->products * pieces, add_shards_task);
}

const Kernel AT_LEVEL(outer_product_kernels)[] = {
    {&convolution_weight_gradient_op, run_outer_product, prepare_outer_product},
    {&matmul_op, run_outer_product, prepare_outer_product},
    {0},
};
