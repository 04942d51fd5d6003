/* ps_incidents.h: turns the timeouts, deadlines and hangs of servers and trainers into incidents,
 * and decides from whom each diagnosis starts. */
#pragma once

#include "sim/observe/incidents.h"
#include "sim/observe/ps/costs.h"
#include "sim/observe/ps/underlying_cause.h"

struct ps_incidents {
    struct incidents *incidents;
    struct forecaster forecaster;
    struct ps_waits waits;
    int64_t warn_ns;
    int64_t warned_clock_ns; /* The barrier's `clock_started_ns` at the last warning. */
    struct incident latest_timeout;
};

#define PS_INCIDENT_KINDS                                                   \
    (OBS_BIT(OBS_TIMED_OUT) | OBS_BIT(OBS_ABORTED) | OBS_BIT(OBS_GAVE_UP) | \
     OBS_BIT(OBS_DIVERGED) | REPEAT_KINDS)

void ps_incidents_free(struct ps_incidents *self);

/* Call it before the barrier audit sees the observation, and after the activities have. */
void ps_incidents_observe(struct ps_incidents *self, const struct observation *observation);

/* Warns of a barrier that has waited too long by `now_ns`. */
void ps_incidents_check_warning(struct ps_incidents *self, int64_t now_ns);
void ps_incidents_close(struct ps_incidents *self, struct verdict verdict);

/* Once the costs are known: if the job ran its course, the chief becomes its costliest trouble. */
void ps_incidents_choose(struct ps_incidents *self, const struct costs *costs,
                         struct verdict verdict);
