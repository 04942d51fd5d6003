#include "sim/record/trace.h"

#include "sim/fields/json.h"
#include "sim/record/events.h"
#include "sim/record/step_filter.h"
#include "src/base/id_map.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

/* A role is drawn as a process and a node as a thread. The barrier's phases come before them. */
enum { JOB_PROCESS = 1, FIRST_ROLE_PROCESS, FIRST_NODE_THREAD = 10 };

enum { SPARE_FLIGHTS = 4096, COPIES_MAX = 16 };

struct track {
    uint32_t process;
    uint32_t thread;
};

struct traced_node {
    uint32_t incarnation;
    bool is_named;
};

struct tracer {
    struct listener listener;
    FILE *file;
    const struct description *description;
    struct step_filter filter;
    struct traced_node *nodes;
    /* The arrow of each message that is under way, and 0 for those that have landed. */
    struct id_map flights;
    size_t flights_at_sweep;
    int64_t arrows;
};

static struct label microseconds(int64_t ns)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%" PRId64 ".%03d", ns / 1000, (int)(ns % 1000));
    return label;
}

/* Leaves the event's object open. */
static void begin_event(const struct tracer *tracer, char phase, const char *name,
                        struct track track, int64_t time_ns)
{
    fprintf(tracer->file, ",\n{\"ph\":\"%c\",\"name\":\"%s\",\"pid\":%u,\"tid\":%u,\"ts\":%s",
            phase, name, track.process, track.thread, microseconds(time_ns).text);
}

static void give_name(const struct tracer *tracer, const char *what, struct track track,
                      const char *name)
{
    begin_event(tracer, 'M', what, track, 0);
    fprintf(tracer->file, ",\"args\":{\"name\":\"%s\"}}", name);
}

static struct track track_of(struct tracer *tracer, uint32_t node)
{
    const struct cluster *cluster = &tracer->description->cluster;
    const struct track track = {FIRST_ROLE_PROCESS + cluster_role(cluster, node),
                                FIRST_NODE_THREAD + node};
    if (!tracer->nodes[node].is_named)
        give_name(tracer, "thread_name", track, node_label(cluster, node).text);
    tracer->nodes[node].is_named = true;
    return track;
}

static void on_span(struct listener *listener, const struct span *span)
{
    struct tracer *tracer = OWNER(listener, struct tracer, listener);
    const bool is_idle = span->time_category == CATEGORY_WAITING &&
                         cluster_role(&tracer->description->cluster, span->node) != ROLE_TRAINER;
    if (is_idle || !step_filter_has(&tracer->filter, span->step)) return;
    begin_event(tracer, 'X', ACTIVITY_NAMES[span->time_category], track_of(tracer, span->node),
                span->from_ns);
    fprintf(tracer->file, ",\"cat\":\"activity\",\"dur\":%s,\"args\":{\"step\":%u}}",
            microseconds(span->to_ns - span->from_ns).text, span->step);
}

static struct track phase_track(enum wait_point phase)
{
    return (struct track){JOB_PROCESS, JOB_PROCESS + phase};
}

static void on_round(struct listener *listener, const struct barrier_round *round)
{
    const struct tracer *tracer = OWNER(listener, struct tracer, listener);
    if (!step_filter_has(&tracer->filter, round->step)) return;
    const enum wait_point phase = (enum wait_point)round->phase;
    begin_event(tracer, 'X', round->timed_out ? "timeout" : wait_point_name(phase),
                phase_track(phase), round->first_arrival_ns);
    fprintf(
        tracer->file,
        ",\"cat\":\"barrier\",\"dur\":%s,\"args\":{\"step\":%u,\"arrived\":%u,\"expected\":%u}}",
        microseconds(round->ended_ns - round->first_arrival_ns).text, round->step, round->arrived,
        round->expected);
}

static void on_snapshot(struct listener *listener, const struct snapshot *snapshot)
{
    const struct tracer *tracer = OWNER(listener, struct tracer, listener);
    if (!isfinite(snapshot->loss) || !step_filter_has(&tracer->filter, snapshot->update)) return;
    begin_event(tracer, 'C', "loss", phase_track(AT_SEND_BARRIER), snapshot->time_ns);
    fprintf(tracer->file, ",\"args\":{\"loss\":%.9g}}", snapshot->loss);
}

static void forget_landed_flights(struct tracer *tracer)
{
    struct id_map old = tracer->flights;
    tracer->flights = (struct id_map){0};
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].used && old.slots[i].value)
            *id_map_at(&tracer->flights, old.slots[i].key) = old.slots[i].value;
    id_map_free(&old);
    tracer->flights_at_sweep = tracer->flights.count;
}

/* Copies of one message, such as a request and its resend, wait in line: this is one place in it.
 * What was sent to a node before its restart never lands, so each life has lines of its own. */
static uint64_t flight_key(const struct tracer *tracer, const struct observation *message,
                           uint32_t place)
{
    const bool is_incoming = message->is_incoming;
    const uint32_t to = is_incoming ? message->node : message->peer;
    const uint32_t key[] = {is_incoming ? message->peer : message->node,
                            to,
                            tracer->nodes[to].incarnation,
                            message->message_type,
                            message->sequence,
                            place};
    return XXH3_64bits(key, sizeof key);
}

static uint32_t count_flights(const struct tracer *tracer, const struct observation *message)
{
    uint32_t count = 0;
    while (count < COPIES_MAX && id_map_get(&tracer->flights, flight_key(tracer, message, count)))
        count++;
    return count;
}

static int64_t begin_flight(struct tracer *tracer, const struct observation *message)
{
    if (tracer->flights.count > 2 * tracer->flights_at_sweep + SPARE_FLIGHTS)
        forget_landed_flights(tracer);
    const uint32_t count = count_flights(tracer, message);
    return *id_map_at(&tracer->flights, flight_key(tracer, message, MIN(count, COPIES_MAX - 1))) =
               ++tracer->arrows;
}

/* At its receiver the oldest copy ends, and at its sender the newest. Returns its arrow, or 0. */
static int64_t end_flight(struct tracer *tracer, const struct observation *message)
{
    int64_t arrow = 0;
    for (uint32_t place = count_flights(tracer, message); place-- > 0;) {
        int64_t *flight = id_map_at(&tracer->flights, flight_key(tracer, message, place));
        const int64_t next = arrow;
        arrow = *flight;
        *flight = next;
        if (!message->is_incoming) break;
    }
    return arrow;
}

/* An arrow needs a slice at each end. */
static void add_message(struct tracer *tracer, const struct observation *message, bool is_wanted)
{
    const bool is_sent = message->kind == OBS_SENT;
    if (is_sent && !is_wanted) return;
    const int64_t arrow = is_sent ? begin_flight(tracer, message) : end_flight(tracer, message);
    if (!arrow && !is_wanted) return;

    const char *name = protocol_type_name(tracer->description->protocol, message->message_type);
    const struct track track = track_of(tracer, message->node);
    begin_event(tracer, 'X', name, track, message->time_ns);
    fprintf(tracer->file,
            ",\"cat\":\"message\",\"dur\":0,\"args\":{\"%s\":\"%s\",\"step\":%u,\"bytes\":%" PRId64
            "}}",
            is_sent ? "to" : "from", node_label(&tracer->description->cluster, message->peer).text,
            message->step, message->bytes);
    if (!arrow) return;
    begin_event(tracer, is_sent ? 's' : 'f', name, track, message->time_ns);
    fprintf(tracer->file, ",\"cat\":\"message\",\"id\":%" PRId64 "%s}", arrow,
            is_sent ? "" : ",\"bp\":\"e\"");
}

static void add_event(struct tracer *tracer, const struct event_row *event, int64_t time_ns)
{
    const struct cluster *cluster = &tracer->description->cluster;
    json_t *arguments = json_object();
    if (event->step > 0) json_put(arguments, "step", json_count(event->step));
    if (event->peer >= 0) json_put(arguments, "peer", json_node(cluster, (uint32_t)event->peer));
    if (event->detail[0]) json_put(arguments, "detail", json_text(event->detail));
    if (event->fault >= 0)
        json_put(arguments, "fault", json_text(tracer->description->faults[event->fault].name));
    begin_event(tracer, 'i', event->kind, track_of(tracer, (uint32_t)event->node), time_ns);
    fputs(",\"cat\":\"event\",\"s\":\"t\",\"args\":", tracer->file);
    json_dumpf(arguments, tracer->file, JSON_COMPACT);
    fputc('}', tracer->file);
    json_decref(arguments);
}

static void on_observation(struct listener *listener, const struct observation *observation)
{
    struct tracer *tracer = OWNER(listener, struct tracer, listener);
    const bool is_wanted = step_filter_passes(&tracer->filter, observation);
    if (observation->kind == OBS_STARTED)
        tracer->nodes[observation->node].incarnation = observation->incarnation;
    if (observation->kind == OBS_DROPPED) end_flight(tracer, observation);
    struct event_row event;
    if (observation->kind == OBS_SENT || observation->kind == OBS_DELIVERED)
        add_message(tracer, observation, is_wanted);
    else if (is_wanted && event_describe(tracer->description->protocol, observation, &event))
        add_event(tracer, &event, observation->time_ns);
}

struct listener *trace_begin(FILE *file, const struct description *description,
                             struct step_range steps)
{

    const struct cluster *cluster = &description->cluster;
    struct tracer *tracer = NEW(struct tracer);
    *tracer = (struct tracer){.listener = {.kinds = event_kinds() | OBS_BIT(OBS_STEP) |
                                                    OBS_BIT(OBS_SENT) | OBS_BIT(OBS_DELIVERED),
                                           .observe = on_observation,
                                           .span = on_span,
                                           .round = on_round,
                                           .snapshot = on_snapshot},
                              .file = file,
                              .description = description,
                              .filter = step_filter_make(cluster, steps),
                              .nodes = NEW_ARRAY(struct traced_node, cluster_size(cluster))};
    fprintf(
        file,
        "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\","
        "\"pid\":%d,\"tid\":%d,\"ts\":0,\"args\":{\"name\":\"job\"}}",
        JOB_PROCESS, JOB_PROCESS);
    for (enum wait_point phase = 0; description->has_barrier && wait_point_is_barrier(phase);
         phase++)
        give_name(tracer, "thread_name", phase_track(phase), wait_point_name(phase));
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (cluster_count(cluster, role) > 0)
            give_name(tracer, "process_name",
                      (struct track){FIRST_ROLE_PROCESS + role,
                                     FIRST_NODE_THREAD + cluster_node(cluster, role, 0)},
                      ROLES[role].many);
    return &tracer->listener;
}

void trace_end(struct listener *listener)
{
    struct tracer *tracer = OWNER(listener, struct tracer, listener);
    fputs("\n]}\n", tracer->file);
    step_filter_free(&tracer->filter);
    id_map_free(&tracer->flights);
    free(tracer->nodes);
    free(tracer);
}
