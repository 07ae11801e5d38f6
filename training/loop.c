#include "training/loop.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

int loop_total_steps(const Loop *loop)
{
    return feeder_steps_per_epoch(loop->feeder) * loop->recipe->epochs;
}

bool loop_is_finished(const Loop *loop)
{
    return loop->tally.steps >= loop_total_steps(loop) || loop->tally.plateau.given_up;
}

static Checkpoint checkpoint_of(Loop *loop)
{
    return (Checkpoint){loop->checkpoint_path, loop->run, &loop->tally, &loop->model->state,
                        loop->best ? &loop->best->state : NULL};
}

static TrainingStatus status_of(const Loop *loop)
{
    const Tally *tally = &loop->tally;
    int per_epoch = feeder_steps_per_epoch(loop->feeder);
    int earlier_epochs = (tally->steps - 1) / per_epoch;
    int in_epoch = tally->steps - earlier_epochs * per_epoch;
    return (TrainingStatus){
        .step = tally->steps,
        .steps = loop_total_steps(loop),
        .epoch = earlier_epochs + 1,
        .epochs = loop->recipe->epochs,
        .loss = tally->loss_sum / in_epoch,
        .mask_loss = tally->mask_sum / in_epoch,
        .depth_loss = tally->depth_sum / in_epoch,
        .images_per_second = (double)tally->steps * loop->recipe->batch / tally->seconds,
        .dice = NAN,
        .delta1 = NAN,
    };
}

static bool take_step(Loop *loop, Error *error)
{
    Tally *tally = &loop->tally;
    int number = tally->steps + 1;
    double started = clock_seconds();
    Batch batch = step_batch(loop->step);
    feeder_fill(loop->feeder, number, &batch);
    StepResult result = step_run(
        loop->step, schedule_at(loop->recipe, number, loop_total_steps(loop), tally->plateau.cuts));
    if (!device_check(loop->device, error))
        return failure_within(error, "step %d", number);
    if (!isfinite(result.loss) || !isfinite(result.gradient_norm))
        return failure(error, ERROR_INVALID,
                       "training diverged at step %d: the loss is %g and the gradient's norm %g; "
                       "try a lower rate or a longer warm_up",
                       number, result.loss, result.gradient_norm);

    if (tally->steps % feeder_steps_per_epoch(loop->feeder) == 0)
        tally->loss_sum = tally->mask_sum = tally->depth_sum = 0;
    tally->steps = number;
    tally->loss_sum += result.loss;
    tally->mask_sum += result.mask_loss;
    tally->depth_sum += result.depth_loss;
    tally->seconds += clock_seconds() - started;
    return true;
}

static bool validate(Loop *loop, TrainingStatus *status, Error *error)
{
    Model *average = step_averaged_model(loop->step);
    double *score = loop->validation->of_depth ? &status->delta1 : &status->dice;
    bool ok = validation_score(loop->validation, average, loop->device, PRECISION_FP32, score,
                               loop->problems, error);
    bool first = loop->tally.best_epoch == 0;
    plateau_note(&loop->tally.plateau, loop->recipe, status->epoch,
                 first || *score > loop->tally.best_score);
    /* A tie goes to the model that has trained for longer. */
    if (ok && (first || *score >= loop->tally.best_score)) {
        model_free(loop->best);
        loop->best = average;
        loop->tally.best_score = *score;
        loop->tally.best_epoch = status->epoch;
    } else {
        model_free(average);
    }
    return ok;
}

static bool advance(Loop *loop, Error *error)
{
    if (!take_step(loop, error))
        return false;
    const TrainingObserver *observer = loop->observer;
    TrainingStatus status = status_of(loop);
    observer->stepped(observer->context, &status);
    if (status.step % feeder_steps_per_epoch(loop->feeder) != 0)
        return true;

    bool due = status.epoch % loop->recipe->validate_every == 0 || status.step == status.steps;
    if (loop->best && due && !validate(loop, &status, error))
        return false;
    observer->epoch_ended(observer->context, &status);
    if (loop->tally.plateau.given_up)
        log_info("stopping early: no better score since epoch %d",
                 loop->tally.plateau.improved_epoch);
    return true;
}

static bool save(Loop *loop, Error *error)
{
    step_store_state(loop->step);
    Checkpoint checkpoint = checkpoint_of(loop);
    return device_check(loop->device, error) && checkpoint_save(&checkpoint, error);
}

bool loop_run(Loop *loop, Error *error)
{
    if (loop->validation->count > 0)
        loop->best = step_averaged_model(loop->step);
    Checkpoint checkpoint = checkpoint_of(loop);
    if (file_exists(checkpoint.path) && !checkpoint_load(&checkpoint, error))
        return false;
    step_load_state(loop->step);
    TrainingStatus status = status_of(loop);
    loop->observer->starting(loop->observer->context, &status);

    double saved_at = clock_seconds();
    for (bool ending = loop_is_finished(loop); !ending;) {
        if (!advance(loop, error))
            return false;
        ending = *loop->observer->stop || loop_is_finished(loop);
        if (ending || clock_seconds() - saved_at >= loop->recipe->checkpoint_seconds) {
            if (!save(loop, error))
                return false;
            saved_at = clock_seconds();
        }
    }
    return true;
}
