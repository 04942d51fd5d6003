/* fault_kinds.h: every kind of fault. A row X(KIND, name, traits...) also stands for the
 * `struct fault_effect name_effect` in sim/world, which says what the fault does. */
#pragma once

#include <stdbool.h>

struct fault_traits {
    const char *meaning;
    const char *required_key; /* Beyond `kind` and `node`; may be NULL. */
    bool stops_node;          /* The node takes no step while it lasts. */
    bool acts_on_messages;
    bool is_for_trainers;
    bool is_for_scripts; /* It strikes one forward pass. */
};

/* clang-format off */
#define FOR_EACH_FAULT_KIND(X) \
    X(CRASH, crash, "The node loses its state and falls silent, until `restart_after`.", \
      .stops_node = true) \
    X(PAUSE, pause, "The node freezes. Its messages and timers wait.", .stops_node = true) \
    X(SLOW, slow, "The node's work takes `factor` times as long.", .required_key = "factor") \
    X(LEAVE, leave, "A trainer ends early, and says `complete`.", .is_for_trainers = true) \
    X(DELAY, delay, "Messages arrive later, by `by`.", .required_key = "by", \
      .acts_on_messages = true) \
    X(DROP, drop, "Messages vanish.", .acts_on_messages = true) \
    X(DUPLICATE, duplicate, "Messages arrive twice.", .acts_on_messages = true) \
    X(PARTITION, partition, "Nothing passes between `node` and `peer`.", .acts_on_messages = true) \
    X(NAN, nan, "A script's next forward pass returns NaN.", .is_for_scripts = true) \
    X(ERROR, error, "A script's next forward pass raises an out-of-memory error.", \
      .is_for_scripts = true) \
    X(RESET, reset, "The connection breaks in place of a message, and the caller knows at once.", \
      .acts_on_messages = true)
/* clang-format on */

#define AS_FAULT_KIND(KIND, ...) FAULT_##KIND,
enum fault_kind { FOR_EACH_FAULT_KIND(AS_FAULT_KIND) FAULT_KINDS };

_Static_assert(FAULT_KINDS <= 32, "sets of kinds fit 32 bits");

extern const struct fault_traits FAULT_TRAITS[FAULT_KINDS];
/* Followed by NULL. */
extern const char *const FAULT_NAMES[FAULT_KINDS + 1];
