#include "training/schedule.h"

/* Early on the average remembers about this share of the steps so far, and soon forgets the
 * weights that training began with. */
static const double AVERAGE_RAMP = 0.1;

/* No step gets a rate of zero, which would waste it. */
static double rate_share(const Recipe *recipe, int number, int total)
{
    double warm_steps = ceil(recipe->warm_up * total);
    if (number <= warm_steps)
        return number / warm_steps;

    double done = (number - warm_steps - 1) / (total - warm_steps);
    switch ((ScheduleKind)recipe->schedule) {
    case SCHEDULE_COSINE:
        return (1 + cos(M_PI * done)) / 2;
    case SCHEDULE_LINEAR:
        return 1 - done;
    case SCHEDULE_CONSTANT:
        break;
    }
    return 1;
}

StepSchedule schedule_at(const Recipe *recipe, int number, int total)
{
    double memory = fmin(recipe->average * total, AVERAGE_RAMP * number);
    return (StepSchedule){.number = number,
                          .rate = recipe->rate * rate_share(recipe, number, total),
                          .average_share = 1 / fmax(memory, 1)};
}
