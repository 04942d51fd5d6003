/* control.h: the socket at which the children of a watched job talk to their launcher. It is in a
 * folder that only the user can enter. Each line is a JSON object with its "node", and "is":
 *
 *   listen    host, port, fd: it now listens there. The answer is "0".
 *   connect   host, port: it is about to connect there. The answer is "0" to go ahead, minus an
 *             errno if the callee has refused, or the relay's port, a space and a ticket.
 *
 * or a report of probe_reader.h. Under PSIM_HOLDS_STEPS, the probe waits for a byte after a step.
 */
#pragma once

#include "tools/psim/launch/callees.h"
#include "tools/psim/launch/probe_reader.h"
#include "tools/psim/launch/relay.h"

struct control_setup {
    struct injector *injector;
    struct callees *callees;
    struct relay *relay;
    struct probe_reader *probes; /* By node. */
    pid_t *callers;              /* By node: its process that last listened or connected. */
};

/* NULL, with errno set, if it cannot listen. */
struct control *control_open(const char *path, struct control_setup setup);
void control_close(struct control *control);

/* Answers those who were kept waiting, if it can by now. Returns when to try again. */
int64_t control_advance(struct control *control, int64_t now_ns);
/* Takes all that has been said so far. */
void control_drain(struct control *control);
