/* paddle_mirror.h: what Paddle's server:0 has done, worked out from the frames that it got and
 * sent. Its barrier opens when it has heard from every trainer, and then it applies the pushes that
 * it has. Whether it has also answered is seen, not assumed. */
#pragma once

#include "sim/description/description.h"
#include "src/node/sink.h"

struct mirrored_trainer {
    struct observation request; /* Its newest at a barrier. */
    bool is_parked;             /* The server has not answered that. */
    bool is_in_set;
    uint32_t pushes_sent, pushes_received;
    uint32_t served_version; /* Of its last pull. */
    uint32_t version;        /* Of the last whose reply it got. */
};

struct paddle_mirror {
    struct sink *sink;
    struct cluster cluster;
    bool is_sync;
    struct mirrored_trainer *trainers; /* By node. */
    VECTOR(struct observation)
    pushes; /* As OBS_APPLIED will have them, `staleness` their version. */
    uint32_t set_size;
    uint32_t openings;
    uint32_t version;
};

struct paddle_mirror paddle_mirror_make(struct sink *sink, struct cluster cluster, bool is_sync);
void paddle_mirror_free(struct paddle_mirror *mirror);

/* Passes the observation on to the sink, or what follows from it. */
void paddle_mirror_take(struct paddle_mirror *mirror, const struct observation *observation);
/* Once the sink is closed: the pushes that the server holds, and the requests it has left waiting.
 */
void paddle_mirror_dump_state(struct paddle_mirror *mirror, int64_t time_ns);
