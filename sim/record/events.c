#include "sim/record/events.h"

#include "src/base/duration.h"
#include "src/base/memory.h"
#include "src/node/message.h"

#include <string.h>

enum detail { DETAIL_NONE, DETAIL_MESSAGE, DETAIL_REQUEST, DETAIL_WAIT_POINT };

static const struct {
    const char *name;
    enum detail detail;
    bool has_peer;
} EVENTS[OBS_KINDS] = {
    [OBS_CRASHED] = {"crashed"},
    [OBS_STARTED] = {"restarted"},
    [OBS_PAUSED] = {"paused"},
    [OBS_RESUMED] = {"resumed"},
    [OBS_FAULT_BEGAN] = {"fault_began"},
    [OBS_FAULT_ENDED] = {"fault_ended"},
    [OBS_DROPPED] = {"dropped", DETAIL_MESSAGE, true},
    [OBS_DELAYED] = {"delayed", DETAIL_MESSAGE, true},
    [OBS_DUPLICATED] = {"duplicated", DETAIL_MESSAGE, true},
    [OBS_TIMED_OUT] = {"timed_out", DETAIL_WAIT_POINT},
    [OBS_GAVE_UP] = {"gave_up", DETAIL_REQUEST, true},
    [OBS_ABORTED] = {"aborted"},
    [OBS_DIVERGED] = {"diverged"},
    [OBS_JOINED] = {"joined", DETAIL_NONE, true},
    [OBS_LEFT] = {"left", DETAIL_NONE, true},
    [OBS_EVICTED] = {"evicted", DETAIL_WAIT_POINT, true},
    [OBS_REJOINING] = {"rejoining"},
    [OBS_SAVED] = {"saved"},
    [OBS_RECOVERING] = {"recovering"},
    [OBS_RECOVERED] = {"recovered"},
    [OBS_TOOK_OVER] = {"took_over"},
    [OBS_STEPPED_DOWN] = {"replaced"},
    [OBS_COPYING] = {"copying", DETAIL_NONE, true},
};

uint64_t event_kinds(void)
{
    uint64_t kinds = 0;
    for (unsigned kind = 0; kind < OBS_KINDS; kind++)
        kinds |= EVENTS[kind].name ? OBS_BIT(kind) : 0;
    return kinds;
}

const char *wait_point_name(enum wait_point point)
{
    static const char *const names[] = {
        [AT_SEND_BARRIER] = "send_barrier", [AT_FETCH_BARRIER] = "fetch_barrier",
        [AT_SSP_BOUND] = "ssp_bound",       [AT_RING] = "ring",
        [AT_HEARTBEAT] = "heartbeat",       [AT_RENDEZVOUS] = "rendezvous"};
    ASSERT_ROWS(names, WAIT_POINTS);
    return names[point];
}

static const char *detail_name(const struct protocol *protocol,
                               const struct observation *observation)
{
    switch (EVENTS[observation->kind].detail) {
    case DETAIL_MESSAGE: return protocol_type_name(protocol, observation->message_type);
    case DETAIL_REQUEST: return protocol->messages[observation->request].name;
    case DETAIL_WAIT_POINT: return wait_point_name(observation->point);
    default: return "";
    }
}

bool event_describe(const struct protocol *protocol, const struct observation *observation,
                    struct event_row *row)
{
    const enum observation_kind kind = observation->kind;
    if (!EVENTS[kind].name || (kind == OBS_STARTED && observation->incarnation == 0)) return false;
    const bool has_peer = EVENTS[kind].has_peer ||
                          (kind == OBS_TIMED_OUT &&
                           (observation->point == AT_RING || observation->point == AT_HEARTBEAT));
    *row = (struct event_row){.time = time_seconds(observation->time_ns),
                              .node = (int32_t)observation->node,
                              .peer = has_peer ? (int32_t)observation->peer : -1,
                              .step = observation->step,
                              .fault = observation->fault - 1};
    strncpy(row->kind, EVENTS[kind].name, sizeof row->kind - 1);
    strncpy(row->detail, detail_name(protocol, observation), sizeof row->detail - 1);
    return true;
}
