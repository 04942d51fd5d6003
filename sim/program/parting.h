/* parting.h: where two ranks' paths through a script parted, from traces of their lines. */
#pragma once

#include "sim/fields/json.h"

/* One arrival at a statement. tools/python/psim_adapter/lines.py makes them. */
struct visit {
    uint64_t key;     /* The same on two ranks at the same point of the program. */
    uint64_t history; /* A hash of the operations so far that both ranks must make. */
    uint32_t file;
    uint32_t line;
    uint32_t step;
    uint32_t unused;
};

struct line_trace {
    uint32_t node;
    VECTOR(struct visit) visits;
    json_t *files; /* Their names. */
};

struct parting {
    const struct visit *at;      /* In the first trace. NULL if no branch parted them. */
    const struct visit *next[2]; /* Where each went; NULL for one that went nowhere. */
};

/* The last point that both came to with the same history, if they left it by different ways. So a
 * branch after which they met again in step, such as one that only logs, does not count. */
struct parting parting_find(const struct line_trace traces[2]);

const char *visit_file(const struct line_trace *trace, const struct visit *visit);
void line_trace_free(struct line_trace *trace);
