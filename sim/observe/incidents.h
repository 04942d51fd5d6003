/* incidents.h: the timeouts, warnings and failures of a run, and the diagnosis of the one that
 * matters most: what ended the job, or else the first trouble. */
#pragma once

#include "sim/observe/diagnosis.h"

enum { INCIDENTS_KEPT = 100000, NAMES_KEPT = 100 };

enum incident_kind {
    INCIDENT_NONE,
    INCIDENT_WARNING,
    INCIDENT_TIMEOUT,
    INCIDENT_GAVE_UP,
    INCIDENT_HANG,
    INCIDENT_DESERTED, /* No trainer is left running, and the job has not completed. */
    INCIDENT_DIVERGED,
};

struct incident {
    enum incident_kind kind;
    uint32_t node; /* Who waited, or diverged; NO_NODE for the whole job. */
    bool has_point;
    uint8_t point; /* enum wait_point */
    uint32_t step;
    int64_t opened_ns;
    int64_t time_ns;
    struct observation report; /* The observation behind it, if any. */
    /* In the lists, `arrived` is empty and `missing` holds at most NAMES_KEPT of `missing_count`.
     */
    struct node_set arrived;
    struct node_set missing;
    uint32_t missing_count;
};

struct incident_list {
    VECTOR(struct incident) kept;
    uint64_t count;
};

struct incidents {
    struct evidence evidence;
    struct incident_list barrier_timeouts;
    struct incident_list heartbeat_timeouts;
    struct incident_list barrier_warnings;
    int64_t warned_clock_ns;

    struct incident latest_timeout;
    struct incident chief;
    struct diagnosis diagnosis;
    bool is_final;                 /* `chief` has ended the job. */
    struct node_set first_missing; /* Whom the first timeout, or else `chief`, waited for. */
};

#define INCIDENT_KINDS \
    (OBS_BIT(OBS_TIMED_OUT) | OBS_BIT(OBS_ABORTED) | OBS_BIT(OBS_GAVE_UP) | OBS_BIT(OBS_DIVERGED))

void incidents_free(struct incidents *incidents);
/* Call it before the barrier audit sees the observation, and after the activities have. */
void incidents_observe(struct incidents *incidents, const struct observation *observation);
/* Warns of a barrier that has waited too long by `now_ns`. */
void incidents_check_warning(struct incidents *incidents, int64_t now_ns);
void incidents_close(struct incidents *incidents, struct verdict verdict);
