/* timeline.h: the spans worth drawing, in bounded memory. It follows at most TIMELINE_LANES nodes,
 * and keeps of each the start, the stretches around a few marked moments, and the end, beside an
 * overview of all its time. */
#pragma once

#include "sim/record/writer.h"

enum { TIMELINE_LANES = 64, TIMELINE_MARKS = 6, TIMELINE_SPANS = 60000 };

/* Why a node is followed. Each reason leaves lanes free for the weightier ones. */
enum lane_reason { LANE_SAMPLE, LANE_LATE, LANE_TROUBLED, LANE_DIAGNOSED };

struct timeline *timeline_create(const struct cluster *cluster);
void timeline_destroy(struct timeline *timeline);

void timeline_add(struct timeline *timeline, const struct span *span);
/* Follows the node from a little before now, if a lane is free. */
void timeline_follow(struct timeline *timeline, uint32_t node, enum lane_reason reason);
/* Keeps the stretch around now. Call it TIMELINE_MARKS times at most. */
void timeline_mark(struct timeline *timeline);

/* After the last span: adds the rows of /timeline and /overview. */
void timeline_write(struct timeline *timeline, int64_t end_ns, struct writer *writer);
