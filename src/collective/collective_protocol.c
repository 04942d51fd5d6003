#include "src/collective/collective_protocol.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"

#include <string.h>

#define COLLECTIVE(name)                                                        \
    {                                                                           \
        name, name ".reply", .carries_values = true, .is_senders_moment = true, \
                             .is_reply_from_all = true                          \
    }

static const struct message_spec SPECS[] = {
    [OP_ALL_REDUCE] = COLLECTIVE("all_reduce"),
    [OP_BROADCAST] = COLLECTIVE("broadcast"),
    [OP_ALL_GATHER] = COLLECTIVE("all_gather"),
    [OP_REDUCE_SCATTER] = COLLECTIVE("reduce_scatter"),
    [OP_ALL_TO_ALL] = COLLECTIVE("all_to_all"),
    [OP_REDUCE] = COLLECTIVE("reduce"),
    [OP_GATHER] = COLLECTIVE("gather"),
    [OP_SCATTER] = COLLECTIVE("scatter"),
    [OP_BARRIER] = {"barrier", "barrier.reply", .is_senders_moment = true},
    [OP_SEND] = {"send", "recv", .carries_values = true, .is_senders_moment = true},
    [MESSAGE_NEW_GROUP] = {"new_group", "new_group.reply", .is_senders_moment = true},
    [MESSAGE_STORE] = {"store", "store.reply", .is_senders_moment = true},
    [MESSAGE_CLOSE] = {"close", .ends_job = true, .is_senders_moment = true},
};
ASSERT_ROWS(SPECS, COLLECTIVE_MESSAGE_KINDS);

const struct protocol COLLECTIVE_PROTOCOL = {SPECS, COLLECTIVE_MESSAGE_KINDS};

static struct payload_shape shape_of(const uint64_t *sizes, uint32_t parts)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < parts; i++) total += sizes[i];
    if (total > UINT32_MAX) fatal_environment("one operation is limited to 4 GiB");
    return (struct payload_shape){.ids = CALL_HEADER_WORDS + parts, .text = (uint32_t)total};
}

struct payload *call_data_place(void *memory, const uint64_t *sizes, uint32_t parts)
{
    struct payload *data = memory;
    *data = (struct payload){.references = 1, .shape = shape_of(sizes, parts)};
    memset(payload_ids(data), 0, sizeof(struct call_header));
    for (uint32_t i = 0; i < parts; i++) payload_ids(data)[CALL_HEADER_WORDS + i] = sizes[i];
    return data;
}

struct payload *call_data_new(const uint64_t *sizes, uint32_t parts)
{
    return call_data_place(payload_new(shape_of(sizes, parts)), sizes, parts);
}

struct payload *call_data_copy(const void *bytes, size_t size)
{
    struct payload *data = call_data_new(&(uint64_t){size}, 1);
    if (size > 0) memcpy(payload_text(data), bytes, size);
    return data;
}

struct call_header call_data_header(const struct payload *data)
{
    struct call_header header;
    memcpy(&header, payload_ids(data), sizeof header);
    return header;
}

void call_data_set_header(struct payload *data, const struct call_header *header)
{
    ASSERT(call_data_header(data).oldest_call == 0); /* Calls count from 1, so it had none. */
    memcpy(payload_ids(data), header, sizeof *header);
}
