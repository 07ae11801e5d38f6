#include "training/schedule.h"

#include "base/numbers.h"

/* Early on the average remembers about this share of the steps so far, and soon forgets the
 * weights that training began with. */
static const double AVERAGE_RAMP = 0.1;

static double warm_steps_of(const Recipe *recipe, int total)
{
    return ceil(recipe->warm_up * total);
}

/* No step gets a rate of zero, which would waste it. */
static double rate_at(const Recipe *recipe, int number, int total, int cuts)
{
    double warm_steps = warm_steps_of(recipe, total);
    if (number <= warm_steps)
        return recipe->rate * (number / warm_steps);

    double done = (number - warm_steps - 1) / (total - warm_steps), height = 1;
    switch ((ScheduleKind)recipe->schedule) {
    case SCHEDULE_COSINE:
        height = (1 + cos(M_PI * done)) / 2;
        break;
    case SCHEDULE_LINEAR:
        height = 1 - done;
        break;
    case SCHEDULE_ANNEALING: {
        double epochs = floor((number - warm_steps - 1) * recipe->epochs / total);
        height = (1 + cos(M_PI * epochs / recipe->annealing_epochs)) / 2;
        break;
    }
    case SCHEDULE_PLATEAU:
        return fmax(recipe->rate * pow(recipe->plateau_factor, cuts), recipe->min_rate);
    case SCHEDULE_CONSTANT:
        break;
    }
    return recipe->min_rate + (recipe->rate - recipe->min_rate) * height;
}

StepSchedule schedule_at(const Recipe *recipe, int number, int total, int cuts)
{
    double memory = fmin(recipe->average * total, AVERAGE_RAMP * number);
    return (StepSchedule){.number = number,
                          .rate = rate_at(recipe, number, total, cuts),
                          .average_share = 1 / fmax(memory, 1)};
}

void plateau_note(Plateau *plateau, const Recipe *recipe, int epoch, bool improved)
{
    if (improved)
        plateau->improved_epoch = epoch;
    int warm_epochs = (int)warm_steps_of(recipe, recipe->epochs);
    int since = max_int(max_int(plateau->improved_epoch, plateau->cut_epoch), warm_epochs);
    if (epoch - since > recipe->plateau_patience) {
        plateau->cuts++;
        plateau->cut_epoch = epoch;
    }
    plateau->given_up = recipe->patience > 0 && epoch - plateau->improved_epoch >= recipe->patience;
}
