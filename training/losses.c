#include "training/losses.h"

#include "inference/ops/ops.h"

static const Shape SCALAR = {1, 1, 1, 1};

static const float OUTLINE_WEIGHT = 5;    /* added at most, beside 1 for every pixel */
static const int OUTLINE_FRACTION = 20;   /* of the side: how far from the outline that reaches */
static const float UNKNOWN_WEIGHT = 0.1f; /* of a pixel without depth */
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

/* PraNet's loss (Fan et al., 2020): cross-entropy plus one minus IoU, both weighted towards the
 * pixels that differ from their surroundings, which are the outline and all of a small polyp. */
Node *structure_loss(Node *logits, Node *masks, Node *has_mask)
{
    Shape frames = per_frame(masks);
    Node *surroundings = op_box_blur(masks, masks->shape.w / OUTLINE_FRACTION);
    Node *weights = op_affine(op_abs(op_subtract(surroundings, masks)), OUTLINE_WEIGHT, 1);

    logits = op_resize(logits, masks->shape.h, masks->shape.w);
    Node *cross_entropy = op_subtract(op_softplus(logits), op_multiply(logits, masks));

    Node *predicted = op_multiply(op_sigmoid(logits), weights);
    Node *both = op_sum_products(predicted, masks, frames);
    Node *total = op_add(op_sum(predicted, frames), op_sum_products(masks, weights, frames));
    Node *iou = op_divide(op_affine(both, 1, 1), op_affine(op_subtract(total, both), 1, 1));

    Node *loss = op_add(weighted_mean(cross_entropy, weights, frames), op_affine(iou, -1, 1));
    return weighted_mean(loss, has_mask, SCALAR);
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
    Node *cross_entropy = op_subtract(op_softplus(surest), op_multiply(surest, present));
    return weighted_mean(cross_entropy, has_mask, SCALAR);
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
