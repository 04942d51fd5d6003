/* recorder.h: the listener that decides what of a run goes into its record. */
#pragma once

#include "sim/observe/observer.h"
#include "sim/record/throughput.h"
#include "sim/record/timeline.h"
#include "sim/record/writer.h"
#include "sim/result/result.h"

enum { KIND_MARKS = 3 };

struct recorder {
    struct listener listener;
    const struct description *description;
    struct writer *writer;
    struct timeline *timeline;
    struct throughput throughput;
    bool has_marked[KIND_MARKS];
    int32_t stopping_faults[TIMELINE_MARKS - KIND_MARKS + 1]; /* The first to stop a node. */
    size_t stopping_fault_count;
    bool has_had_trouble;
};

/* NULL after an error. */
struct recorder *recorder_open(struct writer_setup setup, struct problems *problems);

/* Adds what is known only at the end, and frees the recorder. False after an error. */
bool recorder_close(struct recorder *recorder, const struct observer *observer,
                    const struct result *result, struct problems *problems);
