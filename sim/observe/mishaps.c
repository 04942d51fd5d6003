#include "sim/observe/mishaps.h"

#include "src/base/duration.h"

static uint64_t key_of(uint32_t requester, uint32_t answerer, enum message_kind kind)
{
    return (uint64_t)requester << 32 | answerer << 4 | kind;
}

void mishaps_note(struct mishaps *mishaps, const struct observation *observation)
{
    const bool is_incoming = observation->count > 0;
    const struct mishap mishap = {.time_ns = observation->time_ns,
                                  .until_ns =
                                      observation->kind == OBS_DROPPED ? NEVER : observation->value,
                                  .from = is_incoming ? observation->peer : observation->node,
                                  .to = is_incoming ? observation->node : observation->peer,
                                  .step = observation->step,
                                  .fault = observation->fault,
                                  .type = observation->detail};
    const enum message_kind kind = message_type_kind(mishap.type);
    int64_t *number = id_map_at(&mishaps->numbers, mishap_hit_reply(&mishap)
                                                       ? key_of(mishap.to, mishap.from, kind)
                                                       : key_of(mishap.from, mishap.to, kind));
    if (*number == 0) {
        VECTOR_PUSH(mishaps->list, mishap);
        *number = (int64_t)mishaps->list.count;
    }
    mishaps->list.items[*number - 1] = mishap;
}

const struct mishap *mishaps_find(const struct mishaps *mishaps, uint32_t requester,
                                  uint32_t answerer, enum message_kind kind)
{
    static const struct mishap none = {0};
    const int64_t number = id_map_get(&mishaps->numbers, key_of(requester, answerer, kind));
    return number ? &mishaps->list.items[number - 1] : &none;
}

void mishaps_free(struct mishaps *mishaps)
{
    id_map_free(&mishaps->numbers);
    free(mishaps->list.items);
}
