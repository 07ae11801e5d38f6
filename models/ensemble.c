#include "models/ensemble.h"

#include <sodium.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "models/net.h"

enum {
    MIRROR_IMAGES = 4, /* the frame itself is one */
};

/* Keeps the logarithms finite. */
static const float LEAST_PROBABILITY = 1e-12f;

typedef struct {
    Node *logits[MAX_MEMBERS * MIRROR_IMAGES];
    int count;
    Node *log_depth;
} Votes;

static void ask_members(Votes *votes, const Model *ensemble, Node *images, Node *prior, int view)
{
    bool downwards = view & 1, sideways = view & 2;
    if (view > 0) {
        images = op_mirror(unit_images(images), downwards, sideways);
        prior = prior ? op_mirror(prior, downwards, sideways) : NULL;
    }
    for (size_t i = 0; i < ensemble->member_count; i++) {
        Heads heads = build_within(ensemble->members[i], images, prior);
        votes->logits[votes->count++] = op_mirror(heads.logits, downwards, sideways);
        if (!votes->log_depth)
            votes->log_depth = heads.log_depth;
    }
}

/* Of the summed probabilities, for a polyp with a sign of 1 and against it with -1. */
static Node *log_of_sum(const Votes *votes, float sign)
{
    int size = 0;
    for (int i = 0; i < votes->count; i++)
        size = max_int(size, votes->logits[i]->shape.w);
    Node *sum = NULL;
    for (int i = 0; i < votes->count; i++) {
        Node *probability = op_sigmoid(op_affine(op_resize(votes->logits[i], size, size), sign, 0));
        sum = sum ? op_add(sum, probability) : probability;
    }
    return op_log(op_affine(sum, 1, LEAST_PROBABILITY));
}

static Heads build(Net *net, Node *images)
{
    const Model *ensemble = net->model;
    Node *prior = model_needs_prior(ensemble) ? net_prior_input(net) : NULL;
    Votes votes = {0};
    for (int view = 0; view < (ensemble->flips ? MIRROR_IMAGES : 1); view++)
        ask_members(&votes, ensemble, images, prior, view);
    Node *in_favour = log_of_sum(&votes, 1);
    return (Heads){op_subtract(in_favour, log_of_sum(&votes, -1)), votes.log_depth};
}

static const Architecture ensemble_architecture = {
    .name = "ensemble", .size_multiple = 4, .build = build};

/* Unknown if either is. */
static double greater_cost(double a, double b)
{
    return isnan(a) || a > b ? a : b;
}

static bool add_traits(Model *ensemble, const Model *member, Error *error)
{
    if (!member->has_masks)
        return failure(error, ERROR_USAGE, "%s gives no masks, and so cannot join an ensemble",
                       member->name);
    if (member->options.prior == PRIOR_ANOTHER_FRAME)
        return failure(error, ERROR_USAGE, "%s is a control, and so cannot join an ensemble",
                       member->name);
    ensemble->input_size = max_int(ensemble->input_size, member->input_size);
    ensemble->has_depth |= member->has_depth;
    ensemble->bf16_dice_cost = greater_cost(ensemble->bf16_dice_cost, member->bf16_dice_cost);
    ensemble->int8_dice_cost = greater_cost(ensemble->int8_dice_cost, member->int8_dice_cost);
    return true;
}

static void describe(Model *ensemble)
{
    Buffer name = {0}, versions = {0}, provenance = {0};
    for (size_t i = 0; i < ensemble->member_count; i++) {
        const Model *member = ensemble->members[i];
        buffer_printf(&name, "%s%s", i ? "+" : "", member->name);
        buffer_printf(&versions, "%s+", member->version);
        buffer_printf(&provenance, "%s%s", i ? "," : "{\"members\":[", member->provenance);
    }
    buffer_printf(&name, "%s", ensemble->flips ? "+" ENSEMBLE_FLIPS : "");
    buffer_printf(&versions, "%s", ensemble->flips ? ENSEMBLE_FLIPS : "");
    buffer_printf(&provenance, "]}");
    ensemble->name = (char *)name.data;
    ensemble->provenance = (char *)provenance.data;

    uint8_t digest[crypto_generichash_BYTES];
    crypto_generichash(digest, sizeof digest, versions.data, versions.size, NULL, 0);
    sodium_bin2hex(ensemble->version, sizeof ensemble->version, digest, MODEL_VERSION_LENGTH / 2);
    buffer_free(&versions);
}

Model *ensemble_create(Model **members, size_t count, bool flips, Error *error)
{
    Model *ensemble = xmalloc(sizeof *ensemble);
    *ensemble = (Model){&ensemble_architecture, .options = PUBLISHED_OPTIONS, .has_masks = true,
                        .members = members,     .member_count = count,        .flips = flips};
    for (size_t i = 0; i < count; i++) {
        if (!add_traits(ensemble, members[i], error)) {
            model_free(ensemble);
            return NULL;
        }
    }
    describe(ensemble);
    return ensemble;
}
