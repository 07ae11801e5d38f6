#pragma once

#include "training/recipe.h"

/* How long the validation Dice has stood still, and what has come of that. It starts zeroed. */
typedef struct {
    int improved_epoch;
    int cuts, cut_epoch; /* of the rate, which only the plateau schedule heeds */
    int given_up;        /* the run's patience is spent */
} Plateau;

/* The rates of step `number`, from 1 to `total`. */
StepSchedule schedule_at(const Recipe *recipe, int number, int total, int cuts);

/* After each validation. */
void plateau_note(Plateau *plateau, const Recipe *recipe, int epoch, bool improved);
