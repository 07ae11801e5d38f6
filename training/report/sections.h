/* The sections of a report. Each draws nothing if there is nothing for it to show. */
#pragma once

#include "base/json.h"
#include "training/report/markup.h"
#include "training/study/findings.h"

typedef struct {
    const json_t *arms;  /* the findings' own: what each arm is, and what it costs */
    const json_t *parts; /* see findings_parts() */
    size_t seeds;
} Report;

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
