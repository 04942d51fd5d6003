#include "src/ps/protocol/messages.h"

#include "src/base/memory.h"

static const struct message_spec SPECS[] = {
    [MESSAGE_JOIN] = {"join", "join.reply"},
    [MESSAGE_PUSH] = {"push", "push.reply", .carries_values = true},
    [MESSAGE_SEND_BARRIER] = {"send_barrier", "send_barrier.reply"},
    [MESSAGE_PULL] = {"pull", "pull.reply", .carries_values = true},
    [MESSAGE_FETCH_BARRIER] = {"fetch_barrier", "fetch_barrier.reply"},
    [MESSAGE_COMPLETE] = {"complete", "complete.reply", .ends_job = true},
    [MESSAGE_HETER] = {"heter", "heter.reply"},
    [MESSAGE_COMMAND] = {"command", "command.reply", .ends_job = true},
    [MESSAGE_HEARTBEAT] = {"heartbeat", .is_out_of_band = true},
    /* Users call it a push, so that one fault fits every mode. */
    [MESSAGE_CHUNK] = {"push", "push.reply", .carries_values = true, .is_senders_moment = true},
    [MESSAGE_REPLICATE] = {"replicate", "replicate.reply", .carries_values = true},
    [MESSAGE_VIEW] = {"view", .is_out_of_band = true},
    [MESSAGE_ROUTES] = {"routes", .is_out_of_band = true},
    [MESSAGE_ALL_HOPS] = {"push", "push.reply", .carries_values = true, .is_senders_moment = true,
                          .is_reply_from_all = true},
};
ASSERT_ROWS(SPECS, MESSAGE_KINDS);
_Static_assert((int)MESSAGE_KINDS <= MESSAGE_KINDS_MAX, "a set of message types fits a word");

const struct protocol PS_PROTOCOL = {SPECS, MESSAGE_KINDS};
