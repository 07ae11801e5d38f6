/* Products with a row for each pixel: dense convolution, its input's gradient, and two of matmul's
 * forms.
 *
 *     convolution     y = patches(x) W          a task takes a block of pixels
 *     its gradient    patches(dx) = dy W^T      overlapping patches are added, a frame to a task
 *
 * Constant weights are packed when the plan is compiled, others at the start of each call. */
#include "inference/cpu/kernels/gemm.h"
#include "inference/cpu/kernels/patches.h"
#include "inference/cpu/kernels/tables.h"

enum {
    BLOCK_ROWS = 72 /* at most; with the panel in L1, the block stays in L2 */
};

/* A task takes a block of rows and a group of panels. */
typedef struct {
    size_t blocks, groups;
} Division;

typedef struct {
    Convolution left;            /* the left factor is the patches of this */
    size_t products;             /* one, or one for each frame */
    size_t rows, depth, columns; /* of each */
    bool transposed;             /* the right factor is stored as [columns, depth] */

    Terms terms;
    Division alone, shared; /* for a call on one thread, and on all of the stage's */
    float *constant_panels;
} Product;

/* Of the panels before this column. */
static size_t packed_size(const Product *product, size_t columns)
{
    return packed_depth(product->depth, product->terms) * round_up(columns, PANEL);
}

static Product describe(const Node *node)
{
    const Convolution *conv = node_convolution(node);
    Shape a = node->inputs[0]->shape;
    if (node->op == &convolution_op)
        return (Product){*conv, 1, shape_pixels(conv->output), patch_length(conv), conv->output.c};
    if (conv) {
        size_t columns = patch_length(conv);
        return (Product){pointwise_convolution(a, columns), 1, shape_pixels(a), a.c, columns, true};
    }
    return (Product){pointwise_convolution(a, node->shape.c),
                     a.n,
                     (size_t)a.h * a.w,
                     a.c,
                     node->shape.c,
                     *(const MatmulForm *)node->parameters == MATMUL_A_BT};
}

/* Few rows mean that reading the weights is the cost, so threads then share those out instead. */
static Division divide_work(const Product *product, size_t threads)
{
    size_t blocks = divide_up(product->rows, BLOCK_ROWS),
           panels = divide_up(product->columns, PANEL);
    bool by_rows = product->products * blocks >= 2 * threads || panels < threads;
    if (by_rows && product->products == 1)
        blocks = min_size(round_up(blocks, threads), divide_up(product->rows, TILE_ROWS));
    return (Division){blocks, by_rows ? 1 : threads};
}

static Division division_of(const Call *call)
{
    const Product *product = call->setup;
    return call->threads == 1 ? product->alone : product->shared;
}

static void pack_right(const Product *product, const float *values, Span columns, float *panels)
{
    Matrix right = product->transposed ? (Matrix){values, 1, product->depth}
                                       : (Matrix){values, product->columns, 1};
    gemm_pack(panels + packed_size(product, columns.begin), right, product->depth, columns,
              product->terms);
}

static bool scatters(const Node *node)
{
    return node->op == &convolution_input_gradient_op && !patches_are_pixels(node->parameters);
}

static void prepare_product(Stage *stage)
{
    const Node *node = stage->node, *right = node->inputs[1];
    Product *product = stage->setup = arena_alloc(stage->arena, sizeof *product);
    *product = describe(node);
    product->terms = node->int8 && stage->has_vnni ? TERMS_VNNI : terms_of(node);
    product->alone = divide_work(product, 1);
    product->shared = divide_work(product, stage->threads);

    size_t size = packed_size(product, product->columns);
    stage->packed_weights = right->op == &constant_op && product->products == 1;
    if (stage->packed_weights) {
        product->constant_panels = arena_alloc(stage->arena, size * sizeof(float));
        pack_right(product, right->values, (Span){0, product->columns}, product->constant_panels);
    } else {
        stage->shared_scratch = product->products * size;
    }
    size_t scattered = scatters(node) ? patch_stride(product->columns) : 0;
    stage->thread_scratch = BLOCK_ROWS * (patch_stride(product->depth) + scattered);
}

static void pack_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    const Product *product = call->setup;
    size_t panels = divide_up(product->columns, PANEL), which = index / panels;
    pack_right(product, call->in[1] + which * product->depth * product->columns,
               piece_of(product->columns, PANEL, index % panels),
               call->shared_scratch + which * packed_size(product, product->columns));
}

/* Those rows of the left factor: where they lie if they can be used as they are, else in scratch.
 */
static Matrix left_rows(const Call *call, Span rows, float *scratch)
{
    const Product *product = call->setup;
    Matrix left = {call->in[0] + rows.begin * product->depth, product->depth, 1};
    Matrix copy = {scratch, patch_stride(product->depth), 1};
    if (!patches_are_pixels(&product->left)) {
        patches_gather(&product->left, call->in[0], rows, scratch);
        left = copy;
    }
    if (product->terms == TERMS_FP32)
        return left;
    for (size_t row = 0; row < rows.end - rows.begin; row++) {
        const float *from = left.values + row * left.row_stride;
        if (product->terms == TERMS_BF16)
            gemm_fold_bf16(scratch + row * copy.row_stride, from, product->depth, 1);
        else
            gemm_quantize_row(scratch + row * copy.row_stride, from, product->depth);
    }
    return copy;
}

/* All but where the result goes. */
static Gemm block_product(const Call *call, size_t which, Span rows, Span columns, float *scratch)
{
    const Product *product = call->setup;
    const float *panels =
        product->constant_panels
            ? product->constant_panels
            : call->shared_scratch + which * packed_size(product, product->columns);
    return (Gemm){
        .a = left_rows(call, rows, scratch),
        .panels = panels + packed_size(product, columns.begin),
        .rows = rows.end - rows.begin,
        .depth = product->depth,
        .columns = columns,
        .terms = product->terms,
        .bias = call->in[2],
        .gelu = call->node->gelu,
    };
}

static void multiply_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    const Product *product = call->setup;
    Division division = division_of(call);
    size_t block = index % division.blocks, which = index / division.blocks % product->products;
    size_t group = index / division.blocks / product->products;
    Span rows = share_in_units(product->rows, TILE_ROWS, division.blocks, block);
    rows = (Span){which * product->rows + rows.begin, which * product->rows + rows.end};

    Span columns = panel_group(product->columns, division.groups, group);
    Gemm part = block_product(call, which, rows, columns, call_scratch(call, thread));
    part.c = sink_of(call, rows.begin * product->columns);
    part.c_stride = product->columns;
    gemm(&part);
}

/* Gives the elements in that span the value that patches are then added to. */
static void start_sums(const Call *call, Span span)
{
    size_t size = (span.end - span.begin) * sizeof(float);
    if (!call->in[ADDEND])
        memset(call->out + span.begin, 0, size);
    else if (call->in[ADDEND] != call->out)
        memcpy(call->out + span.begin, call->in[ADDEND] + span.begin, size);
}

/* Patches that tile the result can be added by several threads, each taking some rows of them. */
static size_t count_strips(const Call *call)
{
    const Convolution *conv = call->node->parameters;
    bool tiled = conv->weights.n == conv->stride && conv->padding == 0;
    return tiled ? min_size(divide_up(call->threads, conv->output.n), conv->output.h) : 1;
}

static void scatter_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    const Product *product = call->setup;
    const Convolution *conv = call->node->parameters;
    float *scratch = call_scratch(call, thread);
    float *patches = scratch + BLOCK_ROWS * patch_stride(product->depth);
    size_t strips = count_strips(call), frame = index / strips;
    Span strip = share_of(conv->output.h, strips, index % strips);
    size_t origin = frame * conv->output.h * conv->output.w;
    Span pixels = {origin + strip.begin * conv->output.w, origin + strip.end * conv->output.w};
    size_t started = shape_offset(conv->input, frame, strip.begin * conv->stride, 0, 0);

    for (size_t first = pixels.begin; first < pixels.end; first += BLOCK_ROWS) {
        Span rows = {first, min_size(first + BLOCK_ROWS, pixels.end)};
        Gemm part = block_product(call, 0, rows, (Span){0, product->columns}, scratch);
        part.c = (Sink){patches};
        part.c_stride = patch_stride(product->columns);
        gemm(&part);

        /* Start only the input rows that this block reaches, so that they are still in the cache.
         */
        int last_row = (rows.end - 1 - origin) / conv->output.w;
        bool ends_frame = rows.end == origin + (size_t)conv->output.h * conv->output.w;
        int reach = ends_frame ? conv->input.h : last_row * conv->stride + conv->weights.n;
        size_t end = shape_offset(conv->input, frame, min_int(reach, conv->input.h), 0, 0);
        start_sums(call, (Span){started, end});
        started = end;
        patches_scatter(conv, patches, rows, call->out);
    }
}

static void run_product(Call *call)
{
    const Product *product = call->setup;
    Division division = division_of(call);
    if (!product->constant_panels)
        call_in_parallel(call, product->products * divide_up(product->columns, PANEL), pack_task);
    if (scatters(call->node))
        call_in_parallel(call, call->node->shape.n * count_strips(call), scatter_task);
    else
        call_in_parallel(call, division.groups * product->products * division.blocks,
                         multiply_task);
}

static bool keeps_pixels(const Node *node)
{
    return *(const MatmulForm *)node->parameters != MATMUL_AT_B;
}

const Kernel AT_LEVEL(product_kernels)[] = {
    {&convolution_op, run_product, prepare_product},
    {&convolution_input_gradient_op, run_product, prepare_product},
    {&matmul_op, run_product, prepare_product, keeps_pixels},
    {0},
};
