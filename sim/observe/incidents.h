/* incidents.h: the timeouts, warnings and failures of a run, and the diagnosis of the one that
 * matters most: what ended the job, or else its costliest trouble. */
#pragma once

#include "sim/observe/diagnosis.h"

enum { INCIDENTS_KEPT = 10000, NAMES_KEPT = 100 };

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
    INCIDENT_LOST_TIME, /* A fault cost the job time, though no limit ran out. */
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

/* The first incident that was traced to one fault, or to none. */
struct diagnosed_incident {
    uint16_t fault;
    struct incident incident;
    struct diagnosis diagnosis;
};

struct incidents {

    struct incident_list barrier_timeouts;
    struct incident_list heartbeat_timeouts;
    struct incident_list barrier_warnings;

    VECTOR(struct diagnosed_incident) survived;
    struct incident chief;
    struct diagnosis diagnosis;
    struct finding latest_root;    /* Of the incident that was last considered. */
    uint16_t chief_fault;          /* Of one that the job survived. */
    bool is_final;                 /* `chief` has ended the job. */
    struct node_set first_missing; /* Whom the first timeout, or else `chief`, waited for. */
};

void incident_free(struct incident *incident);
void incidents_free(struct incidents *incidents);

/* Adds a timeout or a warning to its list. */
void incidents_list(struct incidents *incidents, const struct incident *incident);

/* Diagnoses the incident from `suspects`. One that `is_final` has ended the job, and is the chief.
 */
void incidents_consider(struct incidents *incidents, const struct incident *incident,
                        const struct node_set *suspects, const struct wait_graph *graph,
                        bool is_final);

/* If nothing ended the job, the first incident that it survived becomes the chief. */
void incidents_close(struct incidents *incidents);

/* After that: makes another the chief, and takes it over. */
void incidents_replace_chief(struct incidents *incidents, struct diagnosed_incident *diagnosed);
