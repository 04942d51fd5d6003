#include "src/node/message.h"

#include "src/base/fatal.h"

const char *message_type_name(unsigned type)
{
    static const char *const names[MESSAGE_TYPES] = {
        "join",          "join.reply",          "push",     "push.reply",
        "send_barrier",  "send_barrier.reply",  "pull",     "pull.reply",
        "fetch_barrier", "fetch_barrier.reply", "complete", "complete.reply",
        "heter",         "heter.reply",         "command",  "command.reply",
        "heartbeat",     "heartbeat.reply",
    };
    ASSERT(type < MESSAGE_TYPES);
    return names[type];
}
