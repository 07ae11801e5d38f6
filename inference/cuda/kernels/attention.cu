#include "inference/cuda/kernels/attention.h"
#include "inference/cuda/kernels/device.cuh"

/* The threads stand in a square, and each has QUAD neighbouring rows of every tile. Of a tile of
 * channels it has one quad in each. Of a tile of scores it has every SIDE-th column. */
enum {
    SIDE = TILE / QUAD,
    PITCH = SIDE + 1, /* quads from row to row in shared memory, so that they meet other banks */
};

typedef struct {
    Quad rows[QUAD];
} Square;

typedef struct {
    const AttentionArguments *args;
    int width;
    Quad *left, *right; /* two tiles in shared memory */
    int frame, head;
    int first, channel; /* where the block's rows start, and its piece of the head */
    int row, lane;      /* the thread's first row within a tile, and its place along it */
} Worker;

DEVICE Worker find_worker(const AttentionArguments *args, int rows, int width, Quad *left,
                          Quad *right)
{
    int pieces = (args->size + TILE - 1) / TILE, tiles = (rows + TILE - 1) / TILE;
    Shape blocks = {1, args->heads, tiles, pieces}, at = position_in(blocks, (int)blockIdx.x);
    Worker worker = {args, width, left, right, at.n, at.h, at.w * TILE, at.c * TILE};
    worker.row = (int)threadIdx.x / SIDE * QUAD;
    worker.lane = (int)threadIdx.x % SIDE;
    return worker;
}

DEVICE Square zeros(void)
{
    Square square = {{{{0}}}};
    return square;
}

DEVICE int offset_of(const Worker *worker, HeadRows rows, int row, int channel)
{
    return (worker->frame * rows.count + row) * rows.stride + rows.first +
           worker->head * worker->args->size + channel;
}

/* Among the values that each query has. */
DEVICE int place_of(const Worker *worker, int query)
{
    const AttentionArguments *args = worker->args;
    return (worker->frame * args->heads + worker->head) * args->q.count + query;
}

/* The thread's share of the tile that starts at this row and channel, with zeros beyond the end. */
DEVICE Square load_square(const Worker *worker, HeadRows rows, int first, int channel)
{
    int size = worker->args->size, row = first + worker->row;
    channel += worker->lane * QUAD;
    Square square;
    if (worker->width == QUAD) {
        int offsets[QUAD];
        EACH (i)
            offsets[i] = row + i < rows.count && channel < size
                             ? offset_of(worker, rows, row + i, channel)
                             : 0;
        load_together(rows.view, offsets, QUAD, square.rows);
    }
    EACH (i) {
        EACH (j) {
            if (row + i >= rows.count || channel + j >= size)
                square.rows[i].at[j] = 0;
            else if (worker->width == 1)
                square.rows[i].at[j] =
                    load_one(rows.view, offset_of(worker, rows, row + i, channel + j));
        }
    }
    return square;
}

/* Into the block's own rows and piece. */
DEVICE void store_square(const Worker *worker, HeadRows rows, const Square *square)
{
    int row = worker->first + worker->row, channel = worker->channel + worker->lane * QUAD;
    EACH (i) {
        EACH (j) {
            if (row + i >= rows.count || channel + j >= worker->args->size)
                continue;
            int offset = offset_of(worker, rows, row + i, channel + j);
            if (worker->width == 1)
                store_one(rows.view, offset, square->rows[i].at[j]);
            else if (j == 0)
                store(rows.view, offset, QUAD, square->rows[i]);
        }
    }
}

DEVICE void share_square(const Worker *worker, Quad *tile, const Square *square)
{
    EACH (i)
        tile[(worker->row + i) * PITCH + worker->lane] = square->rows[i];
}

DEVICE float add_products(Quad a, Quad b, float sum)
{
    EACH (i)
        sum += a.at[i] * b.at[i];
    return sum;
}

/* The products of the block's rows of `own` with the tile of `other` that starts at `first`. */
DEVICE Square compare(const Worker *worker, HeadRows own, HeadRows other, int first)
{
    int size = worker->args->size;
    Square scores = zeros();
    for (int channel = 0; channel < size; channel += TILE) {
        Square ours = load_square(worker, own, worker->first, channel);
        Square theirs = load_square(worker, other, first, channel);
        __syncthreads();
        share_square(worker, worker->left, &ours);
        share_square(worker, worker->right, &theirs);
        __syncthreads();
        for (int quad = 0; quad < SIDE && channel + quad * QUAD < size; quad++) {
            EACH (i) {
                ours.rows[i] = worker->left[(worker->row + i) * PITCH + quad];
                theirs.rows[i] = worker->right[(worker->lane + i * SIDE) * PITCH + quad];
            }
            EACH (i) {
                EACH (j)
                    scores.rows[i].at[j] =
                        add_products(ours.rows[i], theirs.rows[j], scores.rows[i].at[j]);
            }
        }
    }
    return scores;
}

/* Adds up the tile of `other` that starts at `first`, by weights that are laid out as scores. */
DEVICE void mix(const Worker *worker, const Square *weights, HeadRows other, int first, Square *sum)
{
    Square theirs = load_square(worker, other, first, worker->channel);
    __syncthreads();
    share_square(worker, worker->right, &theirs);
    EACH (i) {
        EACH (j) {
            int column = worker->lane + j * SIDE;
            worker->left[(worker->row + i) * PITCH + column / QUAD].at[column % QUAD] =
                weights->rows[i].at[j];
        }
    }
    __syncthreads();
    for (int quad = 0; quad < SIDE && first + quad * QUAD < other.count; quad++) {
        EACH (j)
            theirs.rows[j] = worker->right[(quad * QUAD + j) * PITCH + worker->lane];
        EACH (i) {
            Quad by = worker->left[(worker->row + i) * PITCH + quad];
            EACH (j)
                sum->rows[i] = multiply_add(splat(by.at[j]), theirs.rows[j], sum->rows[i]);
        }
    }
}

/* Each query's sums are kept relative to its largest score so far, and shrink when that grows. */
DEVICE void attend(const Worker *worker)
{
    const AttentionArguments *args = worker->args;
    Square y = zeros();
    Quad largest = splat(-INFINITY), total = splat(0);
    for (int first = 0; first < args->k.count; first += TILE) {
        Square shares = compare(worker, args->q, args->k, first);
        EACH (i) {
            Quad *row = &shares.rows[i];
            float max = largest.at[i];
            EACH (j) {
                bool is_key = first + worker->lane + j * SIDE < args->k.count;
                row->at[j] = is_key ? row->at[j] * args->scale : -INFINITY;
                max = fmaxf(max, row->at[j]);
            }
            max = max_over_lanes(max, SIDE);
            float shrinking = expf(largest.at[i] - max);
            largest.at[i] = max;
            y.rows[i] = multiply(y.rows[i], splat(shrinking));
            total.at[i] *= shrinking;
            EACH (j)
                total.at[i] += row->at[j] = expf(row->at[j] - max);
        }
        mix(worker, &shares, args->v, first, &y);
    }

    EACH (i) {
        float whole = sum_over_lanes(total.at[i], 1, SIDE);
        y.rows[i] = multiply(y.rows[i], splat(1 / whole));
        int query = worker->first + worker->row + i;
        if (args->log_totals.data && query < args->q.count && worker->channel + worker->lane == 0)
            store_one(args->log_totals, place_of(worker, query), largest.at[i] + logf(whole));
    }
    store_square(worker, args->y, &y);
}

/* Of the queries that lie `apart` from `first` on. One beyond the end repeats the last. */
DEVICE Quad load_for_queries(const Worker *worker, View values, int first, int apart)
{
    int last = worker->args->q.count - 1;
    Quad quad;
    EACH (i) {
        int query = first + i * apart;
        quad.at[i] = load_one(values, place_of(worker, query < last ? query : last));
    }
    return quad;
}

/* For the thread's own queries. sum(P dP) is also the product of y and its gradient. */
DEVICE Quad find_expected(const Worker *worker)
{
    const AttentionArguments *args = worker->args;
    Quad expected = splat(0);
    for (int channel = 0; channel < args->size; channel += TILE) {
        Square y = load_square(worker, args->y, worker->first, channel);
        Square dy = load_square(worker, args->dy, worker->first, channel);
        EACH (i)
            expected.at[i] = add_products(y.rows[i], dy.rows[i], expected.at[i]);
    }
    EACH (i) {
        expected.at[i] = sum_over_lanes(expected.at[i], 1, SIDE);
        int query = worker->first + worker->row + i;
        if (query < args->q.count && worker->channel + worker->lane == 0)
            store_one(args->expected, place_of(worker, query), expected.at[i]);
    }
    return expected;
}

/* A row beyond the end scores 0, whose share would be infinite where all true scores are low. */
DEVICE float share_of(float score, float scale, float log_total, bool exists)
{
    return exists ? expf(score * scale - log_total) : 0;
}

DEVICE void find_query_gradient(const Worker *worker)
{
    const AttentionArguments *args = worker->args;
    Quad log_totals = load_for_queries(worker, args->log_totals, worker->first + worker->row, 1);
    Quad expected = find_expected(worker);
    Square dq = zeros();
    for (int first = 0; first < args->k.count; first += TILE) {
        Square scores = compare(worker, args->q, args->k, first);
        Square slopes = compare(worker, args->dy, args->v, first);
        EACH (i) {
            EACH (j) {
                float share = share_of(scores.rows[i].at[j], args->scale, log_totals.at[i],
                                       first + worker->lane + j * SIDE < args->k.count);
                slopes.rows[i].at[j] =
                    share * (slopes.rows[i].at[j] - expected.at[i]) * args->scale;
            }
        }
        mix(worker, &slopes, args->k, first, &dq);
    }
    store_square(worker, args->dq, &dq);
}

DEVICE void find_key_value_gradients(const Worker *worker)
{
    const AttentionArguments *args = worker->args;
    Square dk = zeros(), dv = zeros();
    for (int first = 0; first < args->q.count; first += TILE) {
        Square shares = compare(worker, args->k, args->q, first);
        Quad log_totals = load_for_queries(worker, args->log_totals, first + worker->lane, SIDE);
        EACH (i) {
            EACH (j)
                shares.rows[i].at[j] = share_of(shares.rows[i].at[j], args->scale, log_totals.at[j],
                                                first + worker->lane + j * SIDE < args->q.count);
        }
        mix(worker, &shares, args->dy, first, &dv);

        Square slopes = compare(worker, args->v, args->dy, first);
        Quad expected = load_for_queries(worker, args->expected, first + worker->lane, SIDE);
        EACH (i) {
            EACH (j)
                slopes.rows[i].at[j] =
                    shares.rows[i].at[j] * (slopes.rows[i].at[j] - expected.at[j]) * args->scale;
        }
        mix(worker, &slopes, args->q, first, &dk);
    }
    store_square(worker, args->dk, &dk);
    store_square(worker, args->dv, &dv);
}

#define DEFINE_WIDTH(kernel, function, own, width)                              \
    ROOMY_KERNEL(kernel, 2)                                                     \
    {                                                                           \
        SHARED(Quad, left, (TILE * PITCH));                                     \
        SHARED(Quad, right, (TILE * PITCH));                                    \
        Worker worker = find_worker(&args, args.own.count, width, left, right); \
        function(&worker);                                                      \
    }

#define DEFINE_WIDTHS(kernel, function, own) \
    DEFINE_WIDTH(kernel, function, own, QUAD) DEFINE_WIDTH(odd_##kernel, function, own, 1)

DEFINE_WIDTHS(attention_kernel, attend, q)
DEFINE_WIDTHS(query_gradient_kernel, find_query_gradient, q)
DEFINE_WIDTHS(key_value_gradient_kernel, find_key_value_gradients, k)
