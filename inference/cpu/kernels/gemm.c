#include "inference/cpu/kernels/gemm.h"

#include "inference/cpu/kernels/functions.h"

enum {
    PREFETCHING_DEPTH = 192, /* a shorter sum is over before the lines arrive */
    PREFETCH_SHARES = 8,
};

void gemm_fold_bf16(float *to, const float *from, size_t depth, size_t width)
{
    size_t low = divide_up(depth, 2) * width, high = depth / 2 * width;
    for (size_t i = 0; i < low; i += LANES) {
        Vector upper = i < high ? load_some(from + low + i, high - i) : splat(0);
        store_some(to + i, pair_bf16(load_some(from + i, low - i), upper), low - i);
    }
}

Matrix gemm_fold_left(float *to, Matrix a, size_t rows, size_t depth)
{
    if (a.column_stride != 1) {
        gemm_fold_bf16(to, a.values, depth, a.column_stride);
        return (Matrix){to, 1, a.column_stride};
    }
    size_t stride = round_up(divide_up(depth, 2), LANES) + LANES;
    for (size_t row = 0; row < rows; row++)
        gemm_fold_bf16(to + row * stride, a.values + row * a.row_stride, depth, 1);
    return (Matrix){to, stride, 1};
}

/* Up to a vector of a panel's columns, from rows of B that lie together. */
SPECIALIZED void pack_rows(float *panel, Matrix b, size_t depth, size_t width, bool bf16)
{
    size_t words = divide_up(depth, bf16 ? 2 : 1);
    for (size_t k = 0; k < words; k++) {
        Vector terms = load_some(b.values + k * b.row_stride, width), upper = {0};
        if (bf16 && k + words < depth)
            upper = load_some(b.values + (k + words) * b.row_stride, width);
        store(panel + k * PANEL, bf16 ? pair_bf16(terms, upper) : terms);
    }
}

/* The same from columns that lie together, by turning a square of them at a time. */
SPECIALIZED void pack_columns(float *panel, Matrix b, size_t depth, size_t width, bool bf16)
{
    size_t words = divide_up(depth, bf16 ? 2 : 1);
    for (size_t k = 0; k < words; k += LANES) {
        Vector square[LANES] = {0};
        for (size_t column = 0; column < min_size(width, LANES); column++) {
            const float *from = b.values + column * b.column_stride + k;
            Vector terms = load_some(from, words - k), upper = {0};
            if (bf16 && k + words < depth)
                upper = load_some(from + words, depth - words - k);
            square[column] = bf16 ? pair_bf16(terms, upper) : terms;
        }
        transpose_square(square);
        for (size_t row = 0; row < min_size(words - k, LANES); row++)
            store(panel + (k + row) * PANEL, square[row]);
    }
}

void gemm_pack(float *panels, Matrix b, size_t depth, Span columns, Terms terms)
{
    for (size_t column = columns.begin; column < columns.end; column += LANES) {
        Matrix part = {b.values + column * b.column_stride, b.row_stride, b.column_stride};
        size_t packed = column - columns.begin, width = columns.end - column;
        float *panel =
            panels + packed / PANEL * PANEL * packed_depth(depth, terms) + packed % PANEL;
        if (are_int8(terms))
            gemm_quantize_columns(panel, part, depth, width);
        else if (b.column_stride == 1)
            pack_rows(panel, part, depth, width, terms == TERMS_BF16);
        else
            pack_columns(panel, part, depth, width, terms == TERMS_BF16);
    }
}

SPECIALIZED Vector multiply_add(Vector sum, Vector a, Vector b, Terms terms)
{
    switch (terms) {
    case TERMS_BF16:
        return dot_bf16(sum, a, b);
    case TERMS_INT8:
        return dot_int8(sum, a, b);
    case TERMS_VNNI:
        return dot_vnni(sum, a, b);
    default:
        return sum + a * b;
    }
}

/* A sum of levels, as the sum of what they stand for. The pointers are to the two closing words. */
SPECIALIZED Vector from_levels(Vector sum, const float *row, const float *column, Vector bias)
{
#if defined(USES_AVX512) || defined(USES_AVX2)
    __asm__("" : "+v"(sum)); /* or GCC keeps each sum twice, as either type, all through the loop */
#endif
    Vector levels = __builtin_convertvector((Mask)sum, Vector);
    return levels * load(column) * row[0] + (load(column + PANEL) * row[1] + bias);
}

/* The rows of a tile lie too far apart for the processor to foresee them. */
SPECIALIZED void prefetch_result(const Gemm *product, size_t row, size_t column, int rows,
                                 int vectors)
{
    const float *tile = product->c.out + row * product->c_stride + column;
    for (int r = 0; r < rows; r++) {
        for (int v = 0; v < vectors; v++)
            __builtin_prefetch(tile + r * product->c_stride + v * LANES, 1);
    }
}

/* One copy serves every kind of tile. */
__attribute__((noinline)) static void apply_gelu(float *tile, size_t stride, int rows, size_t width,
                                                 bool exactly)
{
    for (float *row = tile; row < tile + rows * stride; row += stride) {
        if (exactly || width < PANEL) {
            for (size_t i = 0; i < width; i += LANES)
                store_some(row + i, gelu(load_some(row + i, width - i)), width - i);
        } else {
            store(row, rough_gelu(load(row)));
            store(row + LANES, rough_gelu(load(row + LANES)));
        }
    }
}

/* `rows` by `width` of C, at that row and column: a whole panel, or at most one vector of it. */
SPECIALIZED void multiply_tile(const Gemm *product, size_t row, size_t column, int rows,
                               size_t width, int vectors, Terms terms)
{
    Matrix a = product->a;
    size_t packed = column - product->columns.begin;
    const float *left = a.values + row * a.row_stride;
    const float *right = product->panels +
                         packed / PANEL * PANEL * packed_depth(product->depth, terms) +
                         packed % PANEL;
    const float *right_end = right + count_words(product->depth, terms) * PANEL;

    Vector sums[TILE_ROWS][2], biases[2];
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        const float *bias = product->bias;
        biases[v] = bias ? load_some(bias + column + v * LANES, width - v * LANES) : splat(0);
        UNROLLED
        for (int r = 0; r < rows; r++)
            sums[r][v] = are_int8(terms) ? splat(0) : biases[v];
    }
    if (product->depth >= PREFETCHING_DEPTH)
        prefetch_result(product, row, column, rows, vectors);

    /* Weights come from afar, so each tile fetches a share of the next panel. */
    const float *ahead =
        right_end + row / TILE_ROWS % PREFETCH_SHARES * (right_end - right) / PREFETCH_SHARES;
    do {
        UNROLLED
        for (int r = 0; r < rows; r++) {
            Vector factor = splat(left[r * a.row_stride]);
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] = multiply_add(sums[r][v], factor, load(right + v * LANES), terms);
        }
        left += a.column_stride;
        right += PANEL;
        __builtin_prefetch(ahead, 0, 2);
        ahead += PANEL / PREFETCH_SHARES;
    } while (right < right_end);

    Sink sink = product->c;
    size_t stride = product->c_stride;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            Vector sum = sums[r][v];
            if (are_int8(terms))
                sum = from_levels(sum, left + r * a.row_stride, right + v * LANES, biases[v]);
            sink_put(sink, (row + r) * stride + column + v * LANES, sum, width - v * LANES);
        }
    }

    if (product->gelu)
        apply_gelu(sink.out + row * stride + column, stride, rows, width, terms == TERMS_FP32);
}

SPECIALIZED void multiply_strip(const Gemm *product, size_t column, size_t width, int vectors,
                                Terms terms)
{
    bool has_registers = terms != TERMS_INT8; /* emulation needs them for the bytes */
    size_t row = 0;
    for (; has_registers && row + TILE_ROWS <= product->rows; row += TILE_ROWS)
        multiply_tile(product, row, column, TILE_ROWS, width, vectors, terms);
    for (; has_registers && row + 4 <= product->rows; row += 4)
        multiply_tile(product, row, column, 4, width, vectors, terms);
    for (; row + 2 <= product->rows; row += 2)
        multiply_tile(product, row, column, 2, width, vectors, terms);
    if (row < product->rows)
        multiply_tile(product, row, column, 1, width, vectors, terms);
}

SPECIALIZED void multiply_panels(const Gemm *product, Terms terms)
{
    size_t column = product->columns.begin, end = product->columns.end;
    for (; column + PANEL <= end; column += PANEL)
        multiply_strip(product, column, PANEL, 2, terms);
    for (; column < end; column += LANES)
        multiply_strip(product, column, min_size(end - column, LANES), 1, terms);
}

void gemm(const Gemm *product)
{
    if (product->terms == TERMS_FP32)
        multiply_panels(product, TERMS_FP32);
    else if (product->terms == TERMS_BF16)
        multiply_panels(product, TERMS_BF16);
#if defined(USES_AVX512) || defined(USES_AVX2)
    else if (product->terms == TERMS_VNNI)
        multiply_panels(product, TERMS_VNNI);
#endif
    else
        multiply_panels(product, TERMS_INT8);
}
