#include "inference/cpu/kernels/gemm.h"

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

void gemm_pack(float *panels, Matrix b, size_t depth, Span columns, bool bf16)
{
    for (size_t column = columns.begin; column < columns.end; column += LANES) {
        Matrix part = {b.values + column * b.column_stride, b.row_stride, b.column_stride};
        size_t packed = column - columns.begin, width = columns.end - column;
        float *panel = panels + packed / PANEL * PANEL * depth + packed % PANEL;
        if (b.column_stride == 1)
            pack_rows(panel, part, depth, width, bf16);
        else
            pack_columns(panel, part, depth, width, bf16);
    }
}

/* `rows` by `vectors` of C, at that row and column. */
SPECIALIZED void multiply_tile(const Gemm *product, size_t row, size_t column, int rows,
                               int vectors, bool bf16)
{
    Matrix a = product->a;
    const float *left = a.values + row * a.row_stride;
    const float *right = product->panels + (column - product->columns.begin) * product->depth;
    const float *right_end = right + divide_up(product->depth, bf16 ? 2 : 1) * PANEL;
    size_t width = product->columns.end - column;

    Vector sums[TILE_ROWS][2];
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        const float *bias = product->bias;
        Vector start = bias ? load_some(bias + column + v * LANES, width - v * LANES) : splat(0);
        UNROLLED
        for (int r = 0; r < rows; r++)
            sums[r][v] = start;
    }

    _Pragma("GCC unroll 2") do
    {
        UNROLLED
        for (int r = 0; r < rows; r++) {
            Vector factor = splat(left[r * a.row_stride]);
            UNROLLED
            for (int v = 0; v < vectors; v++) {
                Vector other = load(right + v * LANES);
                sums[r][v] =
                    bf16 ? dot_bf16(sums[r][v], factor, other) : sums[r][v] + factor * other;
            }
        }
        left += a.column_stride;
        right += PANEL;
    }
    while (right < right_end)
        ;

    Sink sink = product->c;
    size_t stride = product->c_stride;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sink_put(sink, (row + r) * stride + column + v * LANES, sums[r][v], width - v * LANES);
    }
}

SPECIALIZED void multiply_panel(const Gemm *product, size_t column, int vectors, bool bf16)
{
    size_t row = 0;
    for (; row + TILE_ROWS <= product->rows; row += TILE_ROWS)
        multiply_tile(product, row, column, TILE_ROWS, vectors, bf16);
    for (; row + 4 <= product->rows; row += 4)
        multiply_tile(product, row, column, 4, vectors, bf16);
    for (; row + 2 <= product->rows; row += 2)
        multiply_tile(product, row, column, 2, vectors, bf16);
    if (row < product->rows)
        multiply_tile(product, row, column, 1, vectors, bf16);
}

void gemm(const Gemm *product)
{
    for (size_t column = product->columns.begin; column < product->columns.end; column += PANEL) {
        bool narrow = product->columns.end - column <= LANES;
        if (product->bf16 && narrow)
            multiply_panel(product, column, 1, true);
        else if (product->bf16)
            multiply_panel(product, column, 2, true);
        else if (narrow)
            multiply_panel(product, column, 1, false);
        else
            multiply_panel(product, column, 2, false);
    }
}
