/* progress.h: how far a long job has got, on standard error. It says nothing for the first two
 * seconds. On a terminal it redraws one line; in a log or under mpirun it adds plain lines, ever
 * more rarely. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *unit; /* Such as "runs". */
    uint64_t total;   /* 0 if it is not known. */
    int64_t limit_ns; /* Set it if the job ends after so long at the latest. */
    int64_t started_ns;
    int64_t due_ns; /* When it next speaks. */
    bool is_terminal;
    bool is_on_screen;
};

/* Pass `is_shown` on rank 0 alone, and not under --quiet. */
struct progress progress_start(const char *unit, uint64_t total, bool is_shown);
/* Costs one reading of the clock unless a line is due. */
void progress_update(struct progress *progress, uint64_t done);
/* Wipes the line from a terminal. Call it before printing anything else, and at the end. */
void progress_clear(struct progress *progress);

int64_t progress_elapsed_ns(const struct progress *progress);
