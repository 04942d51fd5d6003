/* trial.h: what one explored run adds to the scenario. A trial is plain numbers, so that it can be
 * drawn, sent and shrunk; it runs as scenario text, so what is saved is exactly what ran. */
#pragma once

#include "sim/scenario/scenario.h"

enum { TRIAL_FAULTS_MAX = 8, EVERY_NODE = -1, ALL_MESSAGES = -1 };

struct target {
    enum role role;
    int64_t index; /* Or EVERY_NODE of that role. */
    int64_t rack;  /* If not 0: all nodes of the rack before it, in place of those. */
};

/* Where 0 would make no sense, it leaves the key out. */
struct drawn_fault {
    enum fault_kind kind;
    int64_t number; /* In its name, which selects its random draws. */
    struct target node;

    int64_t step; /* 0 to begin at `at_ns`. */
    int64_t at_ns;
    int64_t point; /* 1 + the type of the message that it begins at. */
    int64_t is_after_point;
    int64_t ordinal;  /* If set, which of the node's messages of that type, in place of `step`. */
    int64_t lasts_ns; /* NEVER is for good. */
    int64_t every_ns;
    int64_t count;
    int64_t percent;
    int64_t pick; /* How many of its nodes each start hits. */

    int64_t factor;
    int64_t by_ns;
    int64_t by_varies;
    int64_t message; /* A type, or ALL_MESSAGES. */
    int64_t has_peer;
    struct target peer;
    enum direction direction;
};

/* Times that a trial can set to a uniform draw. */
enum timing { TIMING_COMPUTE, TIMING_LATENCY, TIMING_UPDATE, TIMING_WAKEUP, TIMINGS };

struct trial {
    int64_t seed;
    /* Each of these is 0 where the scenario stays as it is. */
    int64_t removed[ROLE_COUNT]; /* Nodes. */
    int64_t steps;
    int64_t mean_ns[TIMINGS];

    size_t fault_count;
    struct drawn_fault faults[TRIAL_FAULTS_MAX];
};

/* The scenario's document with the trial written into it. Its faults come last, in order. */
struct document *trial_write(const struct trial *trial, const struct scenario *scenario);

/* As in "crash-2". */
struct label drawn_fault_name(const struct drawn_fault *fault);
