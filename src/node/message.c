#include "src/node/message.h"

#include "src/base/fatal.h"

#include <string.h>

const char *protocol_type_name(const struct protocol *protocol, unsigned type)
{
    ASSERT(message_type_kind(type) < protocol->kinds);
    const struct message_spec *spec = &protocol->messages[message_type_kind(type)];
    return message_type_is_reply(type) ? spec->reply_name : spec->name;
}

uint64_t protocol_types_named(const struct protocol *protocol, const char *name)
{
    uint64_t types = 0;
    for (unsigned type = 0; type < 2 * protocol->kinds; type++) {
        const char *own = protocol_type_name(protocol, type);
        if (own && strcmp(own, name) == 0) types |= UINT64_C(1) << type;
    }
    return types;
}
