/* mishaps.h: the last thing that a fault did to each kind of request between two nodes, or to its
 * reply. */
#pragma once

#include "src/base/id_map.h"
#include "src/base/memory.h"
#include "src/protocol/message.h"
#include "src/protocol/observation.h"

struct mishap {
    int64_t time_ns;
    int64_t until_ns; /* When a delayed message arrives; NEVER for a lost one. */
    uint32_t from;
    uint32_t to;
    uint32_t step;
    uint16_t fault; /* 0 if there has been none. */
    uint8_t type;
};

/* All zeros is empty. */
struct mishaps {
    struct id_map numbers; /* From 1, by requester, answerer and kind. */
    VECTOR(struct mishap) list;
};

/* Of an OBS_DROPPED or OBS_DELAYED. */
void mishaps_note(struct mishaps *mishaps, const struct observation *observation);
const struct mishap *mishaps_find(const struct mishaps *mishaps, uint32_t requester,
                                  uint32_t answerer, enum message_kind kind);
void mishaps_free(struct mishaps *mishaps);

static inline bool mishap_hit_reply(const struct mishap *mishap)
{
    return message_type_is_reply(mishap->type);
}
