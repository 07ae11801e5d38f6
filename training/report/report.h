/* A study's findings as one HTML file that needs nothing else: no script, font or network. */
#pragma once

#include "base/buffer.h"
#include "training/study/findings.h"

/* How every report starts. */
#define REPORT_SIGNATURE "<!doctype html>\n<html lang='en' data-generator='polypd'>\n"

enum {
    REPORT_MOST_FRAMES = 100 /* of each data set */
};

/* `findings` are those of `evidence`. The page holds no frame and no frame's name, unless `worst`
 * asks for that many of each data set: then the first seed's scores of those frames must have kept
 * their masks (see find_worst_frames), and it fails if one of them cannot be read. */
bool report_write(Buffer *page, const Evidence *evidence, const json_t *findings, size_t worst,
                  Error *error);
