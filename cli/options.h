/* Command-line options as tables. One row gives an option its parsing, bounds, help and, where the
 * command allows it, its environment variable. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "inference/device.h"

enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
};

/* Borrowed from the command line. The owner frees `items`. */
typedef struct {
    const char **items;
    size_t count;
} Words;

/* Exactly one of the pointers is set. What it points to holds the default. A table ends in {0}. */
typedef struct {
    const char *name;        /* without the dashes */
    const char *placeholder; /* for the value, in the help; and see api/job_plan.h */
    const char *help;        /* NULL leaves it out of the help */

    bool *flag;
    const char **text;
    Words *words; /* takes every word up to the next option, and may be repeated */
    int *integer;
    uint64_t *seed;
    size_t *size; /* K, M, G and KiB, MiB, GiB count in 1024s; kB, MB, GB in 1000s */
    double *number;
    int *choice; /* an index into `choices` */

    double min, max;            /* of an integer, size or number */
    const char *const *choices; /* ends in NULL */
    bool required;              /* of text or words */
    bool one_word;              /* of words: takes only one each time that it is given */
} Option;

/* The options that every command takes. */
typedef struct {
    const char *model; /* NULL for the default */
    const char *device;
    int precision; /* a Precision */
    int threads;   /* all cores, unless given */
    bool json;
    bool runs_long; /* the command's */
} SharedOptions;

/* Shared options that mean nothing to a command are left out of its help. They are refused only
 * where passing over them would mislead, so that one set of options can serve a whole script. */
typedef enum {
    UNUSED_MODEL = 1 << 0,
    UNUSED_DEVICE = 1 << 1, /* and precision */
    UNUSED_THREADS = 1 << 2,
    UNUSED_ALL = UNUSED_MODEL | UNUSED_DEVICE | UNUSED_THREADS,
} Unused;

typedef struct Command {
    const char *name;
    const char *arguments; /* as shown in the help: "INPUT... --out DIR" */
    const char *summary;
    size_t min_operands, max_operands;
    Unused unused;
    bool reads_environment; /* --max-body is also POLYPD_MAX_BODY */
    bool runs_long;         /* so its log always says which device "auto" chose */
    int (*run)(const struct Command *command, int argc, char **argv); /* argv[0] is its name */
} Command;

/* Fills in the options, the shared ones and the operands (NULL if the command takes none). After
 * --help or wrong usage it prints what the user needs and exits. */
void options_parse(const Command *command, int argc, char **argv, const Option *options,
                   SharedOptions *shared, Words *operands);

/* For a command whose only option of its own is --models-dir. Returns that, or NULL. */
const char *options_parse_models_dir(const Command *command, int argc, char **argv,
                                     SharedOptions *shared);

bool seed_parse(const char *text, uint64_t *seed, Error *error);

/* Logs what "auto" chose and why, unless that is the CPU of a machine without a card. */
bool options_open_device(const SharedOptions *shared, Device *device, Error *error);
