/* result_builder.h: from what the observer has gathered to a result. */
#pragma once

#include "sim/observe/observer.h"
#include "sim/result/result.h"

/* What holds for a run of any source. Its protocol's checks may have more to add. */
struct result *result_create(const struct observer *observer);

/* Adds the node to `nodes`. */
void result_add_node(struct result *result, const struct observer *observer, uint32_t node);

/* Takes over `words`. */
void result_warn(struct result *result, char *words);

/* Notes under `cut` that the list has `total` items in all, if it shows fewer. */
#define RESULT_NOTE_CUT(result, list, total)                                                    \
    ((total) > (result)->list.count ? (void)(result_cut_lists(result)->list = (int64_t)(total)) \
                                    : (void)0)
struct cut_lists *result_cut_lists(struct result *result);

/* A copy on the heap, for a field that is an object. */
#define RESULT_PART(type, ...) ((type *)memory_copy(&(type){__VA_ARGS__}, 1, sizeof(type)))

/* result_incidents.c */
void result_add_incidents(struct result *result, const struct observer *observer);
struct diagnosis_link result_link(const struct observer *observer, const struct finding *finding);
