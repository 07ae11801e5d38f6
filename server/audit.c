#include "server/audit.h"

#include <fcntl.h>
#include <jansson.h>
#include <netdb.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

struct Audit {
    int file;
    pthread_mutex_t lock;
};

Audit *audit_open(const char *path, Error *error)
{
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) {
        error_set_errno(error, "cannot open %s", path);
        return NULL;
    }
    Audit *audit = xmalloc(sizeof *audit);
    *audit = (Audit){file, PTHREAD_MUTEX_INITIALIZER};
    return audit;
}

void audit_close(Audit *audit)
{
    if (audit)
        close(audit->file);
    free(audit);
}

static char *format_entry(const AuditEntry *entry)
{
    char caller[NI_MAXHOST] = "";
    getnameinfo(entry->caller, sizeof(struct sockaddr_in6), caller, sizeof caller, NULL, 0,
                NI_NUMERICHOST);
    /* The path is the caller's, and need be neither short nor UTF-8. */
    json_auto_t *fields = json_pack(
        "{ss ss ss ss so? si ss*}", "time", timestamp_of(time(NULL)).text, "request",
        entry->request_id, "caller", caller, "method", entry->method, "path",
        json_sprintf("%.200s", entry->path), "status", entry->status, "deed", entry->deed);
    return json_dumps(fields, JSON_COMPACT | JSON_ENSURE_ASCII);
}

/* What a full disk takes of a line is taken back, or it would spoil the next line too. */
static bool append(Audit *audit, const char *line, size_t length)
{
    pthread_mutex_lock(&audit->lock);
    ssize_t written = write(audit->file, line, length);
    bool is_whole = written == (ssize_t)length;
    if (!is_whole && written > 0 &&
        ftruncate(audit->file, lseek(audit->file, 0, SEEK_CUR) - written) != 0)
        log_warning("the audit log ends in part of a line: %m");
    pthread_mutex_unlock(&audit->lock);
    return is_whole;
}

void audit_record(Audit *audit, const AuditEntry *entry)
{
    char *line = format_entry(entry);
    size_t length = strlen(line);
    line[length] = '\n';
    if (!append(audit, line, length + 1))
        log_warning("cannot write to the audit log: %.*s", (int)length, line);
    free(line);
}
