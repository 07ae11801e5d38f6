/* What a study keeps of one run, which is one arm with one seed: a JSON file that grows as the run
 * goes on. The report is made from these alone, so shards need share nothing but a folder.
 *
 *     "asked"       all that the command said about the run; a record of another is refused
 *     "curve"       the loss and the validation's Dice, an entry an epoch
 *     "seconds"     spent on training steps
 *     "version", "provenance", "facts", "timing"     of the finished model
 *     "scores"      under the hash of each test set, a column for each metric of the masks */
#pragma once

#include "training/evaluation.h"
#include "training/train.h"

/* The file's contents, or a new record if there is no file. The caller releases it. Anything but
 * a record of what is `asked` is ERROR_CONFLICT. */
json_t *run_record_open(const char *path, const json_t *asked, Error *error);
bool run_record_save(const json_t *record, const char *path, Error *error);

/* Forgets whatever came after the first `epochs`: training is going on from there. */
void run_record_rewind(json_t *record, int epochs);
void run_record_add_epoch(json_t *record, const TrainingStatus *status);

/* Drops the scores and the timing, if they are another model's. */
void run_record_set_model(json_t *record, const Model *model);

void run_record_set_scores(json_t *record, const char *set_hash, const Evaluation *evaluation);

/* False if it has no sound scores for that many frames. Otherwise the caller frees them. */
bool run_record_get_scores(const json_t *record, const char *set_hash, size_t frames,
                           Evaluation *evaluation);
