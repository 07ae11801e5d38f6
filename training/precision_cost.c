/* A cost is the mean, over frames, of Dice in fp32 less Dice in the lower precision. All that it
 * decides is on which side of the tolerated cost it lies. So frames are scored in rounds, each
 * spread over the whole list, until the mean is three standard errors from that line. */
#include "training/precision_cost.h"

#include "base/numbers.h"
#include "training/study/statistics.h"

enum {
    ROUND_FRAMES = 64, /* not fewer: most of a cost comes from the rare frame that changes much */
    STANDARD_ERRORS = 3,
    LEAST_INT8_FRAMES = 16, /* fewer cannot vouch for it; bf16 has never been seen to matter */
};

typedef struct {
    Precision precision;
    double *cost;
    double losses[MAX_COST_FRAMES];
    size_t count;
    bool settled;
} Trial;

static size_t count_used(const Validation *frames)
{
    return min_size(frames->count, MAX_COST_FRAMES);
}

static size_t count_rounds(const Validation *frames)
{
    return divide_up(count_used(frames), ROUND_FRAMES);
}

static Validation frames_of_round(const Validation *frames, size_t round, Sample *samples)
{
    Validation part = {samples, 0, frames->foreground};
    for (size_t i = round; i < count_used(frames); i += count_rounds(frames))
        samples[part.count++] = frames->samples[i * frames->count / count_used(frames)];
    return part;
}

static void add_losses(Trial *trial, const double *in_fp32, const double *in_lower, size_t count)
{
    for (size_t i = 0; i < count; i++)
        trial->losses[trial->count++] = in_fp32[i] - in_lower[i];
    Moments losses = moments_of(trial->losses, trial->count);
    double doubt = STANDARD_ERRORS * losses.deviation / sqrt(losses.count);
    *trial->cost = losses.mean;
    trial->settled = fabs(losses.mean - TOLERATED_DICE_COST) > doubt;
}

static bool all_settled(const Trial *trials, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!trials[i].settled)
            return false;
    }
    return true;
}

bool precision_costs_measure(Model *model, const Validation *frames, const Device *device,
                             Problems *problems, Error *error)
{
    Trial trials[] = {{PRECISION_BF16, &model->bf16_dice_cost},
                      {PRECISION_INT8, &model->int8_dice_cost}};
    size_t rounds = model->has_masks ? count_rounds(frames) : 0;
    for (size_t round = 0; round < rounds && !all_settled(trials, COUNT_OF(trials)); round++) {
        Sample samples[ROUND_FRAMES];
        Validation part = frames_of_round(frames, round, samples);
        double in_fp32[ROUND_FRAMES], in_lower[ROUND_FRAMES];
        if (!validation_score_each(&part, model, device, PRECISION_FP32, in_fp32, problems, error))
            return false;
        for (Trial *trial = trials; trial < trials + COUNT_OF(trials); trial++) {
            if (trial->settled)
                continue;
            if (!validation_score_each(&part, model, device, trial->precision, in_lower, problems,
                                       error))
                return false;
            add_losses(trial, in_fp32, in_lower, part.count);
        }
    }
    if (frames->count < LEAST_INT8_FRAMES)
        model->int8_dice_cost = NAN;
    return true;
}
