/* A job is one row, whose record is JSON; its id and state are columns too, to be searched by.
 * `user_version` is the format's version. A release that changes the format converts older files
 * here, and must open those in tests/fixtures. */
#include "jobs/store.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <string.h>

#include "base/memory.h"

enum {
    FORMAT_VERSION = 1
};

static const char SCHEMA[] =
    "BEGIN;"
    "CREATE TABLE jobs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, state TEXT NOT NULL,"
    "                   record TEXT NOT NULL);"
    "CREATE INDEX jobs_by_state ON jobs (state);"
    "CREATE TABLE log (job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,"
    "                  number INTEGER NOT NULL, line TEXT NOT NULL, PRIMARY KEY (job, number))"
    "                  WITHOUT ROWID;"
    "CREATE TRIGGER keep_latest_lines AFTER INSERT ON log BEGIN"
    "    DELETE FROM log WHERE job = new.job AND number <= new.number - 10000;"
    "END;"
    "PRAGMA user_version = 1;"
    "COMMIT;";

struct Store {
    sqlite3 *database;
};

static ErrorKind kind_of(int code)
{
    if (code == SQLITE_FULL || code == SQLITE_IOERR_WRITE) /* a quota shows as the second */
        return ERROR_NO_SPACE;
    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB ? ERROR_INVALID : ERROR_SYSTEM;
}

static bool explain(const Store *store, Error *error)
{
    ErrorKind kind = kind_of(sqlite3_extended_errcode(store->database));
    return failure(error, kind, "the job database%s: %s",
                   kind == ERROR_NO_SPACE ? " has no room" : "", sqlite3_errmsg(store->database));
}

static bool execute(const Store *store, const char *script, Error *error)
{
    return sqlite3_exec(store->database, script, NULL, NULL, NULL) == SQLITE_OK ||
           explain(store, error);
}

/* Takes the first column of a row. */
typedef bool RowReader(void *context, const char *text, Error *error);

/* Runs one statement. The strings that follow are its parameters. */
static bool query(const Store *store, RowReader *read, void *context, Error *error, const char *sql,
                  ...)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(store->database, sql, -1, &statement, NULL) != SQLITE_OK)
        return explain(store, error);
    va_list parameters;
    va_start(parameters, sql);
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++)
        sqlite3_bind_text(statement, i, va_arg(parameters, const char *), -1, SQLITE_STATIC);
    va_end(parameters);

    bool ok = true;
    for (int code; ok && (code = sqlite3_step(statement)) != SQLITE_DONE;) {
        ok = code == SQLITE_ROW && read
                 ? read(context, (const char *)sqlite3_column_text(statement, 0), error)
                 : explain(store, error);
    }
    sqlite3_finalize(statement);
    return ok;
}

static bool read_version(void *version, const char *text, Error *error)
{
    long number = *(long *)version = strtol(text, NULL, 10);
    return number <= FORMAT_VERSION ||
           failure(error, ERROR_UNSUPPORTED,
                   "its format version %ld is from a newer polypd; this one reads up to %d", number,
                   FORMAT_VERSION);
}

/* Exclusive locking spares the write-ahead log its shared memory, which network disks lack. */
static bool set_up(const Store *store, Error *error)
{
    long version = 0;
    return execute(store, "PRAGMA locking_mode = EXCLUSIVE", error) &&
           query(store, read_version, &version, error, "PRAGMA user_version") &&
           execute(store,
                   "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 64;"
                   "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY",
                   error) &&
           (version > 0 || execute(store, SCHEMA, error));
}

Store *store_open(const char *path, Error *error)
{
    Store *store = xmalloc(sizeof *store);
    if (sqlite3_open(path, &store->database) == SQLITE_OK ? set_up(store, error)
                                                          : explain(store, error))
        return store;
    error_prefix(error, "%s", path);
    store_close(store);
    return NULL;
}

void store_close(Store *store)
{
    sqlite3_close(store->database);
    free(store);
}

static bool set_mode(const Store *store, SaveMode mode, Error *error)
{
    return execute(
        store, mode == SAVE_DURABLY ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL",
        error);
}

bool store_save(Store *store, const Job *job, SaveMode mode, Error *error)
{
    char *record = job_to_record(job);
    bool ok = set_mode(store, mode, error) &&
              query(store, NULL, NULL, error,
                    "INSERT INTO jobs (id, state, record) VALUES (?1, ?2, ?3) "
                    "ON CONFLICT (id) DO UPDATE SET state = ?2, record = ?3",
                    job->id, job_state_names[job->state], record);
    free(record);
    return ok;
}

bool store_delete(Store *store, const char *id, Error *error)
{
    return set_mode(store, SAVE_DURABLY, error) &&
           query(store, NULL, NULL, error, "DELETE FROM jobs WHERE id = ?", id);
}

static bool read_job(void *job, const char *record, Error *error)
{
    return job_from_record(job, record) ||
           failure(error, ERROR_SYSTEM, "the job database has a damaged record");
}

bool store_find(Store *store, const char *id, Job *job, Error *error)
{
    *job = (Job){0};
    return query(store, read_job, job, error, "SELECT record FROM jobs WHERE id = ?", id) &&
           (job->request || failure(error, ERROR_NOT_FOUND, "there is no job '%.100s'", id));
}

static bool append_job(void *context, const char *record, Error *error)
{
    JobList *list = context;
    return read_job(&APPEND(list->jobs, list->count), record, error);
}

bool store_list_all(Store *store, JobList *list, Error *error)
{
    *list = (JobList){0};
    return query(store, append_job, list, error, "SELECT record FROM jobs ORDER BY number DESC");
}

bool store_list_active(Store *store, JobList *list, Error *error)
{
    *list = (JobList){0};
    return query(store, append_job, list, error,
                 "SELECT record FROM jobs WHERE state IN ('running', 'queued') "
                 "ORDER BY state = 'queued', number");
}

void job_list_free(JobList *list)
{
    for (size_t i = 0; i < list->count; i++)
        job_free(&list->jobs[i]);
    free(list->jobs);
    *list = (JobList){0};
}

void store_add_line(Store *store, const char *id, const char *line)
{
    Error ignored;
    if (set_mode(store, SAVE_LIGHTLY, &ignored)) {
        query(store, NULL, NULL, &ignored,
              "INSERT INTO log VALUES "
              "(?1, 1 + coalesce((SELECT max(number) FROM log WHERE job = ?1), 0), ?2)",
              id, line);
    }
}

static bool append_line(void *text, const char *line, Error *error)
{
    (void)error;
    buffer_printf(text, "%s\n", line);
    return true;
}

bool store_read_log(Store *store, const char *id, Buffer *text, Error *error)
{
    return query(store, append_line, text, error,
                 "SELECT line FROM log WHERE job = ? ORDER BY number", id);
}
