#include "tools/psim/launch/paddle_calls.h"

#include "tools/psim/launch/sightings.h"

/* After this, Paddle's client goes on without the answer to a push or a pull. */
static const int64_t CLIENT_PATIENCE_NS = 500 * SECOND;

struct paddle_calls paddle_calls_make(struct injector *injector)
{
    const size_t nodes = injector->launch->roster.members.count;
    struct paddle_calls calls = {injector, NEW_ARRAY(struct paddle_trainer, nodes),
                                 NEW_ARRAY(uint32_t, nodes)};
    for (uint32_t node = 0; node < nodes; node++) paddle_calls_forget(&calls, node);
    return calls;
}

void paddle_calls_free(struct paddle_calls *calls)
{
    for (size_t i = 0; i < calls->injector->launch->roster.members.count; i++)
        free(calls->trainers[i].calls.items);
    free(calls->trainers);
    free(calls->updates);
}

void paddle_calls_forget(struct paddle_calls *calls, uint32_t node)
{
    struct paddle_trainer *trainer = &calls->trainers[node];
    free(trainer->calls.items);
    *trainer = (struct paddle_trainer){.awaited.to = NO_NODE, .serial = trainer->serial};
}

static bool is_abandoned(const struct paddle_call *call, int64_t now_ns)
{
    return call->command <= PADDLE_PULL_GEO && now_ns - call->sent_ns >= CLIENT_PATIENCE_NS;
}

const struct paddle_call *paddle_calls_oldest(const struct paddle_calls *calls, uint32_t node,
                                              int64_t now_ns)
{
    const struct paddle_trainer *trainer = &calls->trainers[node];
    for (size_t i = 0; i < trainer->calls.count; i++) {
        const struct paddle_call *call = &trainer->calls.items[i];
        if (call->is_open && call->connection && !is_abandoned(call, now_ns)) return call;
    }
    return NULL;
}

const struct paddle_call *paddle_calls_broken(const struct paddle_calls *calls, uint32_t node)
{
    const struct paddle_trainer *trainer = &calls->trainers[node];
    const struct paddle_call *last =
        trainer->calls.count > 0 ? &trainer->calls.items[trainer->calls.count - 1] : NULL;
    return last && last->is_open && !last->connection ? last : NULL;
}

static void tell_activity(struct paddle_calls *calls, uint32_t node, int64_t now_ns)
{
    const struct launch *launch = calls->injector->launch;
    struct paddle_trainer *trainer = &calls->trainers[node];
    const struct paddle_call *oldest = paddle_calls_oldest(calls, node, now_ns);
    const struct passage awaited = oldest ? oldest->request : (struct passage){.to = NO_NODE};
    if (awaited.to == trainer->awaited.to && awaited.type == trainer->awaited.type) return;
    trainer->awaited = awaited;
    if (oldest)
        SIGHT(launch, now_ns, node, OBS_WAITING, .peer = awaited.to, .step = awaited.step,
              .request = (uint8_t)message_type_kind(awaited.type));
    else
        SIGHT(launch, now_ns, node, OBS_WORKING, .work = DURATION_COMPUTE, .until_ns = NEVER);
}

static void begin_step(struct paddle_calls *calls, uint32_t node, int64_t now_ns)
{
    const uint32_t step = ++calls->trainers[node].step;
    SIGHT(calls->injector->launch, now_ns, node, OBS_STEP, .step = step);
    injector_at_step(calls->injector, node, step, now_ns);
}

/* A geo job meets at barriers of type 1 as it starts, which are no part of any step. */
static enum message_kind kind_of(const struct paddle_frame *frame, bool is_sync)
{
    switch (frame->command) {
    case PADDLE_PULL_DENSE:
    case PADDLE_PULL_SPARSE:
    case PADDLE_PULL_GEO: return MESSAGE_PULL;
    case PADDLE_PUSH_DENSE:
    case PADDLE_PUSH_SPARSE: return MESSAGE_PUSH;
    case PADDLE_BARRIER:
        if (frame->barrier_type == '0') return MESSAGE_SEND_BARRIER;
        if (frame->barrier_type == '2') return MESSAGE_COMPLETE;
        return is_sync ? MESSAGE_FETCH_BARRIER : MESSAGE_COMMAND;
    default: return MESSAGE_COMMAND;
    }
}

/* Drops the calls that are over. True, with its request, if this one repeats one that broke: the
 * client then adds 1 to the id. */
static bool take_broken(struct paddle_trainer *trainer, const struct paddle_frame *frame,
                        struct passage *passage, int64_t now_ns)
{
    bool is_retry = false;
    size_t kept = 0;
    for (size_t i = 0; i < trainer->calls.count; i++) {
        const struct paddle_call *call = &trainer->calls.items[i];
        const bool is_repeated = call->is_open && frame->call == call->id + 1 &&
                                 call->command == frame->command && call->request.to == passage->to;
        if (is_repeated) *passage = call->request;
        is_retry |= is_repeated;
        const bool is_over = is_repeated || is_abandoned(call, now_ns) ||
                             (!call->is_open && (call->replies_due == 0 || !call->connection));
        if (!is_over) trainer->calls.items[kept++] = *call;
    }
    trainer->calls.count = kept;
    return is_retry;
}

static void read_new_request(struct paddle_calls *calls, const struct paddle_frame *frame,
                             struct passage *passage, int64_t now_ns)
{
    struct paddle_trainer *trainer = &calls->trainers[passage->from];
    const enum message_kind kind = kind_of(frame, trainer->is_sync);
    const bool is_counted = passage->to == COORDINATOR;
    trainer->is_sync |= kind == MESSAGE_SEND_BARRIER;
    calls->is_geo |= frame->command == PADDLE_PULL_GEO;
    if (frame->command == PADDLE_PULL_SPARSE && is_counted && trainer->step > 0 &&
        trainer->sparse_pulls++ > 0 && !trainer->is_sync && !calls->is_geo)
        begin_step(calls, passage->from, now_ns);
    passage->type = (uint8_t)message_type_of(kind, false);
    passage->step = trainer->step;
    if (frame->command != PADDLE_PUSH_DENSE || !is_counted) return;
    passage->serial = ++trainer->serial;
    calls->dense_bytes = frame->data_bytes - MIN(frame->data_bytes, sizeof(uint32_t));
    SIGHT(calls->injector->launch, now_ns, passage->from, OBS_COMPUTED, .step = trainer->step,
          .serial = passage->serial);
}

static struct paddle_call *find_call(const struct paddle_trainer *trainer, const void *connection,
                                     uint64_t id)
{
    for (size_t i = 0; i < trainer->calls.count; i++)
        if (trainer->calls.items[i].connection == connection && trainer->calls.items[i].id == id)
            return &trainer->calls.items[i];
    return NULL;
}

/* A server's step is the update that it is about to make. */
static void count_update(struct paddle_calls *calls, const struct paddle_call *call, int64_t now_ns)
{
    const uint32_t server = call->request.to;
    const bool is_sync = calls->trainers[call->request.from].is_sync;
    /* Only a second push shows that no barrier follows the first. */
    const uint32_t serial = calls->trainers[call->request.from].serial;
    const bool is_async_known = serial > 1;
    if (message_type_kind(call->request.type) == MESSAGE_SEND_BARRIER)
        calls->updates[server] = MAX(calls->updates[server], call->request.step);
    else if (call->command == PADDLE_PUSH_DENSE && !is_sync && is_async_known)
        calls->updates[server] += serial == 2 ? 2U : 1U;
    if (calls->updates[server] >= calls->injector->steps[server])
        injector_at_step(calls->injector, server, calls->updates[server] + 1, now_ns);
}

void paddle_calls_read(struct paddle_calls *calls, const void *connection,
                       const struct paddle_frame *frame, struct passage *passage, int64_t now_ns)
{
    struct paddle_trainer *trainer =
        &calls->trainers[frame->is_reply ? passage->to : passage->from];
    if (!frame->is_reply) {
        if (!take_broken(trainer, frame, passage, now_ns))
            read_new_request(calls, frame, passage, now_ns);
        VECTOR_PUSH(trainer->calls, (struct paddle_call){connection, frame->call, *passage,
                                                         frame->command, now_ns, .is_open = true});
        tell_activity(calls, passage->from, now_ns);
        return;
    }
    struct paddle_call *call = find_call(trainer, connection, frame->call);
    if (!call) return;
    call->replies_due -= call->replies_due > 0;
    passage->type = (uint8_t)message_type_of(message_type_kind(call->request.type), true);
    passage->step = call->request.step;
    if (passage->from == COORDINATOR && call->command != PADDLE_PULL_SPARSE)
        passage_sight(calls->injector->launch, passage, passage->from,
                      (struct observation){.kind = OBS_SENT, .time_ns = now_ns});
    count_update(calls, call, now_ns);
}

/* Step 1 begins with the first parameters. A sync step ends with its second barrier. An async one
 * shows only in a pull: of its rows if it has any, and otherwise of the dense values. */
static bool ends_step(const struct paddle_calls *calls, const struct paddle_trainer *trainer,
                      const struct paddle_call *call)
{
    if (trainer->is_sync) {
        for (size_t i = 0; i < trainer->calls.count; i++)
            if (trainer->calls.items[i].is_open && trainer->calls.items[i].connection &&
                trainer->calls.items[i].command == PADDLE_BARRIER)
                return false;
        return message_type_kind(call->request.type) == MESSAGE_FETCH_BARRIER;
    }
    return call->command == PADDLE_PULL_DENSE && call->request.to == COORDINATOR &&
           (trainer->step == 0 || (trainer->sparse_pulls == 0 && !calls->is_geo));
}

void paddle_calls_deliver(struct paddle_calls *calls, const void *connection, uint64_t id,
                          const struct passage *passage, int64_t now_ns)
{
    const bool is_reply = message_type_is_reply(passage->type);
    const uint32_t node = is_reply ? passage->to : passage->from;
    struct paddle_call *call = find_call(&calls->trainers[node], connection, id);
    if ((is_reply ? passage->from : passage->to) == COORDINATOR &&
        !(call && call->command == PADDLE_PULL_SPARSE))
        passage_sight(calls->injector->launch, passage, passage->to,
                      (struct observation){.kind = OBS_DELIVERED, .time_ns = now_ns});
    if (call && !is_reply) call->replies_due++;
    if (!call || !is_reply || !call->is_open) return;
    call->is_open = false;
    tell_activity(calls, node, now_ns);
    if (ends_step(calls, &calls->trainers[node], call)) begin_step(calls, node, now_ns);
}

void paddle_calls_break(struct paddle_calls *calls, uint32_t caller, const void *connection)
{
    struct paddle_trainer *trainer = &calls->trainers[caller];
    for (size_t i = 0; i < trainer->calls.count; i++)
        if (trainer->calls.items[i].connection == connection)
            trainer->calls.items[i].connection = NULL;
}
