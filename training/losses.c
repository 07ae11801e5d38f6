#include "training/losses.h"

#include "base/numbers.h"
#include <math.h>

#include "inference/ops/ops.h"

const char *const loss_names[] = {"structure", "bce", "dice", "focal", "tversky", "boundary", NULL};

static const Shape SCALAR = {1, 1, 1, 1};

static const float OUTLINE_WEIGHT = 5;    /* added at most, beside 1 for every pixel */
static const int OUTLINE_FRACTION = 20;   /* of the side: how far from the outline that reaches */
static const float UNKNOWN_WEIGHT = 0.1f; /* of a pixel without depth */
static const float TVERSKY_MISS_WEIGHT = 0.7f; /* and false alarms have the rest */
static const float NEARLY_ZERO = 1e-12f;

static Shape per_frame(const Node *x)
{
    return (Shape){x->shape.n, 1, 1, 1};
}

/* 0 where there is no weight at all. */
static Node *weighted_mean(Node *x, Node *weights, Shape shape)
{
    Node *total = op_affine(op_sum(weights, shape), 1, NEARLY_ZERO);
    return op_divide(op_sum_products(x, weights, shape), total);
}

static Node *frame_mean(Node *x)
{
    return op_affine(op_sum(x, per_frame(x)), 1.0f / (float)(x->shape.h * x->shape.w), 0);
}

static Node *resized_to(Node *logits, const Node *masks)
{
    return op_resize(logits, masks->shape.h, masks->shape.w);
}

static Node *cross_entropy_of(Node *logits, Node *masks)
{
    return op_subtract(op_softplus(logits), op_multiply(logits, masks));
}

/* The terms of a mask's loss. Each gives a value for every frame. */

/* PraNet's loss (Fan et al., 2020): cross-entropy plus one minus IoU, both weighted towards the
 * pixels that differ from their surroundings, which are the outline and all of a small polyp. */
static Node *structure(Node *logits, Node *masks, float smoothing)
{
    Shape frames = per_frame(masks);
    Node *surroundings = op_box_blur(masks, masks->shape.w / OUTLINE_FRACTION);
    Node *weights = op_affine(op_abs(op_subtract(surroundings, masks)), OUTLINE_WEIGHT, 1);

    logits = resized_to(logits, masks);
    Node *cross_entropy = cross_entropy_of(logits, masks);

    Node *predicted = op_multiply(op_sigmoid(logits), weights);
    Node *both = op_sum_products(predicted, masks, frames);
    Node *total = op_add(op_sum(predicted, frames), op_sum_products(masks, weights, frames));
    Node *iou =
        op_divide(op_affine(both, 1, smoothing), op_affine(op_subtract(total, both), 1, smoothing));

    return op_add(weighted_mean(cross_entropy, weights, frames), op_affine(iou, -1, 1));
}

static Node *bce(Node *logits, Node *masks)
{
    return frame_mean(cross_entropy_of(resized_to(logits, masks), masks));
}

/* One minus TP / (TP + a FN + (1 - a) FP), smoothed as Dice usually is: by 1 above and below. */
static Node *overlap_loss(Node *logits, Node *masks, float miss_weight)
{
    Shape frames = per_frame(masks);
    Node *predicted = op_sigmoid(resized_to(logits, masks));
    Node *both = op_affine(op_sum_products(predicted, masks, frames), 1, 0.5f);
    Node *of_truth = op_affine(op_sum(masks, frames), miss_weight, 0.5f);
    Node *total = op_add(op_affine(op_sum(predicted, frames), 1 - miss_weight, 0), of_truth);
    return op_affine(op_divide(both, total), -1, 1);
}

static Node *dice(Node *logits, Node *masks)
{
    return overlap_loss(logits, masks, 0.5f);
}

/* Salehi et al., 2017. */
static Node *tversky(Node *logits, Node *masks)
{
    return overlap_loss(logits, masks, TVERSKY_MISS_WEIGHT);
}

/* Lin et al., 2017, with an exponent of 2: pixels that are already right count for little. */
static Node *focal(Node *logits, Node *masks)
{
    logits = resized_to(logits, masks);
    Node *miss = op_subtract(op_sigmoid(logits), masks);
    Node *weights = op_multiply(miss, miss);
    return frame_mean(op_multiply(weights, cross_entropy_of(logits, masks)));
}

/* The chessboard distance to a set of pixels, as a share of the side and up to half of it. A pixel
 * is farther than a radius if the box of that radius around it is empty. The radii grow by half
 * each time, so that a dozen serve, and a distance is rounded up to one of them. */
static Node *distance_to(Node *set)
{
    int side = set->shape.w;
    Node *distance = NULL;
    for (int radius = 0, next; radius < side / 2; radius = next) {
        next = min_int(radius + max_int(radius / 2, 1), side / 2);
        float step = (float)(next - radius) / (float)side;
        Node *farther = op_affine(op_step(op_box_blur(set, radius)), -step, step);
        distance = distance ? op_add(distance, farther) : farther;
    }
    return distance;
}

/* Kervadec et al., 2019: each pixel's probability times its distance from the outline, which is
 * negative inside. It can be negative, and is meant to be added to a loss of overlap. */
static Node *boundary(Node *logits, Node *masks)
{
    Node *inside = op_step(op_affine(masks, 1, -0.5f));
    Node *outwards = distance_to(inside);
    Node *distance = op_subtract(outwards, distance_to(op_affine(inside, -1, 1)));
    return frame_mean(op_multiply(op_sigmoid(resized_to(logits, masks)), distance));
}

static Node *(*const plain_terms[LOSS_TERMS])(Node *logits, Node *masks) = {
    [LOSS_BCE] = bce, dice, focal, tversky, boundary,
};

static Node *term_of(const MaskLoss *loss, LossTerm term, Node *logits, Node *masks)
{
    return term == LOSS_STRUCTURE ? structure(logits, masks, fmax(loss->iou_smoothing, 1))
                                  : plain_terms[term](logits, masks);
}

Node *mask_loss(const MaskLoss *loss, Node *logits, Node *masks, Node *has_mask)
{
    Node *sum = NULL;
    for (LossTerm i = 0; i < LOSS_TERMS; i++) {
        if (loss->weights[i] == 0)
            continue;
        Node *term = term_of(loss, i, logits, masks);
        if (loss->weights[i] != 1)
            term = op_affine(term, (float)loss->weights[i], 0);
        sum = sum ? op_add(sum, term) : term;
    }
    return weighted_mean(sum ? sum : term_of(loss, LOSS_STRUCTURE, logits, masks), has_mask,
                         SCALAR);
}

static Node *greatest(Node *map)
{
    return op_crop(op_mean_max(map, OVER_PIXELS), (Shape){.w = 1}, per_frame(map));
}

/* The cross-entropy of a frame's surest pixel: within its polyps, or anywhere if it has none. Means
 * over pixels hardly feel a small false alarm or a small miss, which is what a user sees first. */
Node *presence_loss(Node *logits, Node *masks, Node *has_mask)
{
    const float out_of_reach = 100;
    Node *inside =
        op_step(op_affine(op_resize(masks, logits->shape.h, logits->shape.w), 1, -0.25f));
    Node *present = greatest(inside);
    Node *excluded = op_multiply(op_affine(inside, -out_of_reach, out_of_reach), present);
    Node *surest = greatest(op_subtract(logits, excluded));
    return weighted_mean(cross_entropy_of(surest, present), has_mask, SCALAR);
}

/* The absolute error of log depth, measured from each frame's own mean: one camera cannot tell
 * scale. Black borders have no depth, and are drawn gently to that mean, lest they come to hold the
 * extremes by which GPM stretches the map. */
Node *depth_loss(Node *log_depth, Node *depths)
{
    Shape frames = per_frame(depths);
    Node *known = op_step(depths);
    Node *logs = op_log(op_affine(depths, 1, NEARLY_ZERO));
    Node *target = op_multiply(op_subtract(logs, weighted_mean(logs, known, frames)), known);

    Node *has_depth = op_step(op_sum(known, frames));
    Node *weights = op_multiply(op_affine(known, 1 - UNKNOWN_WEIGHT, UNKNOWN_WEIGHT), has_depth);
    return weighted_mean(op_abs(op_subtract(log_depth, target)), weights, SCALAR);
}
