/* watch.h: sees inside this pod's part of a job. The relay, the probes and the children's own
 * starts and ends become sightings, which all pods merge and give to the analysis. */
#pragma once

#include "tools/psim/launch/analysis.h"
#include "tools/psim/launch/injector.h"
#include "tools/psim/launch/peers.h"

/* Sets the launch's `sightings` and `watch_folder`. NULL after an error. */
struct watch *watch_create(struct injector *injector, const struct peers *peers,
                           struct problems *problems);
/* Returns the analysis, with all that was seen, and frees the rest. */
struct analysis *watch_finish(struct watch *watch, int64_t *end_ns, bool *is_whole);

/* Does what is due, and returns when there is more. */
int64_t watch_advance(struct watch *watch, int64_t now_ns);
/* Adds to this pod's note. */
void watch_annotate(const struct watch *watch, json_t *note);

/* A cause, once some process has waited for another for as long as --hang_after; or NULL. */
json_t *watch_find_hang(const struct watch *watch, int64_t now_ns);

/* The job is about to be stopped, and nothing that follows counts. With `inspects`, this first
 * takes each process's state and stack, which may take a second. */
void watch_freeze(struct watch *watch, bool inspects);
/* Whether the other pods have all that this one has seen. */
bool watch_is_shared(const struct watch *watch, int64_t now_ns);
