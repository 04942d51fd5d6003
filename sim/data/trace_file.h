/* trace_file.h: the measured times of a trace(FILE, COLUMN). */
#pragma once

#include "sim/data/facts.h"
#include "sim/scenario/scenario.h"
#include "sim/text/parts.h"

struct trace_file {
    struct trace trace;
    struct trace_facts facts;
    struct parts parts;
};

/* NULL after an error. `place` is where the scenario asks for it. */
struct trace_file *trace_file_read(const struct distribution *distribution,
                                   enum decimal_mark decimal, struct place place,
                                   struct problems *problems);
void trace_file_destroy(struct trace_file *file);
