/* outputs.h: what `psim run` writes while it runs, on rank 0: record, trace, lines and progress. */
#pragma once

#include "sim/record/recorder.h"
#include "sim/run/run.h"
#include "tools/psim/cli/progress.h"
#include "tools/psim/cli/workspace.h"

/* All zeros writes nothing. It must not move once it is open. */
struct outputs {
    struct listener *listeners;
    char *record_path; /* NULL for none. */
    struct recorder *recorder;
    const char *trace_path;
    FILE *trace_file;
    bool is_trace_new;
    struct listener *trace;
    FILE *event_log_file;
    struct listener *event_log;
    struct listener counter;
    const struct cluster *cluster;
    struct progress progress;
    uint64_t updates;
};

/* If any of them is refused, no file is changed. `source` is the scenario as the user wrote it. */
void outputs_open(struct outputs *outputs, const struct workspace *workspace,
                  const struct plan *plan, const char *source, struct problems *problems);

bool outputs_need_messages(const struct invocation *invocation);

/* Call it often. False if one of them can no longer be written. */
bool outputs_tend(struct outputs *outputs);

/* Returns the path of the record, in a new string, if there is one and it is whole. */
char *outputs_close(struct outputs *outputs, const struct run *run, struct problems *problems);
