/* probe_reader.h: turns what tools/python/psim_probe.py reports of a PyTorch rank into
 * observations. Each report "is" one of these, "at" a time of the monotonic clock:
 *
 *   group       number, name, description, ranks
 *   operation   number, group, kind, stack, and the terms of struct operation; -1 for none
 *   enter, await, complete, fail      call: [operation, sequence, peer]; of a failure, error
 *   step        step: the one that begins
 *   raise       error, stack: an exception ends the program
 *   exit        it ends without one */
#pragma once

#include "src/base/id_map.h"
#include "tools/psim/launch/injector.h"
#include "tools/psim/launch/process_view.h"

/* All zeros but for the first two is one that has had no report. */
struct probe_reader {
    struct injector *injector;
    uint32_t node;
    pid_t pid;
    struct id_map ids; /* By the probe's numbers. */
    VECTOR(struct observation) awaited;
    int64_t waits_since_ns; /* Without any call's ending. */
    int64_t heard_ns;
    bool has_finished;
};

void probe_reader_take(struct probe_reader *reader, const json_t *report, int64_t now_ns);
/* Makes it ready for a new process. */
void probe_reader_reset(struct probe_reader *reader);

/* Says that a node is outside any call, and where. `error` may be NULL. */
void sight_standing(const struct launch *launch, struct observation standing,
                    const struct user_stack *stack, const char *error);
/* Says that a node with no probe waits for `peer`, or with NO_NODE, for someone. */
void sight_wait(const struct launch *launch, struct observation call,
                const struct user_stack *stack);
