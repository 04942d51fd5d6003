/* sightings.h: the observations that the pods of a watched job make, merged into one stream in the
 * order of time. Each pod passes its own to the others in its note, so all get the same stream. */
#pragma once

#include "src/node/observation.h"
#include "tools/psim/launch/peers.h"

/* An observation may be dated so far back, and still takes its right place. */
#define SIGHTINGS_SLACK_NS (300 * MILLISECOND)

struct sightings *sightings_create(const struct launch *launch);
void sightings_destroy(struct sightings *sightings);

/* Takes over its payload. Does nothing with it if `sightings` is NULL or sealed. */
void sightings_add(struct sightings *sightings, struct observation observation);
#define SIGHT(launch, at_ns, who, ...) \
    sightings_add((launch)->sightings, \
                  (struct observation){.time_ns = (at_ns), .node = (who), .kind = __VA_ARGS__})

/* This pod will see no more. */
void sightings_seal(struct sightings *sightings, int64_t now_ns);

/* Takes what the other pods' notes hold, and returns this pod's part of its own. */
json_t *sightings_exchange(struct sightings *sightings, const struct peers *peers, int64_t now_ns);
/* Whether every pod that can be heard has all of this pod's. */
bool sightings_are_delivered(const struct sightings *sightings, const struct peers *peers,
                             int64_t now_ns);

/* The next of the stream, if nothing can still come before it or `is_over`. */
bool sightings_next(struct sightings *sightings, bool is_over, struct observation *observation);
/* Whether every pod has been heard to its end. */
bool sightings_are_whole(const struct sightings *sightings);
/* When the last pod was sealed. */
int64_t sightings_end_ns(const struct sightings *sightings);
