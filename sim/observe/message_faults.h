/* message_faults.h: the last thing that a fault did to each kind of request between two nodes, or
 * to its reply. */
#pragma once

#include "sim/description/description.h"
#include "src/base/id_map.h"
#include "src/base/memory.h"
#include "src/node/cluster.h"
#include "src/node/message.h"
#include "src/node/observation.h"

struct message_fault {
    int64_t time_ns;
    int64_t until_ns; /* When a delayed message arrives; NEVER for a lost one. */
    uint32_t from;
    uint32_t to;
    uint32_t culprit; /* The trainer at one end; with two or none, where the fault struck. */
    uint32_t step;
    uint16_t fault; /* 0 if there has been none. */
    uint8_t type;
    bool is_duplicate;
};

struct request_faults {
    struct message_fault last; /* To a request or a reply. */
    struct message_fault last_of_request;
    struct message_fault last_lost_request;
};

/* All zeros is empty. */
struct message_faults {
    struct id_map numbers; /* From 1, by requester, answerer and kind. */
    VECTOR(struct request_faults) list;
};

/* Of an OBS_DROPPED, OBS_DELAYED or OBS_DUPLICATED. */
struct message_fault message_fault_of(const struct cluster *cluster,
                                      const struct observation *observation);
/* The most that the fault has added to the message's way; NEVER for a lost one. */
int64_t message_fault_added_ns(const struct message_fault *message_fault,
                               const struct description *description);
void message_faults_note(struct message_faults *message_faults, struct message_fault message_fault);
const struct request_faults *message_faults_find(const struct message_faults *message_faults,
                                                 uint32_t requester, uint32_t answerer,
                                                 unsigned kind);

void message_faults_free(struct message_faults *message_faults);

static inline bool message_fault_hit_reply(const struct message_fault *message_fault)
{
    return message_type_is_reply(message_fault->type);
}
