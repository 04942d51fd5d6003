/* description.h: the little that checks, result, record and report are told of a run, whether it
 * is simulated, watched or read from files. It owns nothing. */
#pragma once

#include "sim/scenario/scenario.h"

struct input_file {
    const char *path;
    uint64_t hash;
};

struct description {
    struct cluster cluster;
    const struct protocol *protocol;
    const struct fault *faults;
    size_t fault_count;
    const int64_t *starts_ns; /* Each node's planned start. NULL if all start at 0. */
    struct racks racks;       /* All zeros if they are not known. */
    bool is_real_time;

    /* For the record. */
    const struct document *replay; /* The scenario that makes this run again; may be NULL. */
    const struct input_file *inputs;
    size_t input_count;
    const struct model *model; /* Whose parameters the snapshots hold; NULL if they hold none. */
    bool has_barrier;
    uint32_t expected_steps; /* These two only size the record. */
    uint64_t expected_snapshots;
};

static inline int64_t description_start_ns(const struct description *description, uint32_t node)
{
    return description->starts_ns ? description->starts_ns[node] : 0;
}

/* `number` is as observations give it. */
static inline const struct fault *description_fault(const struct description *description,
                                                    uint16_t number)
{
    return &description->faults[number - 1];
}
