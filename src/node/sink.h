/* sink.h: the end of the stream of observations, as its source sees it. */
#pragma once

#include "src/node/observation.h"
#include "src/node/verdict.h"

struct sink {
    /* Takes over their payloads. Times do not go backwards before `close`. */
    void (*take)(struct sink *sink, const struct observation *observations, size_t count);
    /* The run is decided, and its clock stops. What the nodes do as they shut down, and what they
     * hold, may still follow. */
    void (*close)(struct sink *sink, struct verdict verdict);
};
