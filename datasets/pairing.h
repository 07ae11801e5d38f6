/* Which file belongs to which frame, going by their names. */
#pragma once

#include "datasets/files.h"

/* Something that a frame may have one of. */
typedef struct {
    const char *noun;           /* for messages */
    const char *const *markers; /* words that may be added to the frame's name; ends in NULL */
} Companion;

extern const Companion TRUE_MASK, TRUE_DEPTH, PREDICTED_MASK, PREDICTED_DEPTH;

typedef enum {
    EXTRAS_ARE_PROBLEMS,
    EXTRAS_ARE_IGNORED,
} Extras;

/* Returns, for each frame, the path of its one file among `candidates`, or NULL. Each frame with
 * none or several, each file that fits several frames and, if asked, each that fits none, is a
 * problem. The caller frees the array. */
const char **pair_files(const FileList *frames, const FileList *candidates,
                        const Companion *companion, Extras extras, Problems *problems);

/* Whether a name carries one of the companion's markers, as "12_depth" does. */
bool name_is_marked(const char *name, const Companion *companion);
