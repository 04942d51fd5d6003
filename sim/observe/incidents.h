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
    INCIDENT_MISMATCH,
    INCIDENT_DEADLOCK,
    INCIDENT_DRIFT,
    INCIDENT_PEER_LOST,
    INCIDENT_KINDS,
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

    struct incident_list barrier_timeouts;
    struct incident_list heartbeat_timeouts;
    struct incident_list barrier_warnings;

    struct incident chief;
    struct diagnosis diagnosis;
    bool is_final;                 /* `chief` has ended the job. */
    struct node_set first_missing; /* Whom the first timeout, or else `chief`, waited for. */
};

void incident_free(struct incident *incident);
void incidents_free(struct incidents *incidents);

/* Adds a timeout or a warning to its list. */
void incidents_list(struct incidents *incidents, const struct incident *incident);

/* Makes the incident the chief one, if it outranks that, and diagnoses it from `suspects`. One that
 * `is_final` has ended the job. */
void incidents_consider(struct incidents *incidents, const struct incident *incident,
                        const struct node_set *suspects, const struct wait_graph *graph,
                        bool is_final);

void incidents_close(struct incidents *incidents);
