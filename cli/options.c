#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/cores.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "jobs/child.h"

enum {
    MAX_THREADS = 1024,
    OPERAND = 1,       /* what getopt returns for a word that is no option */
    FIRST_OPTION = 256 /* and for the first of ours, clear of every character */
};

/* The command's own options, then the shared ones. */
typedef struct {
    const Command *command;
    Option *options;
    size_t count;
} Parser;

static bool parse_flag(const char *text, bool *flag, Error *error)
{
    static const char *const spellings[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (strcasecmp(text, spellings[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return failure(error, ERROR_USAGE, "'%s' is neither true nor false", text);
}

static bool parse_choice(const Option *option, const char *text, Error *error)
{
    for (int i = 0; option->choices[i]; i++) {
        if (strcasecmp(text, option->choices[i]) == 0) {
            *option->choice = i;
            return true;
        }
    }
    Buffer choices = {0};
    for (int i = 0; option->choices[i]; i++)
        buffer_printf(&choices, "%s%s", i ? ", " : "", option->choices[i]);
    error_set(error, ERROR_USAGE, "'%s' is not one of %s", text, (char *)choices.data);
    buffer_free(&choices);
    return false;
}

bool seed_parse(const char *text, uint64_t *seed, Error *error)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || errno || value < 0)
        return failure(error, ERROR_USAGE, "'%s' is not a whole number from 0 to 2^63 - 1", text);
    *seed = (uint64_t)value;
    return true;
}

/* NaN for a suffix that is no unit. */
static double unit_size(const char *suffix)
{
    static const struct {
        const char *name;
        double size;
    } units[] = {
        {"", 1},        {"B", 1},         {"K", 1 << 10},   {"KiB", 1 << 10},
        {"kB", 1e3},    {"M", 1 << 20},   {"MiB", 1 << 20}, {"MB", 1e6},
        {"G", 1 << 30}, {"GiB", 1 << 30}, {"GB", 1e9},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(suffix + strspn(suffix, " "), units[i].name) == 0)
            return units[i].size;
    }
    return NAN;
}

static bool parse_quantity(const Option *option, const char *text, Error *error)
{
    char *end;
    double value = strtod(text, &end);
    if (*end)
        value *= option->size ? unit_size(end) : NAN;
    bool fits = value >= option->min && value <= option->max;
    if (end == text || !fits || (!option->number && value != floor(value))) {
        return failure(error, ERROR_USAGE, "'%s' is not a %snumber from %.15g to %.15g", text,
                       option->number ? "" : "whole ", option->min, option->max);
    }
    if (option->integer)
        *option->integer = (int)value;
    else if (option->size)
        *option->size = (size_t)value;
    else if (option->number)
        *option->number = value;
    return true;
}

static bool assign(const Option *option, const char *text, Error *error)
{
    if (!*text)
        return failure(error, ERROR_USAGE, "the value is empty");
    if (option->flag)
        return parse_flag(text, option->flag, error);
    if (option->choice)
        return parse_choice(option, text, error);
    if (option->seed)
        return seed_parse(text, option->seed, error);
    if (option->text)
        *option->text = text;
    else if (option->words)
        APPEND(option->words->items, option->words->count) = text;
    else
        return parse_quantity(option, text, error);
    return true;
}

static bool read_environment(const Parser *parser, Error *error)
{
    for (size_t i = 0; i < parser->count; i++) {
        char variable[64];
        snprintf(variable, sizeof variable, "POLYPD_%s", parser->options[i].name);
        for (char *c = variable; *c; c++)
            *c = *c == '-' ? '_' : toupper(*c);
        const char *text = getenv(variable);
        if (text && *text && !assign(&parser->options[i], text, error))
            return failure_within(error, "%s", variable);
    }
    return true;
}

static _Noreturn void exit_with_help(const Parser *parser)
{
    const Command *command = parser->command;
    printf("Usage: polypd %s %s\n\n%s.\n\nOptions:\n", command->name, command->arguments,
           command->summary);
    for (size_t i = 0; i < parser->count; i++) {
        const Option *option = &parser->options[i];
        char form[64];
        snprintf(form, sizeof form, "%s %s", option->name, option->flag ? "" : option->placeholder);
        if (option->help)
            printf("  --%-24s %s\n", form, option->help);
    }
    if (command->reads_environment)
        puts("\nEach option is also an environment variable: --threads is POLYPD_THREADS.");
    exit(EXIT_DONE);
}

/* For the service, which makes them the fields of a job: see api/job_plan.h. */
static void print_fields(const Parser *parser)
{
    json_auto_t *fields = json_object();
    for (size_t i = 0; i < parser->count; i++) {
        const Option *option = &parser->options[i];
        g_autofree char *field = g_strdelimit(xstrdup(option->name), "-", '_');
        if (option->help && strcmp(field, "json") != 0) {
            json_object_set_new(fields, field,
                                json_pack("{ss ss sb}", "option", option->name, "placeholder",
                                          option->flag ? "" : option->placeholder, "repeats",
                                          option->words != NULL));
        }
    }
    json_dumpf(fields, stdout, 0);
}

static bool read_arguments(const Parser *parser, const struct option *table, int argc, char **argv,
                           Words *operands, Error *error)
{
    Words *open_list = operands;
    for (int found; (found = getopt_long(argc, argv, "-:h", table, NULL)) != -1;) {
        if (found == 'h')
            exit_with_help(parser);
        if (found == ':')
            return failure(error, ERROR_USAGE, "%s needs a value", argv[optind - 1]);
        if (found == '?' && optopt)
            return failure(error, ERROR_USAGE, "unknown option -%c", optopt);
        if (found == '?')
            return failure(error, ERROR_USAGE, "unknown option %s", argv[optind - 1]);
        if (found == OPERAND) {
            APPEND(open_list->items, open_list->count) = optarg;
            continue;
        }
        const Option *option = &parser->options[found - FIRST_OPTION];
        bool value_is_next_word = optarg && optarg == argv[optind - 1];
        if (value_is_next_word && strncmp(optarg, "--", 2) == 0) /* --out $UNSET --json */
            return failure(error, ERROR_USAGE, "--%s needs a value", option->name);
        if (!assign(option, optarg ? optarg : "true", error))
            return failure_within(error, "--%s", option->name);
        open_list = option->words && !option->one_word ? option->words : operands;
    }
    for (int i = optind; i < argc; i++) /* what follows "--" */
        APPEND(operands->items, operands->count) = argv[i];
    return true;
}

static struct option *getopt_table(const Parser *parser)
{
    struct option *table = xcalloc(parser->count + 2, sizeof *table);
    for (size_t i = 0; i < parser->count; i++) {
        const Option *option = &parser->options[i];
        int argument = option->flag ? optional_argument : required_argument;
        table[i] = (struct option){option->name, argument, NULL, FIRST_OPTION + (int)i};
    }
    table[parser->count] = (struct option){"help", no_argument, NULL, 'h'};
    return table;
}

static bool check_complete(const Parser *parser, const Words *operands, Error *error)
{
    const Command *command = parser->command;
    if (operands->count > command->max_operands) {
        return failure(error, ERROR_USAGE, "unexpected argument '%s'",
                       operands->items[command->max_operands]);
    }
    if (operands->count < command->min_operands)
        return failure(error, ERROR_USAGE, "an argument is missing");
    for (size_t i = 0; i < parser->count; i++) {
        const Option *option = &parser->options[i];
        if (option->required && (option->text ? !*option->text : option->words->count == 0))
            return failure(error, ERROR_USAGE, "--%s is required", option->name);
    }
    return true;
}

static bool check_shared(const Command *command, const SharedOptions *shared, Error *error)
{
    if ((command->unused & UNUSED_MODEL) && shared->model)
        return failure(error, ERROR_USAGE, "%s takes no --model", command->name);
    bool reduced = shared->precision != PRECISION_AUTO && shared->precision != PRECISION_FP32;
    if ((command->unused & UNUSED_DEVICE) && reduced)
        return failure(error, ERROR_USAGE, "%s takes no --precision but fp32", command->name);
    return true;
}

static const char *unless(const Command *command, Unused unused, const char *help)
{
    return command->unused & unused ? NULL : help;
}

static void add_options(Parser *parser, const Option *options)
{
    for (; options && options->name; options++)
        APPEND(parser->options, parser->count) = *options;
}

void options_parse(const Command *command, int argc, char **argv, const Option *options,
                   SharedOptions *shared, Words *operands)
{
    *shared = (SharedOptions){
        .device = "auto", .threads = available_cores(), .runs_long = command->runs_long};
    const Option shared_options[] = {
        {"model", "NAME|FILE",
         unless(command, UNUSED_MODEL, "the model to use; see `polypd models`"),
         .text = &shared->model},
        {"device", "DEVICE",
         unless(command, UNUSED_DEVICE, "auto (the default), cpu, cuda or cuda:N"),
         .text = &shared->device},
        {"precision", "P", unless(command, UNUSED_DEVICE, "auto (the default), fp32, bf16 or int8"),
         .choice = &shared->precision, .choices = precision_names},
        {"threads", "N", unless(command, UNUSED_THREADS, "how many cores to use (default: all)"),
         .integer = &shared->threads, .min = 1, .max = MAX_THREADS},
        {"json", NULL, "print the result as one JSON document", .flag = &shared->json},
        {0},
    };
    Parser parser = {.command = command};
    add_options(&parser, options);
    add_options(&parser, shared_options);
    if (child_role() == CHILD_DESCRIBES) {
        print_fields(&parser);
        free(parser.options);
        exit(EXIT_DONE);
    }

    Words none = {0};
    operands = operands ? operands : &none;
    struct option *table = getopt_table(&parser);
    Error error;
    bool ok = (!command->reads_environment || read_environment(&parser, &error)) &&
              read_arguments(&parser, table, argc, argv, operands, &error) &&
              check_shared(command, shared, &error) && check_complete(&parser, operands, &error);
    free(table);
    free(parser.options);
    free(none.items);
    if (!ok) {
        log_error("%s", error.message);
        fprintf(stderr, "Usage: polypd %s %s\nSee `polypd %s --help`.\n", command->name,
                command->arguments, command->name);
        exit(EXIT_USAGE);
    }
}

const char *options_parse_models_dir(const Command *command, int argc, char **argv,
                                     SharedOptions *shared)
{
    const char *models_dir = NULL;
    const Option options[] = {
        {"models-dir", "DIR", "more models (default: POLYPD_MODELS_DIR)", .text = &models_dir},
        {0},
    };
    options_parse(command, argc, argv, options, shared, NULL);
    return models_dir;
}

bool options_open_device(const SharedOptions *shared, Device *device, Error *error)
{
    if (!device_open(device, shared->device, shared->precision, shared->threads, error))
        return false;
    /* A card is fed by many more threads than cores, and each one's heap would keep a frame. */
    if (device_is_card(device))
        mallopt(M_ARENA_MAX, device->threads + 1);
    if (strcmp(shared->device, "auto") != 0)
        return true;
    if (device_is_card(device))
        log_info("using cuda, since there is a card: %s", device_kernels(device));
    else if (error->kind != ERROR_NOT_FOUND)
        log_warning("using the CPU: %s", error->message);
    else if (shared->runs_long)
        log_info("using the CPU: %s", error->message);
    return true;
}
