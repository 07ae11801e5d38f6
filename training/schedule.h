#pragma once

#include "training/recipe.h"

/* The rates of step `number`, from 1 to `total`. */
StepSchedule schedule_at(const Recipe *recipe, int number, int total);
