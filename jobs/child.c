#include "jobs/child.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"

/* "<role> <the parent's process id>" */
#define ROLE_VARIABLE "POLYPD_CHILD"

enum {
    FOLDER_DESCRIPTOR = 3,
    MAX_ANSWER_SECONDS = 300,
    WRONG_USAGE = 2, /* the exit code */
};

/* The child's side. It sees to these things itself, since posix_spawn() cannot. */

static ChildRole own_role;

static void be_first_to_be_killed(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

void child_settle(void)
{
    char *setting = getenv(ROLE_VARIABLE);
    if (!setting)
        return;
    own_role = (ChildRole)strtol(setting, &setting, 10);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != strtol(setting, NULL, 10)) /* it died before that */
        _exit(EXIT_FAILURE);
    be_first_to_be_killed();
    if (own_role == CHILD_WORKS)
        sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    else
        alarm(MAX_ANSWER_SECONDS);
}

ChildRole child_role(void)
{
    return own_role;
}

/* The parent's side */

static char **environment_for(ChildRole role)
{
    static const char *const withheld[] = {"POLYPD_TOKEN", "POLYPD_TOKEN_FILE",
                                           "POLYPD_ADMIN_TOKEN", "POLYPD_ADMIN_TOKEN_FILE",
                                           "POLYPD_MODELS_DIR"};
    g_autofree char *setting = xasprintf("%d %d", role, getpid());
    char **environment = g_environ_setenv(g_get_environ(), ROLE_VARIABLE, setting, true);
    for (size_t i = 0; i < COUNT_OF(withheld); i++)
        environment = g_environ_unsetenv(environment, withheld[i]);
    return environment;
}

/* In a process group of its own, so that Ctrl-C reaches it only through its parent. A session of
 * its own would get a full share of the cores, whatever its priority. Returns an errno. */
static int spawn(pid_t *pid, ChildRole role, char *const *arguments,
                 const posix_spawn_file_actions_t *files)
{
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

    /* By its name, which process lists show, unless an upgrade has replaced the file. */
    g_autofree char *named = realpath("/proc/self/exe", NULL);
    const char *program = named ? named : "/proc/self/exe";
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, program);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) words = g_strv_builder_end(builder), environment = environment_for(role);

    int code = posix_spawn(pid, program, files, &attributes, words, environment);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static void child_free(Child *child)
{
    if (child->messages)
        fclose(child->messages);
    if (child->output)
        fclose(child->output);
    g_free(child->line);
    free(child->first_error);
    free(child->last_error);
    *child = (Child){0};
}

bool child_start(Child *child, ChildRole role, char *const *arguments, int folder, Error *error)
{
    int messages[2];
    *child = (Child){.output = fdopen(memfd_create("result", MFD_CLOEXEC), "r")};
    if (!child->output || pipe2(messages, O_CLOEXEC) != 0) {
        error_set_errno(error, "cannot start a process");
        child_free(child);
        return false;
    }
    child->messages = fdopen(messages[0], "r");

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addfchdir_np(&files, folder);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, fileno(child->output), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, messages[1], STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&files, folder, FOLDER_DESCRIPTOR);
    posix_spawn_file_actions_addclosefrom_np(&files, FOLDER_DESCRIPTOR + 1);
    int code = spawn(&child->pid, role, arguments, &files);
    posix_spawn_file_actions_destroy(&files);
    close(messages[1]);
    if (code == 0)
        return true;
    child_free(child);
    return failure(error, ERROR_SYSTEM, "cannot start a process: %s", strerror(code));
}

/* base/log.c writes these. */
static const char *after(const char *prefix, const char *line)
{
    return g_str_has_prefix(line, prefix) ? line + strlen(prefix) : NULL;
}

const char *child_warning_in(const char *line)
{
    return after("polypd: warning: ", line);
}

static void note_error(Child *child, const char *message)
{
    if (child->first_error)
        free(child->last_error);
    else
        child->first_error = xstrdup(message);
    child->last_error = xstrdup(message);
}

const char *child_read_line(Child *child)
{
    g_autofree char *raw = NULL;
    if (getline(&raw, &(size_t){0}, child->messages) < 0) {
        waitid(P_PID, child->pid, &(siginfo_t){0}, WEXITED | WNOWAIT); /* its id stays its own */
        return NULL;
    }
    g_free(child->line);
    child->line = g_utf8_make_valid(g_strchomp(raw), -1);
    const char *message = after("polypd: error: ", child->line);
    if (message)
        note_error(child, message);
    return child->line;
}

void child_signal(const Child *child, int signal_number)
{
    killpg(child->pid, signal_number);
}

/* A command that finds several faults lists them, and then sums them up. */
static void explain_end(const Child *child, int status, Error *error)
{
    const char *first = child->first_error, *last = child->last_error;
    ErrorKind kind = WEXITSTATUS(status) == WRONG_USAGE ? ERROR_USAGE : ERROR_INVALID;
    if (WIFSIGNALED(status)) {
        int number = WTERMSIG(status);
        error_set(error, ERROR_SYSTEM, "it died of signal %d (%s)%s%s%s", number, strsignal(number),
                  number == SIGKILL ? ", as when memory runs out" : "", last ? ", after: " : "",
                  last ? last : "");
    } else if (!last) {
        error_set(error, ERROR_SYSTEM, "it exited with code %d, and no result",
                  WEXITSTATUS(status));
    } else if (strcmp(first, last) == 0) {
        error_set(error, kind, "%s", last);
    } else {
        error_set(error, kind, "%s; the first fault: %s", last, first);
    }
}

json_t *child_finish(Child *child, bool *crashed, Error *error)
{
    int status = 0;
    waitpid(child->pid, &status, 0);
    *crashed = WIFSIGNALED(status);
    rewind(child->output);
    json_t *result = status == 0 ? json_loadf(child->output, 0, NULL) : NULL;
    if (!result)
        explain_end(child, status, error);
    child_free(child);
    return result;
}

json_t *child_ask(ChildRole role, char *const *arguments, const char *folder, Error *error)
{
    int directory = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        error_set_errno(error, "cannot open %s", folder);
        return NULL;
    }
    Child child;
    bool started = child_start(&child, role, arguments, directory, error);
    close(directory);
    if (!started)
        return NULL;
    while (child_read_line(&child))
        continue;
    return child_finish(&child, &(bool){0}, error);
}
