#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "jobs/child.h"

static const Command *const commands[] = {
    &serve_command,   &segment_command, &evaluate_command, &train_command,
    &compare_command, &render_command,  &import_command,   &convert_command,
    &export_command,  &bench_command,   &models_command,   &doctor_command,
};

int report_error(const Error *error)
{
    log_error("%s", error->message);
    return error->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

void report_json(json_t *result)
{
    json_dumpf(result, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
    putchar('\n');
    json_decref(result);
}

bool only_checking(void)
{
    return child_role() == CHILD_CHECKS;
}

int report_checked(size_t memory)
{
    const size_t program = 64 << 20; /* with its libraries, and frames being read */
    size_t total = program + memory;
    report_json(json_pack("{sI}", "memory", (json_int_t)total));
    return EXIT_DONE;
}

static void print_commands(FILE *stream)
{
    fputs("polypd outlines polyps in colonoscopy frames.\n\n"
          "Usage: polypd COMMAND [OPTION...]\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`polypd COMMAND --help` lists a command's options.\n", stream);
}

static int dispatch(int argc, char **argv)
{
    if (argc == 0) {
        print_commands(stderr);
        return EXIT_USAGE;
    }
    if (argc == 2 && strcmp(argv[0], "help") == 0) {
        argv[0] = argv[1];
        argv[1] = "--help";
    }
    const char *name = argv[0];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i]->run(commands[i], argc, argv);
    }
    if (strcmp(name, "--version") == 0) {
        puts("polypd " POLYPD_VERSION);
        return EXIT_DONE;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_commands(stdout);
        return EXIT_DONE;
    }
    log_error("unknown command '%s'; `polypd --help` lists them", name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    child_settle();
    int code = dispatch(argc - 1, argv + 1);
    progress_flush();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("cannot write to standard output");
        return EXIT_FAILED;
    }
    return code;
}
