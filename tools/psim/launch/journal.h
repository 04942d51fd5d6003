/* journal.h: the log folder: JOB.POD.log for the launcher, and JOB.POD.TAG.log for each child. */
#pragma once

#include "sim/text/problems.h"

#include <sys/types.h>

struct journal {
    char *folder; /* Absolute. */
    char *stem;   /* The folder and JOB.POD. */
    FILE *file;
    bool is_shown;       /* On standard error too. */
    struct text unshown; /* What standard error has had no room for. */
};

/* Makes the folder. Close the journal even after an error. */
struct journal journal_open(const char *folder, const char *job_id, const char *pod,
                            struct problems *problems);
void journal_close(struct journal *journal);

/* A line about an event, `at_ns` after the children were due to start. */
PRINTF_LIKE(3, 4)
void journal_tell(struct journal *journal, int64_t at_ns, const char *format, ...);
/* Nothing here waits for the reader of standard output or error, or a pager would stop the job's
 * supervision. This shows the lines that were held back; with `waits`, all of them. */
void journal_catch_up(struct journal *journal, bool waits);
/* Text for the file alone. */
PRINTF_LIKE(2, 3) void journal_keep(struct journal *journal, const char *format, ...);

/* A child's log, which its restarts share. */
struct child_log {
    char *path;
    int fd;
    off_t echoed;
};

struct child_log child_log_open(const struct journal *journal, const char *tag,
                                struct problems *problems);
void child_log_close(struct child_log *log);

/* Copies to standard output some of what has not been copied yet. False if nothing is left, or
 * unless it `waits`, if there is no room. */
bool child_log_echo(struct child_log *log, bool waits);
/* At most so many of the last lines, without the last line end, in a new string. */
char *child_log_tail(const struct child_log *log, size_t lines, size_t bytes);
