/* The sections of a report. Each draws nothing if there is nothing for it to show. */
#pragma once

#include "base/json.h"
#include "training/report/markup.h"
#include "training/study/findings.h"

typedef struct {
    const json_t *arms;  /* the findings' own: what each arm is, and what it costs */
    const json_t *parts; /* its data sets and then, if there are several, their mean */
    size_t seeds;
} Report;

/* A loop over a JSON array, or over none. */
#define FOR_EACH(array, index, item) \
    for (size_t index = 0; ((item) = json_array_get(array, index)); (index)++)

/* What estimate_json() wrote, with NaN for what it lacks. */
typedef struct {
    double mean, deviation, low, high;
} Estimate;

static inline Estimate estimate_read(const json_t *estimate)
{
    const json_t *interval = json_object_get(estimate, "interval");
    return (Estimate){number_or_nan(json_object_get(estimate, "mean")),
                      number_or_nan(json_object_get(estimate, "deviation")),
                      number_or_nan(json_array_get(interval, 0)),
                      number_or_nan(json_array_get(interval, 1))};
}

static inline const json_t *arms_of(const json_t *part)
{
    return json_object_get(part, "arms");
}

/* figures.c */
void section_dice(Buffer *page, const Report *report);
void section_spread(Buffer *page, const Report *report);
void section_learning(Buffer *page, const Report *report);

/* tables.c */
void section_scores(Buffer *page, const Report *report);
void section_sizes(Buffer *page, const Report *report);
void section_cost(Buffer *page, const Report *report);

/* differences.c */
void section_differences(Buffer *page, const Report *report);

/* gallery.c */
bool section_worst_frames(Buffer *page, const Evidence *evidence, size_t most, Error *error);
