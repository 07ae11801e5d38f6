/* Enlarging, shrinking, blurring and mirroring are one op: each result is a weighted sum of pixels,
 * and the weight is a product of one for the rows and one for the columns. The gradient of such a
 * map is its transpose, which is of the same kind. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

/* Keys' cubic, up to a distance of 2. Its slope at 1 is `a`. */
static double cubic(double distance, double a)
{
    double x = fabs(distance);
    return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
}

/* Taps beyond the edge fall on the outermost pixel. */
static double bicubic_weight(int from, int from_size, double centre)
{
    double weight = 0;
    for (int tap = (int)floor(centre) - 1; tap <= (int)floor(centre) + 2; tap++) {
        if (clamp_int(tap, 0, from_size - 1) == from)
            weight += cubic(tap - centre, -0.75);
    }
    return weight;
}

/* Taps beyond the edge are left out, and the others make up for them. */
static double antialiased_weight(int from, int from_size, double centre, double ratio)
{
    double spread = fmax(ratio, 1), total = 0;
    int first = max_int((int)ceil(centre - 2 * spread), 0);
    int last = min_int((int)floor(centre + 2 * spread), from_size - 1);
    if (from < first || from > last)
        return 0;
    for (int tap = first; tap <= last; tap++)
        total += cubic((tap - centre) / spread, -0.5);
    return cubic((from - centre) / spread, -0.5) / total;
}

static double filter_weight(const Resampling *resampling, int from, int from_size, int to,
                            int to_size)
{
    double ratio = (double)from_size / to_size;
    if (resampling->filter == FILTER_BILINEAR) {
        double centre = fmin(fmax((to + 0.5) * ratio - 0.5, 0), from_size - 1);
        return fmax(0, 1 - fabs(from - centre));
    }
    if (resampling->filter == FILTER_ALIGNED)
        return fmax(0, 1 - fabs(from - to * (from_size - 1.0) / max_int(to_size - 1, 1)));
    if (resampling->filter == FILTER_BICUBIC)
        return bicubic_weight(from, from_size, (to + 0.5) * ratio - 0.5);
    if (resampling->filter == FILTER_ANTIALIASED)
        return antialiased_weight(from, from_size, (to + 0.5) * ratio - 0.5, ratio);
    if (resampling->filter == FILTER_AREA) {
        double overlap = fmin(from + 1, (to + 1) * ratio) - fmax(from, to * ratio);
        return fmax(0, overlap) / ratio;
    }
    int first = max_int(to - resampling->radius, 0);
    int last = min_int(to + resampling->radius, from_size - 1);
    return from >= first && from <= last ? 1.0 / (last - first + 1) : 0;
}

static int side_of(Shape shape, Direction direction)
{
    return direction == DOWNWARDS ? shape.h : shape.w;
}

static double resampling_weight(const Node *node, Direction direction, int from, int to)
{
    const Resampling *resampling = node->parameters;
    int from_size = side_of(node->inputs[0]->shape, direction);
    int to_size = side_of(node->shape, direction);
    if (resampling->mirrors[direction])
        to = to_size - 1 - to;
    if (resampling->adjoint)
        return filter_weight(resampling, to, to_size, from, from_size);
    return filter_weight(resampling, from, from_size, to, to_size);
}

const Taps *resampling_taps(const Node *node, Direction direction, Arena *arena)
{
    int from_size = side_of(node->inputs[0]->shape, direction);
    int to_size = side_of(node->shape, direction);
    Taps *table = arena_alloc(arena, to_size * sizeof *table);
    float *all = xmalloc(from_size * sizeof *all);
    for (int to = 0; to < to_size; to++) {
        int first = 0, end = 0;
        for (int from = 0; from < from_size; from++) {
            all[from] = resampling_weight(node, direction, from, to);
            if (all[from] != 0) {
                first = end ? first : from;
                end = from + 1;
            }
        }
        size_t size = (end - first) * sizeof *all;
        table[to] = (Taps){first, end - first, memcpy(arena_alloc(arena, size), all + first, size)};
    }
    free(all);
    return table;
}

static Node *resample(Node *x, Resampling resampling)
{
    Node node = {.op = &resample_op, .parameters = &resampling, .inputs = {x}};
    return graph_add(x->graph, node, sizeof resampling);
}

static Shape resample_shape(const Node *node)
{
    const Resampling *resampling = node->parameters;
    Shape in = node->inputs[0]->shape;
    return (Shape){in.n, resampling->height, resampling->width, in.c};
}

static double resample_reference(const Node *node, Operands in, Shape at)
{
    Shape from = node->inputs[0]->shape;
    double sum = 0;
    for (int y = 0; y < from.h; y++) {
        double row_weight = resampling_weight(node, DOWNWARDS, y, at.h);
        for (int x = 0; row_weight != 0 && x < from.w; x++) {
            double weight = row_weight * resampling_weight(node, SIDEWAYS, x, at.w);
            sum += weight * in[0][shape_offset(from, at.n, y, x, at.c)];
        }
    }
    return sum;
}

static void resample_gradient(Node *node, Node *dy, Node *dx[])
{
    Resampling back = *(const Resampling *)node->parameters;
    back.height = node->inputs[0]->shape.h;
    back.width = node->inputs[0]->shape.w;
    back.adjoint = !back.adjoint;
    dx[0] = resample(dy, back);
}

/* The weights along one axis, as a matrix of [from_size, to_size]. */
static OnnxValue matrix_onnx(Onnx *onnx, const Node *node, Direction direction)
{
    int from_size = side_of(node->inputs[0]->shape, direction);
    int to_size = side_of(node->shape, direction);
    float *weights = xcalloc((size_t)from_size * to_size, sizeof *weights);
    for (int from = 0; from < from_size; from++) {
        for (int to = 0; to < to_size; to++)
            weights[from * to_size + to] = resampling_weight(node, direction, from, to);
    }
    OnnxValue matrix = onnx_floats(onnx, INTEGERS(from_size, to_size), weights);
    free(weights);
    return matrix;
}

/* ONNX's own operators serve for whole factors, where no runtime can round a size wrongly. */
static OnnxValue resample_onnx(Onnx *onnx, const Node *node)
{
    const Resampling *resampling = node->parameters;
    Filter filter = resampling->filter;
    Shape from = node->inputs[0]->shape, to = node->shape;
    OnnxValue x = onnx_input(onnx, node, 0);
    bool linear = filter == FILTER_BILINEAR || filter == FILTER_ALIGNED;
    if (linear && to.h % from.h == 0 && to.w % from.w == 0) {
        float scales[] = {1, 1, (float)to.h / from.h, (float)to.w / from.w};
        OnnxValue result =
            ONNX(onnx, "Resize", x, ONNX_ABSENT, onnx_floats(onnx, INTEGERS(4), scales));
        onnx_set_text(onnx, "mode", "linear");
        if (filter == FILTER_ALIGNED)
            onnx_set_text(onnx, "coordinate_transformation_mode", "align_corners");
        return result;
    }
    if (filter == FILTER_AREA && from.h % to.h == 0 && from.w % to.w == 0) {
        OnnxValue result = ONNX(onnx, "AveragePool", x);
        onnx_set_integers(onnx, "kernel_shape", INTEGERS(from.h / to.h, from.w / to.w));
        onnx_set_integers(onnx, "strides", INTEGERS(from.h / to.h, from.w / to.w));
        return result;
    }
    x = ONNX(onnx, "MatMul", x, matrix_onnx(onnx, node, SIDEWAYS));
    OnnxValue rows = matrix_onnx(onnx, node, DOWNWARDS);
    return ONNX(onnx, "MatMul", onnx_transpose(onnx, rows, INTEGERS(1, 0)), x);
}

const Op resample_op = {
    .name = "resample",
    .shape = resample_shape,
    .reference = resample_reference,
    .gradient = resample_gradient,
    .onnx = resample_onnx,
    .fuses_addend = true,
};

Node *op_resize(Node *x, int height, int width)
{
    bool shrinks = height <= x->shape.h && width <= x->shape.w;
    return op_resize_by(x, shrinks ? FILTER_AREA : FILTER_BILINEAR, height, width);
}

Node *op_resize_by(Node *x, Filter filter, int height, int width)
{
    if (x->shape.h == height && x->shape.w == width)
        return x;
    return resample(x, (Resampling){filter, 0, height, width});
}

Node *op_box_blur(Node *x, int radius)
{
    return resample(x, (Resampling){FILTER_BOX, radius, x->shape.h, x->shape.w});
}

Node *op_mirror(Node *x, bool downwards, bool sideways)
{
    if (!downwards && !sideways)
        return x;
    return resample(
        x, (Resampling){FILTER_BOX, 0, x->shape.h, x->shape.w, .mirrors = {downwards, sideways}});
}
