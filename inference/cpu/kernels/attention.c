/* Fused attention. A task packs one head's keys and values, and then takes its queries a block at a
 * time. A block meets all the keys at once, so its softmax is exact and stays in the cache. */
#include "inference/cpu/kernels/gemm.h"
#include "inference/cpu/kernels/softmax.h"
#include "inference/cpu/kernels/tables.h"

enum {
    FORWARD_BLOCK = 48,
    MANY_TASKS = 4,      /* for a thread; with these, one more or less hardly matters */
    BACKWARD_BLOCK = 96, /* larger, since it is the length of the sums that give dK and dV */
};

/* One head of one frame, and the scratch memory that has not been taken yet. */
typedef struct {
    const Call *call;
    const Attention *attention;
    int frame, index;
    size_t size, keys;
    size_t stride; /* between the rows of a block of scores */
    float *folded, *unused;
} Head;

static size_t padded(size_t columns)
{
    return round_up(columns, PANEL) + LANES; /* which also keeps rows out of one cache set */
}

static void prepare_attention(Stage *stage)
{
    const Attention *attention = stage->node->parameters;
    size_t keys = padded(attention->rows[KEYS].count), size = padded(attention->size);
    stage->thread_scratch = 5 * keys * size + BACKWARD_BLOCK * (3 * keys + 2 * size);
}

static float *take(Head *head, size_t count)
{
    float *taken = head->unused;
    head->unused += round_up(count, LANES);
    return taken;
}

static Head open_head(const Call *call, size_t number, int thread)
{
    const Attention *attention = call->node->parameters;
    size_t keys = attention->rows[KEYS].count;
    Head head = {
        .call = call,
        .attention = attention,
        .frame = (int)(number / attention->heads),
        .index = (int)(number % attention->heads),
        .size = attention->size,
        .keys = keys,
        .stride = padded(keys),
        .unused = call_scratch(call, thread),
    };
    head.folded = take(&head, BACKWARD_BLOCK * (head.stride + padded(head.size)));
    return head;
}

static size_t offset_of(const Head *head, AttentionRole role, size_t pixel)
{
    return attention_offset(head->attention, role, head->frame, head->index) +
           pixel * head->attention->rows[role].stride;
}

static Matrix rows_from(const Head *head, AttentionRole role, size_t pixel)
{
    Rows rows = head->attention->rows[role];
    return (Matrix){head->call->in[rows.input] + offset_of(head, role, pixel), rows.stride, 1};
}

static size_t result_stride(const Head *head)
{
    return head->attention->heads * head->size;
}

/* In y, and in its gradient. */
static size_t result_offset(const Head *head, size_t query)
{
    size_t pixel = (size_t)head->frame * head->attention->rows[QUERIES].count + query;
    return pixel * result_stride(head) + head->index * head->size;
}

/* A right factor, packed in the head's scratch memory. */
static Gemm by(Head *head, Matrix right, size_t depth, size_t columns)
{
    float *panels = take(head, depth * round_up(columns, PANEL));
    Terms terms = terms_of(head->call->node);
    gemm_pack(panels, right, depth, (Span){0, columns}, terms);
    return (Gemm){.panels = panels, .depth = depth, .columns = {0, columns}, .terms = terms};
}

static void multiply_folded(Matrix left, size_t rows, Gemm product, Sink to, size_t stride)
{
    product.a = left;
    product.rows = rows;
    product.c = to;
    product.c_stride = stride;
    gemm(&product);
}

static void multiply(const Head *head, Matrix left, size_t rows, Gemm product, Sink to,
                     size_t stride)
{
    if (product.terms == TERMS_BF16)
        left = gemm_fold_left(head->folded, left, rows, product.depth);
    multiply_folded(left, rows, product, to, stride);
}

/* Those rows of P. */
static Matrix find_shares(const Head *head, Span queries, Gemm by_keys, float *shares)
{
    size_t rows = queries.end - queries.begin;
    multiply(head, rows_from(head, QUERIES, queries.begin), rows, by_keys, (Sink){shares},
             head->stride);
    for (float *row = shares; row < shares + rows * head->stride; row += head->stride)
        softmax_row(row, row, head->keys, attention_scale(head->attention));
    return (Matrix){shares, head->stride, 1};
}

static size_t count_heads(const Call *call)
{
    return (size_t)call->node->shape.n * ((const Attention *)call->node->parameters)->heads;
}

/* Each head's queries are cut into as few parts as give every thread an equal number of tasks. */
static size_t count_parts(const Call *call)
{
    size_t parts = 1, heads = count_heads(call);
    while (heads * parts % call->threads != 0 && heads * parts < (size_t)MANY_TASKS * call->threads)
        parts++;
    return parts;
}

/* Turns a row of scores into exp(scale (score - max)), folded for the product with V, and gives
 * their sum. The row's padding is overwritten. */
static float weigh_in_bf16(float *row, size_t keys, float scale)
{
    size_t words = divide_up(keys, 2);
    store(row + keys, splat(-INFINITY));
    Vector lower = load(row), upper = lower, sum = {0};
    for (size_t i = 0; i < words; i += LANES) {
        lower = maximum(lower, load(row + i));
        upper = maximum(upper, load(row + words + i));
    }
    float slope = scale * (float)M_LOG2E, shift = slope * max_lanes(maximum(lower, upper));

    for (size_t i = 0; i < words; i += LANES) {
        Vector low = rough_power_of_two(load_or(row + i, words - i, -INFINITY) * slope - shift);
        Vector high = rough_power_of_two(load(row + words + i) * slope - shift);
        sum += low + high;
        store(row + i, pair_bf16(low, high));
    }
    return sum_lanes(sum);
}

/* The softmax's division is left for the result, which is much the smaller. */
static void attend_in_bf16(const Head *head, Span queries, Gemm by_keys, Gemm by_values,
                           float *scores)
{
    size_t rows = queries.end - queries.begin, stride = result_stride(head);
    multiply(head, rows_from(head, QUERIES, queries.begin), rows, by_keys, (Sink){scores},
             head->stride);
    float totals[FORWARD_BLOCK], scale = attention_scale(head->attention);
    for (size_t row = 0; row < rows; row++)
        totals[row] = weigh_in_bf16(scores + row * head->stride, head->keys, scale);

    float *y = head->call->out + result_offset(head, queries.begin);
    multiply_folded((Matrix){scores, head->stride, 1}, rows, by_values, (Sink){y}, stride);
    for (size_t row = 0; row < rows; row++, y += stride) {
        float share = 1 / totals[row];
        for (size_t i = 0; i < head->size; i += LANES)
            store_some(y + i, load_some(y + i, head->size - i) * share, head->size - i);
    }
}

static void forward_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    size_t parts = count_parts(call);
    Head head = open_head(call, index / parts, thread);
    Span part =
        share_in_units(head.attention->rows[QUERIES].count, TILE_ROWS, parts, index % parts);
    Gemm by_keys = by(&head, transposed(rows_from(&head, KEYS, 0)), head.size, head.keys);
    Gemm by_values = by(&head, rows_from(&head, VALUES, 0), head.keys, head.size);
    float *shares = take(&head, FORWARD_BLOCK * head.stride);

    for (size_t first = part.begin; first < part.end; first += FORWARD_BLOCK) {
        Span queries = {first, min_size(first + FORWARD_BLOCK, part.end)};
        if (call->node->bf16)
            attend_in_bf16(&head, queries, by_keys, by_values, shares);
        else
            multiply(&head, find_shares(&head, queries, by_keys, shares), queries.end - first,
                     by_values, (Sink){call->out + result_offset(&head, first)},
                     result_stride(&head));
    }
}

static void run_forward(Call *call)
{
    call_in_parallel(call, count_heads(call) * count_parts(call), forward_task);
}

/* From dP to dS, in place. */
static void back_through_softmax(const Head *head, const float *shares, float *gradient)
{
    Vector sum = {0};
    for (size_t i = 0; i < head->keys; i += LANES)
        sum += load_some(shares + i, head->keys - i) * load_some(gradient + i, head->keys - i);
    float expected = sum_lanes(sum), scale = attention_scale(head->attention);
    for (size_t i = 0; i < head->keys; i += LANES) {
        size_t count = head->keys - i;
        Vector excess = load_some(gradient + i, count) - expected;
        store_some(gradient + i, load_some(shares + i, count) * excess * scale, count);
    }
}

static bool wants(const Head *head, AttentionRole role)
{
    return head->attention->rows[role].input == head->attention->of;
}

/* sums += block^T right. The head is a copy, so the scratch memory that this takes comes back. */
static void accumulate(Head head, float *sums, Matrix block, Matrix right, Span queries)
{
    Gemm product = by(&head, right, queries.end - queries.begin, head.size);
    multiply(&head, transposed(block), head.keys, product,
             (Sink){sums, queries.begin > 0 ? sums : NULL}, head.size);
}

static void deliver(const Head *head, AttentionRole role, const float *sums)
{
    for (size_t key = 0; key < head->keys; key++)
        memcpy(head->call->out + offset_of(head, role, key), sums + key * head->size,
               head->size * sizeof *sums);
}

static void backward_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    Head head = open_head(call, index, thread);
    Rows all = head.attention->rows[QUERIES];
    Gemm by_keys = by(&head, transposed(rows_from(&head, KEYS, 0)), head.size, head.keys);
    Gemm by_values = by(&head, transposed(rows_from(&head, VALUES, 0)), head.size, head.keys);
    Gemm to_queries = by(&head, rows_from(&head, KEYS, 0), head.keys, head.size);
    float *of_keys = take(&head, head.keys * head.size);
    float *of_values = take(&head, head.keys * head.size);
    float *shares = take(&head, BACKWARD_BLOCK * head.stride);
    float *of_scores = take(&head, BACKWARD_BLOCK * head.stride);
    Matrix ds = {of_scores, head.stride, 1};

    size_t blocks = divide_up(all.count, BACKWARD_BLOCK);
    size_t block_rows = round_up(divide_up(all.count, blocks), TILE_ROWS);
    for (size_t first = 0; first < (size_t)all.count; first += block_rows) {
        Span queries = {first, min_size(first + block_rows, all.count)};
        size_t rows = queries.end - first;
        Matrix dy = {call->in[2] + result_offset(&head, first), result_stride(&head), 1};
        Matrix p = find_shares(&head, queries, by_keys, shares);
        multiply(&head, dy, rows, by_values, (Sink){of_scores}, head.stride);
        for (size_t row = 0; row < rows; row++)
            back_through_softmax(&head, shares + row * head.stride, of_scores + row * head.stride);

        if (wants(&head, QUERIES))
            multiply(&head, ds, rows, to_queries,
                     (Sink){call->out + offset_of(&head, QUERIES, first)}, all.stride);
        if (wants(&head, KEYS)) {
            accumulate(head, of_keys, ds, rows_from(&head, QUERIES, first), queries);
            accumulate(head, of_values, p, dy, queries);
        }
    }
    if (wants(&head, KEYS)) {
        deliver(&head, KEYS, of_keys);
        deliver(&head, VALUES, of_values);
    }
}

static void run_backward(Call *call)
{
    call_in_parallel(call, count_heads(call), backward_task);
}

const Kernel AT_LEVEL(attention_kernels)[] = {
    {&attention_op, run_forward, prepare_attention},
    {&attention_gradient_op, run_backward, prepare_attention},
    {0},
};
