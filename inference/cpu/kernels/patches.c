/* With the channels innermost, each row of a kernel covers one unbroken run of the input. */
#include "inference/cpu/kernels/patches.h"

/* Calls `move` for each run of each patch that lies inside the input. */
SPECIALIZED void for_each_run(const Convolution *geometry, float *input, Span pixels, float *rows,
                              void move(float *in_patch, float *in_input, size_t length),
                              bool clear_padding)
{
    Convolution conv = *geometry;
    int height = conv.weights.n, width = conv.weights.h;
    size_t channels = conv.input.c, stride = patch_stride(patch_length(&conv));
    Shape at = shape_position(conv.output, pixels.begin * conv.output.c);

    for (size_t pixel = pixels.begin; pixel < pixels.end; pixel++, rows += stride) {
        int top = at.h * conv.stride - conv.padding, left = at.w * conv.stride - conv.padding;
        int first_row = max_int(0, -top), end_row = min_int(height, conv.input.h - top);
        int first_column = max_int(0, -left), end_column = min_int(width, conv.input.w - left);
        int columns = end_column - first_column;
        if (clear_padding && (end_row - first_row < height || columns < width))
            memset(rows, 0, stride * sizeof *rows);

        float *in_input =
            input + shape_offset(conv.input, at.n, top + first_row, left + first_column, 0);
        float *in_patch = rows + (first_row * width + first_column) * channels;
        for (int run = 0; run < end_row - first_row; run++)
            move(in_patch + run * width * channels, in_input + run * conv.input.w * channels,
                 columns * channels);

        if (++at.w == conv.output.w) {
            at.w = 0;
            at.h = (at.h + 1) % conv.output.h;
            at.n += at.h == 0;
        }
    }
}

/* Writes whole vectors: the excess is zeros, on padding or on what the next run overwrites. */
SPECIALIZED void copy_run(float *in_patch, float *in_input, size_t length)
{
    for (size_t i = 0; i < length; i += LANES)
        store(in_patch + i, load_some(in_input + i, length - i));
}

void patches_gather(const Convolution *conv, const float *input, Span pixels, float *rows)
{
    for_each_run(conv, (float *)input, pixels, rows, copy_run, true);
}

SPECIALIZED void add_run(float *in_patch, float *in_input, size_t length)
{
    for (size_t i = 0; i < length; i += LANES) {
        Vector sum = load_some(in_input + i, length - i) + load(in_patch + i);
        store_some(in_input + i, sum, length - i);
    }
}

void patches_scatter(const Convolution *conv, const float *rows, Span pixels, float *input)
{
    for_each_run(conv, input, pixels, (float *)rows, add_run, false);
}
