/* How training shows in the log, and how a signal stops it. */
#pragma once

#include "cli/progress.h"
#include "training/train.h"

/* `progress` starts zeroed, and is to be cleared afterwards. From the first step on, SIGINT and
 * SIGTERM ask the run to save itself and stop. */
TrainingObserver train_observer(Progress *progress);

/* Whether one of those has come. */
bool training_was_stopped(void);
