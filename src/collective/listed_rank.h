/* listed_rank.h: a collective job whose ranks make the calls of a list, each waiting for one before
 * it works towards the next. It plays what a real job's dumps recorded. */
#pragma once

#include "src/base/memory.h"
#include "src/collective/endpoint.h"

struct listed_call {
    struct operation operation; /* Its `group` is a place in `groups`. */
    int64_t compute_ns;         /* Before the call. */
    uint32_t step;
    uint32_t peer; /* Or NO_NODE. */
};

struct rank_program {
    VECTOR(uint32_t) calls; /* Places in the list's `calls`. */
};

struct call_list {
    VECTOR(struct group) groups;
    VECTOR(struct listed_call) calls;
    struct rank_program *programs; /* By rank. */
    uint32_t ranks;
};

struct listed_job {
    const struct call_list *list;
    struct endpoint_settings endpoint;
    int64_t timeout_ns;
    /* A draw of a rank's compute time is divided by this, and scales the list's. So a rank is
     * slowed or varied in the usual ways. */
    int64_t usual_compute_ns;
    bool fails_fast;
};

/* `job` must outlive it. */
struct workload listed_workload(struct listed_job *job);
