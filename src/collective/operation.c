#include "src/collective/operation.h"

#include "src/base/memory.h"

#include <string.h>

const char *const OPERATION_NAMES[] = {[OP_ALL_REDUCE] = "all_reduce",
                                       [OP_BROADCAST] = "broadcast",
                                       [OP_ALL_GATHER] = "all_gather",
                                       [OP_REDUCE_SCATTER] = "reduce_scatter",
                                       [OP_ALL_TO_ALL] = "all_to_all",
                                       [OP_REDUCE] = "reduce",
                                       [OP_GATHER] = "gather",
                                       [OP_SCATTER] = "scatter",
                                       [OP_BARRIER] = "barrier",
                                       [OP_SEND] = "send",
                                       [OP_RECV] = "recv",
                                       [OP_NEW_GROUP] = "new_group",
                                       [OP_UNKNOWN] = "collective",
                                       [OP_WAIT] = "wait",
                                       [OP_STORE_WAIT] = "store_wait",
                                       [OP_REPLICA] = "replica",
                                       [OP_NONE] = "none",
                                       NULL};
ASSERT_ROWS(OPERATION_NAMES, OPERATION_KINDS + 1);

/* A definition's first id says what it defines. The rest are a group's members, or these. */
enum { DEFINES_GROUP, DEFINES_OPERATION };
enum { AT_GROUP = 1, AT_KIND, AT_ELEMENTS, AT_ROOT, AT_TAG, AT_BYTES, OPERATION_IDS };

/* Leaves the ids unset. */
static struct payload *encode_strings(uint32_t ids, const char *const *strings, size_t count)
{
    size_t size = count;
    for (size_t i = 0; i < count; i++) size += strings[i] ? strlen(strings[i]) : 0;
    struct payload *payload =
        payload_new((struct payload_shape){.ids = ids, .text = (uint32_t)size});
    char *next = payload_text(payload);
    for (size_t i = 0; i < count; i++) next = stpcpy(next, strings[i] ? strings[i] : "") + 1;
    return payload;
}

static const char *next_string(const char **next)
{
    const char *string = *next;
    *next += strlen(string) + 1;
    return string;
}

struct payload *group_encode(const struct group *group)
{
    const char *const strings[] = {group->name, group->description};
    struct payload *payload = encode_strings(1 + group->size, strings, COUNT_OF(strings));
    payload_ids(payload)[0] = DEFINES_GROUP;
    for (uint32_t i = 0; i < group->size; i++) payload_ids(payload)[1 + i] = group->members[i];
    return payload;
}

bool group_decode(const struct payload *definition, struct group *group)
{
    if (payload_ids(definition)[0] != DEFINES_GROUP) return false;
    const char *next = payload_text(definition);
    group->name = next_string(&next);
    group->description = next_string(&next);
    group->size = definition->shape.ids - 1;
    group->members = payload_ids(definition) + 1;
    return true;
}

struct payload *operation_encode(const struct operation *operation)
{
    const char *const strings[] = {operation->dtype, operation->reduction, operation->detail,
                                   operation->source, operation->stack};
    const uint64_t ids[OPERATION_IDS] = {DEFINES_OPERATION,
                                         [AT_GROUP] = operation->group,
                                         [AT_KIND] = operation->kind,
                                         [AT_ELEMENTS] = operation->elements,
                                         [AT_ROOT] = operation->root,
                                         [AT_TAG] = operation->tag,
                                         [AT_BYTES] = operation->bytes};
    struct payload *payload = encode_strings(OPERATION_IDS, strings, COUNT_OF(strings));
    memcpy(payload_ids(payload), ids, sizeof ids);
    return payload;
}

bool operation_decode(const struct payload *definition, struct operation *operation)
{
    const uint64_t *ids = payload_ids(definition);
    if (ids[0] != DEFINES_OPERATION) return false;
    *operation = (struct operation){.group = ids[AT_GROUP],
                                    .kind = (enum operation_kind)ids[AT_KIND],
                                    .elements = ids[AT_ELEMENTS],
                                    .root = (uint32_t)ids[AT_ROOT],
                                    .tag = (uint32_t)ids[AT_TAG],
                                    .bytes = ids[AT_BYTES]};
    const char *next = payload_text(definition);
    operation->dtype = next_string(&next);
    operation->reduction = next_string(&next);
    operation->detail = next_string(&next);
    operation->source = next_string(&next);
    operation->stack = next_string(&next);
    return true;
}

/* FNV-1a, which spares the runtime a library. */
uint64_t definition_id(const struct payload *definition)
{
    const unsigned char *bytes = (const unsigned char *)definition->storage;
    const size_t size = payload_bytes(&definition->shape) - sizeof *definition;
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++) hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash ? hash : 1;
}
