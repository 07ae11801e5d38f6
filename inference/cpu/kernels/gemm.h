/* The matrix product under every dense convolution: C = A B.
 *
 * A is read where it lies, one broadcast at a time, so it may be row- or column-major. B is packed
 * into panels, each PANEL columns wide and stored row after row. A tile of C, TILE_ROWS by one
 * panel, stays in registers for the whole sum.
 *
 * For bf16, both are first folded in half along the sum: word k holds term k and term k + words.
 * The same loop then runs over half as many words, with another instruction. */
#pragma once

#include "inference/cpu/kernels/vector.h"

#define gemm AT_LEVEL(gemm)
#define gemm_pack AT_LEVEL(gemm_pack)
#define gemm_fold_left AT_LEVEL(gemm_fold_left)
#define gemm_fold_bf16 AT_LEVEL(gemm_fold_bf16)

enum {
    TILE_ROWS = LANES == 16 ? 8 : 6, /* with two vectors a row: 16 of 32 registers, or 12 of 16 */
    PANEL = 2 * LANES,
};

typedef struct {
    const float *values;
    size_t row_stride, column_stride;
} Matrix;

SPECIALIZED Matrix transposed(Matrix matrix)
{
    return (Matrix){matrix.values, matrix.column_stride, matrix.row_stride};
}

typedef struct {
    Matrix a;
    const float *panels; /* of B, starting with the one at columns.begin */
    size_t rows, depth;  /* A's size, before any folding */
    Span columns;        /* the part of C to compute; starts at a multiple of PANEL */
    bool bf16;

    const float *bias; /* by column, or NULL */
    Sink c;
    size_t c_stride;
} Gemm;

void gemm(const Gemm *product);

/* Packs those columns of B. Every panel takes depth * PANEL floats, in either precision. */
void gemm_pack(float *panels, Matrix b, size_t depth, Span columns, bool bf16);

/* Folds `depth` terms of `width` values each. `to` may be `from`. */
void gemm_fold_bf16(float *to, const float *from, size_t depth, size_t width);

/* A, folded into memory that has room for as many values, and for a vector more in each row. */
Matrix gemm_fold_left(float *to, Matrix a, size_t rows, size_t depth);

/* The columns of the `index`th of `count` groups of whole panels. */
SPECIALIZED Span panel_group(size_t columns, size_t count, size_t index)
{
    Span panels = share_of(divide_up(columns, PANEL), count, index);
    return (Span){panels.begin * PANEL, min_size(panels.end * PANEL, columns)};
}
