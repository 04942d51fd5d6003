#include "sim/observe/message_faults.h"

#include "src/base/duration.h"

static uint64_t key_of(uint32_t requester, uint32_t answerer, unsigned kind)
{
    return ((uint64_t)requester << NODE_INDEX_BITS | answerer) * MESSAGE_KINDS_MAX + kind;
}

struct message_fault message_fault_of(const struct cluster *cluster,
                                      const struct observation *observation)
{
    const bool only_peer_trains = cluster_role(cluster, observation->peer) == ROLE_TRAINER &&
                                  cluster_role(cluster, observation->node) != ROLE_TRAINER;
    const bool is_incoming = observation->is_incoming;
    return (struct message_fault){
        .time_ns = observation->time_ns,
        .until_ns = observation->kind == OBS_DROPPED ? NEVER : observation->until_ns,
        .from = is_incoming ? observation->peer : observation->node,
        .to = is_incoming ? observation->node : observation->peer,
        .culprit = only_peer_trains ? observation->peer : observation->node,
        .step = observation->step,
        .fault = observation->fault,
        .type = observation->message_type,
        .is_duplicate = observation->kind == OBS_DUPLICATED};
}

int64_t message_fault_added_ns(const struct message_fault *message_fault,
                               const struct description *description)
{
    enum { MEANS_AT_MOST = 20 };
    if (message_fault->until_ns == NEVER) return NEVER;
    const int64_t way_ns = message_fault->until_ns - message_fault->time_ns;
    const struct fault *fault = description_fault(description, message_fault->fault);
    if (fault->kind != FAULT_DELAY) return way_ns;
    const double means = fault->by.kind == DISTRIBUTION_CONSTANT ? 1 : MEANS_AT_MOST;
    return MIN(way_ns, time_from_double(means * (double)distribution_mean(&fault->by, 0)));
}

void message_faults_note(struct message_faults *message_faults, struct message_fault message_fault)
{
    const unsigned kind = message_type_kind(message_fault.type);
    int64_t *number = id_map_at(&message_faults->numbers,
                                message_fault_hit_reply(&message_fault)
                                    ? key_of(message_fault.to, message_fault.from, kind)
                                    : key_of(message_fault.from, message_fault.to, kind));
    if (*number == 0) {
        VECTOR_PUSH(message_faults->list, (struct request_faults){0});
        *number = (int64_t)message_faults->list.count;
    }
    struct request_faults *faults = &message_faults->list.items[*number - 1];
    faults->last = message_fault;
    if (message_fault_hit_reply(&message_fault)) return;
    /* A request that is still held back matters more than one of its step that passes it. */
    const struct message_fault *held = &faults->last_of_request;
    if (held->step != message_fault.step || held->until_ns <= message_fault.until_ns)
        faults->last_of_request = message_fault;
    if (message_fault.until_ns == NEVER) faults->last_lost_request = message_fault;
}

const struct request_faults *message_faults_find(const struct message_faults *message_faults,
                                                 uint32_t requester, uint32_t answerer,
                                                 unsigned kind)
{
    static const struct request_faults none = {0};
    const int64_t number = id_map_get(&message_faults->numbers, key_of(requester, answerer, kind));
    return number ? &message_faults->list.items[number - 1] : &none;
}

void message_faults_free(struct message_faults *message_faults)
{
    id_map_free(&message_faults->numbers);
    free(message_faults->list.items);
}
