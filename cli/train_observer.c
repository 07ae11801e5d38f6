#include "cli/train_observer.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>

#include "base/json.h"
#include "base/log.h"

static atomic_bool stop_requested;

static void request_stop(int signal_number)
{
    (void)signal_number;
    stop_requested = true;
}

/* Until there is a step to save, a signal may as well end the process. */
static void catch_stop_signals(void)
{
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
}

static void show_loading(void *context, size_t done, size_t total)
{
    Progress *progress = context;
    if (done == 1) {
        *progress = progress_start("reading", done, total);
        progress->to = 0;
    }
    progress_update(progress, done, NULL);
    if (done == total)
        progress_clear(progress);
}

static void show_start(void *context, const TrainingStatus *status)
{
    catch_stop_signals();
    if (status->step > 0)
        log_info("resuming after step %d of %d", status->step, status->steps);
    else
        log_info("training to step %d, at %d to an epoch", status->steps,
                 status->steps / status->epochs);
    *(Progress *)context = progress_start("training", status->step, status->steps);
}

static void show_step(void *context, const TrainingStatus *status)
{
    char detail[64];
    snprintf(detail, sizeof detail, "loss %.3f, %.1f images/s", status->loss,
             status->images_per_second);
    progress_note("loss", json_real_or_null(status->loss));
    progress_update(context, status->step, detail);
}

static void show_epoch(void *context, const TrainingStatus *status)
{
    char validation[64] = "";
    if (!isnan(status->dice)) {
        snprintf(validation, sizeof validation, ", validation Dice %.4f", status->dice);
        progress_note("validation",
                      json_pack("{si sf}", "epoch", status->epoch, "dice", status->dice));
    }
    if (!isnan(status->delta1)) {
        snprintf(validation, sizeof validation, ", validation delta1 %.4f", status->delta1);
        progress_note("validation",
                      json_pack("{si sf}", "epoch", status->epoch, "delta1", status->delta1));
    }
    progress_clear(context);
    log_info("epoch %d/%d: loss %.4f (mask %.4f, depth %.4f), %.1f images/s%s", status->epoch,
             status->epochs, status->loss, status->mask_loss, status->depth_loss,
             status->images_per_second, validation);
}

TrainingObserver train_observer(Progress *progress)
{
    return (TrainingObserver){show_loading, show_start, show_step,
                              show_epoch,   progress,   &stop_requested};
}

bool training_was_stopped(void)
{
    return stop_requested;
}
