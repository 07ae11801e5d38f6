/* Which of an export's marks are polyps. */
#pragma once

#include "datasets/exports/export.h"

/* Sets masks[i] for drawing i, in the export's arena, or to NULL if the drawing is to be left out.
 * `labels` names the polyp's, with commas between them. It may be NULL unless they are in doubt. */
bool export_unite_polyps(Export *export, const char *labels, const Mask **masks, Error *error);
