#include "tools/psim/launch/paddle_mirror.h"

#define TELL(mirror, at_ns, ...) \
    (mirror)->sink->take((mirror)->sink, &(struct observation){at_ns, .kind = __VA_ARGS__}, 1)

struct paddle_mirror paddle_mirror_make(struct sink *sink, struct cluster cluster, bool is_sync)
{
    return (struct paddle_mirror){sink, cluster, is_sync,
                                  NEW_ARRAY(struct mirrored_trainer, cluster_size(&cluster))};
}

void paddle_mirror_free(struct paddle_mirror *mirror)
{
    free(mirror->trainers);
    free(mirror->pushes.items);
}

static void tell_pushes(struct paddle_mirror *mirror, enum observation_kind kind, int64_t time_ns)
{
    for (size_t i = 0; i < mirror->pushes.count; i++) {
        const struct observation *push = &mirror->pushes.items[i];
        TELL(mirror, time_ns, (uint8_t)kind, .peer = push->peer, .step = push->step,
             .serial = push->serial, .count = 1,
             .staleness = MAX(0, mirror->version - push->staleness));
    }
}

static uint8_t point_of(const struct observation *message)
{
    return message_type_kind(message->message_type) == MESSAGE_SEND_BARRIER ? AT_SEND_BARRIER
                                                                            : AT_FETCH_BARRIER;
}

static void open_barrier(struct paddle_mirror *mirror, int64_t time_ns)
{
    const uint8_t point = mirror->openings % 2 == 0 ? AT_SEND_BARRIER : AT_FETCH_BARRIER;
    TELL(mirror, time_ns, OBS_OPENED, .step = mirror->openings++ / 2 + 1, .point = point);
    mirror->set_size = 0;
    for (uint32_t node = 0; node < cluster_size(&mirror->cluster); node++)
        mirror->trainers[node].is_in_set = false;
    tell_pushes(mirror, OBS_APPLIED, time_ns);
    if (mirror->pushes.count > 0)
        TELL(mirror, time_ns, OBS_UPDATED, .step = ++mirror->version,
             .count = (uint32_t)mirror->pushes.count);
    mirror->pushes.count = 0;
    if (point == AT_SEND_BARRIER) TELL(mirror, time_ns, OBS_STEP, .step = mirror->version + 1);
}

static void arrive(struct paddle_mirror *mirror, const struct observation *request)
{
    struct mirrored_trainer *trainer = &mirror->trainers[request->peer];
    const struct observation *newest = &trainer->request;
    if (request->step > newest->step ||
        (request->step == newest->step && request->message_type >= newest->message_type)) {
        trainer->request = *request;
        trainer->is_parked = true;
    }
    TELL(mirror, request->time_ns, OBS_ARRIVED, .peer = request->peer, .step = request->step,
         .point = point_of(request));
    mirror->set_size += !trainer->is_in_set;
    trainer->is_in_set = true;
    if (mirror->set_size == mirror->cluster.trainers) open_barrier(mirror, request->time_ns);
}

static void take_request(struct paddle_mirror *mirror, const struct observation *request)
{
    struct mirrored_trainer *trainer = &mirror->trainers[request->peer];
    const enum message_kind kind = message_type_kind(request->message_type);
    const bool is_dense_push = kind == MESSAGE_PUSH && request->serial > 0;
    trainer->pushes_received += is_dense_push;
    if (kind == MESSAGE_PULL) trainer->served_version = mirror->version;
    if (message_is_barrier(kind) && mirror->is_sync) arrive(mirror, request);
    if (is_dense_push && mirror->is_sync) {
        VECTOR_PUSH(mirror->pushes, *request);
        mirror->pushes.items[mirror->pushes.count - 1].staleness = trainer->version;
    } else if (is_dense_push) {
        TELL(mirror, request->time_ns, OBS_UPDATED, .step = ++mirror->version, .count = 1);
        TELL(mirror, request->time_ns, OBS_STEP, .step = mirror->version + 1);
    }
}

static void take_message(struct paddle_mirror *mirror, const struct observation *message)
{
    const uint32_t node = message->node == COORDINATOR ? message->peer : message->node;
    if (node == NO_NODE || cluster_role(&mirror->cluster, node) != ROLE_TRAINER) return;
    struct mirrored_trainer *trainer = &mirror->trainers[node];
    const unsigned kind = message_type_kind(message->message_type);
    if (message->kind == OBS_SENT) {
        trainer->is_parked &= message->step != trainer->request.step ||
                              kind != message_type_kind(trainer->request.message_type);
    } else if (message->node == COORDINATOR) {
        take_request(mirror, message);
    } else if (kind == MESSAGE_PULL) {
        trainer->version = trainer->served_version;
    }
}

/* A server that starts again has nothing but the first parameters. */
static void start_over(struct paddle_mirror *mirror, int64_t time_ns)
{
    for (uint32_t node = 0; node < cluster_size(&mirror->cluster); node++)
        mirror->trainers[node] = (struct mirrored_trainer){0};
    mirror->pushes.count = mirror->set_size = mirror->openings = mirror->version = 0;
    TELL(mirror, time_ns, OBS_LOADED);
    TELL(mirror, time_ns, OBS_RECOVERED);
}

void paddle_mirror_take(struct paddle_mirror *mirror, const struct observation *observation)
{
    const uint64_t ends = OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_FINISHED) | OBS_BIT(OBS_GAVE_UP);
    /* A frame does not say how many gradients an async push holds, so they are not counted. */
    const uint64_t left_out = PAYLOAD_KINDS | OBS_BIT(OBS_ENTERED) | OBS_BIT(OBS_AWAITING) |
                              OBS_BIT(OBS_STANDING) | (mirror->is_sync ? 0 : OBS_BIT(OBS_COMPUTED));
    if (observation_is(observation, OBS_BIT(OBS_SENT) | OBS_BIT(OBS_DELIVERED)))
        take_message(mirror, observation);
    else if (observation_is(observation, left_out))
        observation_release(observation);
    else
        mirror->sink->take(mirror->sink, observation, 1);
    mirror->trainers[observation->node].pushes_sent += observation->kind == OBS_COMPUTED;
    /* Nobody is left to answer. */
    if (observation_is(observation, ends)) mirror->trainers[observation->node].is_parked = false;
    if (observation->kind == OBS_STARTED && observation->node == COORDINATOR &&
        observation->incarnation > 0)
        start_over(mirror, observation->time_ns);
}

void paddle_mirror_dump_state(struct paddle_mirror *mirror, int64_t time_ns)
{
    tell_pushes(mirror, OBS_HOLDING, time_ns);
    for (uint32_t node = 0; node < cluster_size(&mirror->cluster); node++) {
        const struct mirrored_trainer *trainer = &mirror->trainers[node];
        if (trainer->is_parked)
            TELL(mirror, time_ns, OBS_PARKED, .peer = node, .step = trainer->request.step,
                 .point = point_of(&trainer->request));
    }
}
