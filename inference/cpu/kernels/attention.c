/* Fused attention. A task packs one head's keys and values, and then takes its queries a block at a
 * time. A block meets all the keys at once, so its softmax is exact and stays in the cache. */
#include "inference/cpu/kernels/gemm.h"
#include "inference/cpu/kernels/softmax.h"
#include "inference/cpu/kernels/tables.h"

enum {
    FORWARD_BLOCK = 48,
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
    gemm_pack(panels, right, depth, (Span){0, columns}, head->call->node->bf16);
    return (Gemm){
        .panels = panels, .depth = depth, .columns = {0, columns}, .bf16 = head->call->node->bf16};
}

static void multiply(const Head *head, Matrix left, size_t rows, Gemm product, Sink to,
                     size_t stride)
{
    product.a = product.bf16 ? gemm_fold_left(head->folded, left, rows, product.depth) : left;
    product.rows = rows;
    product.c = to;
    product.c_stride = stride;
    gemm(&product);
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

/* Threads that outnumber the heads share out each one's queries. */
static size_t count_parts(const Call *call)
{
    return divide_up(call->threads, count_heads(call));
}

static void forward_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    Head head = open_head(call, index / count_parts(call), thread);
    Span part =
        share_of(head.attention->rows[QUERIES].count, count_parts(call), index % count_parts(call));
    Gemm by_keys = by(&head, transposed(rows_from(&head, KEYS, 0)), head.size, head.keys);
    Gemm by_values = by(&head, rows_from(&head, VALUES, 0), head.keys, head.size);
    float *shares = take(&head, FORWARD_BLOCK * head.stride);

    for (size_t first = part.begin; first < part.end; first += FORWARD_BLOCK) {
        Span queries = {first, min_size(first + FORWARD_BLOCK, part.end)};
        multiply(&head, find_shares(&head, queries, by_keys, shares), queries.end - first,
                 by_values, (Sink){call->out + result_offset(&head, first)}, result_stride(&head));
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
