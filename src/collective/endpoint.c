#include "src/collective/endpoint.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/base/fifo.h"
#include "src/collective/reduction.h"
#include "src/collective/responder.h"

#include <string.h>

struct joined_group {
    struct member_list members;
    uint32_t sequence;
};

struct pending_call {
    uint32_t number;
    enum operation_kind kind;
    struct observation seen; /* As it was entered. */
    struct call_header header;
    struct message request; /* Unless it is a recv. */
    struct payload *definition;
    int64_t timeout_ns;
    int64_t deadline_ns;
    int64_t resends_ns;
    bool is_awaited;
};

struct rank_endpoint {
    struct host *host;
    uint32_t node;
    struct endpoint_settings settings;
    struct responder *responder;
    uint8_t *peers; /* enum peer_state, by node. */
    uint32_t peers_ended;
    VECTOR(struct joined_group) groups;
    struct id_map group_numbers; /* From 1, by id. */
    struct id_map defined;
    struct id_map sends_made; /* By stream. */
    uint32_t calls_made;
    VECTOR(struct pending_call) calls; /* In the order of their issue. */
    struct fifo results;
};

/* ---- Definitions ---- */

static uint64_t define(struct rank_endpoint *self, struct payload *definition)
{
    const uint64_t id = definition_id(definition);
    if ((*id_map_at(&self->defined, id))++ == 0)
        OBSERVE(self->host, OBS_DEFINED, .payload = payload_retain(definition));
    return id;
}

uint64_t endpoint_define(struct rank_endpoint *self, const struct operation *operation)
{
    struct payload *definition = operation_encode(operation);
    const uint64_t id = define(self, definition);
    payload_release(definition);
    return id;
}

uint64_t endpoint_join(struct rank_endpoint *self, const struct group *group)
{
    uint64_t *ascending = memory_copy(group->members, group->size, sizeof *ascending);
    ASSERT(ids_sort_unique(ascending, group->size) == group->size);
    struct payload *definition =
        group_encode(&(struct group){group->name, group->description, group->size, ascending});
    const uint64_t id = define(self, definition);
    payload_release(definition);
    free(ascending);
    if (id_map_get(&self->group_numbers, id)) return id;

    const struct member_list members = {id, group->size, NEW_UNSET(uint32_t, group->size)};
    for (uint32_t place = 0; place < group->size; place++)
        members.nodes[place] = (uint32_t)group->members[place];
    VECTOR_PUSH(self->groups, (struct joined_group){members});
    *id_map_at(&self->group_numbers, id) = (int64_t)self->groups.count;
    if (members.nodes[0] == self->node) responder_lead(self->responder, members);
    return id;
}

static struct joined_group *group_of(const struct rank_endpoint *self, uint64_t id)
{
    const int64_t number = id_map_get(&self->group_numbers, id);
    ASSERT(number > 0);
    return &self->groups.items[number - 1];
}

/* 0 for a node that is no member. */
static uint32_t place_of(const struct member_list *members, uint32_t node)
{
    for (uint32_t place = 0; place < members->size; place++)
        if (members->nodes[place] == node) return place;
    return 0;
}

static uint64_t signature_of(const struct operation *operation)
{
    if (operation->kind == OP_UNKNOWN) return 0;
    struct payload *agreed = operation_encode(
        &(struct operation){.kind = operation->kind == OP_RECV ? OP_SEND : operation->kind,
                            .root = operation->root,
                            .dtype = operation->dtype,
                            .reduction = operation->reduction,
                            .detail = operation->detail});
    const uint64_t signature = definition_id(agreed);
    payload_release(agreed);
    return signature;
}

/* ---- A call's end ---- */

static void observe_call(struct rank_endpoint *self, const struct pending_call *call,
                         enum observation_kind kind, enum call_failure failure)
{
    struct observation observation = call->seen;
    observation.kind = (uint8_t)kind;
    observation.failure = (uint8_t)failure;
    self->host->observe(self->host, &observation);
}

static void release_call(const struct pending_call *call)
{
    payload_release(call->request.payload);
    payload_release(call->definition);
}

static void end_call(struct rank_endpoint *self, struct pending_call *call,
                     struct call_result result)
{
    result.call = call->number;
    result.kind = call->kind;
    result.fails_fast = call->header.fails_fast;
    ASSERT(fifo_push(&self->results, &result));
    observe_call(self, call, result.has_failed ? OBS_FAILED : OBS_COMPLETED, result.failure);
    release_call(call);
    const size_t later = --self->calls.count - (size_t)(call - self->calls.items);
    memmove(call, call + 1, later * sizeof *call);
}

static struct call_result peer_lost(uint32_t peer)
{
    return (struct call_result){.has_failed = true, .failure = FAILURE_PEER_LOST, .peer = peer};
}

/* Whose end has doomed the call, or NO_NODE. One who has only finished still answers. */
static uint32_t lost_peer(const struct rank_endpoint *self, const struct pending_call *call)
{
    if (!call->header.fails_fast || self->peers_ended == 0) return NO_NODE;
    if (call->kind != OP_RECV)
        return self->peers[call->request.to] == PEER_CRASHED ? call->request.to : NO_NODE;
    if (call->seen.peer != NO_NODE)
        return self->peers[call->seen.peer] != PEER_RUNNING ? call->seen.peer : NO_NODE;
    const struct member_list *members = &group_of(self, call->header.group)->members;
    uint32_t lost = NO_NODE;
    for (uint32_t place = 0; place < members->size; place++) {
        if (members->nodes[place] == self->node) continue;
        lost = members->nodes[place];
        if (self->peers[lost] == PEER_RUNNING) return NO_NODE;
    }
    return lost;
}

/* True if the call is over. */
static bool advance_call(struct rank_endpoint *self, struct pending_call *call)
{
    struct host *host = self->host;
    struct call_result result = {.peer = call->seen.peer};
    if (call->kind == OP_RECV)
        result.data = responder_receive(self->responder, &call->header, &result.peer);
    /* A recv that nobody waits for may be left behind, as servers do. */
    const bool may_fail = !result.data && (call->is_awaited || call->kind != OP_RECV);
    if (may_fail && lost_peer(self, call) != NO_NODE)
        result = peer_lost(lost_peer(self, call));
    else if (may_fail && host->now_ns >= call->deadline_ns)
        result = (struct call_result){.has_failed = true, .failure = FAILURE_TIMEOUT, NO_NODE};
    if (result.data || result.has_failed) {
        end_call(self, call, result);
        return true;
    }
    if (host->now_ns >= call->resends_ns) {
        call->resends_ns = time_add(host->now_ns, self->settings.resend_ns);
        call->request.is_repeat = true;
        call->request.wire_bytes = 0; /* Most repeats only ask whether the answer is ready. */
        host->send(host, &call->request);
    }
    host->wake_by(host, MIN(call->deadline_ns, call->resends_ns));
    return false;
}

void endpoint_wake(struct rank_endpoint *self)
{
    for (size_t i = 0; i < self->calls.count;) i += !advance_call(self, &self->calls.items[i]);
    responder_advance(self->responder);
}

/* ---- A call's start ---- */

static struct call_header make_header(struct rank_endpoint *self,
                                      const struct call_request *request)
{
    const struct operation *operation = &request->operation;
    struct call_header header = {.group = operation->group,
                                 .signature = signature_of(operation),
                                 .elements = operation->elements,
                                 .bytes = operation->bytes,
                                 .tag = operation->tag,
                                 .oldest_call = self->calls.count > 0 ? self->calls.items[0].number
                                                                      : self->calls_made,
                                 .element_type = (uint8_t)element_type_named(operation->dtype),
                                 .reduction = (uint8_t)reduction_named(operation->reduction),
                                 .verb = (uint8_t)request->verb,
                                 .fails_fast = request->fails_fast};
    if (operation->kind == OP_SEND)
        header.sequence =
            (uint32_t)++ * id_map_at(&self->sends_made, send_stream(&header, request->peer));
    if (!operation_is_collective(operation->kind)) return header;
    struct joined_group *group = group_of(self, operation->group);
    header.sequence = ++group->sequence;
    header.members = group->members.size;
    header.place = place_of(&group->members, self->node);
    header.root = place_of(&group->members, operation->root - 1);
    return header;
}

static struct message make_request(const struct rank_endpoint *self,
                                   const struct pending_call *call,
                                   const struct call_request *request)
{
    struct message message = {.from = self->node,
                              .to = request->peer,
                              .sequence = call->number,
                              .step = request->step,
                              .kind = (uint8_t)call->kind,
                              .payload = request->data ? request->data : call_data_new(NULL, 0)};
    call_data_set_header(message.payload, &call->header);
    if (operation_is_collective(call->kind))
        message.to = group_of(self, call->header.group)->members.nodes[0];
    if (call->kind == OP_SEND) message.wire_bytes = call->header.bytes;
    if (call->kind == OP_NEW_GROUP) message.kind = MESSAGE_NEW_GROUP;
    if (call->kind == OP_UNKNOWN) message.kind = OP_BARRIER;
    if (call->kind == OP_STORE_WAIT) {
        message.kind = MESSAGE_STORE;
        message.to = STORE_HOST;
    }
    return message;
}

uint32_t endpoint_issue(struct rank_endpoint *self, const struct call_request *request)
{
    struct host *host = self->host;
    const enum operation_kind kind = request->operation.kind;
    const bool is_collective = operation_is_collective(kind);
    ASSERT(is_collective || operation_is_point_to_point(kind) || kind == OP_STORE_WAIT);
    struct pending_call call = {.number = ++self->calls_made,
                                .kind = kind,
                                .definition = operation_encode(&request->operation),
                                .timeout_ns = request->timeout_ns,
                                .deadline_ns = NEVER,
                                .resends_ns = NEVER};
    call.header = make_header(self, request);
    call.seen =
        (struct observation){.operation = define(self, call.definition),
                             .peer = request->peer,
                             .step = request->step,
                             .hash = request->hash,
                             .sequence = is_collective ? call.header.sequence : call.number};
    call.request = make_request(self, &call, request);
    if (kind != OP_RECV) {
        /* First, since a fault that waits for this message strikes before the call is made. */
        host->send(host, &call.request);
        call.resends_ns = time_add(host->now_ns, self->settings.resend_ns);
    }
    if (is_collective) call.deadline_ns = time_add(host->now_ns, call.timeout_ns);
    observe_call(self, &call, OBS_ENTERED, 0);
    VECTOR_PUSH(self->calls, call);
    advance_call(self, &self->calls.items[self->calls.count - 1]);
    return call.number;
}

static struct pending_call *find_call(const struct rank_endpoint *self, uint32_t number)
{
    for (size_t i = 0; i < self->calls.count; i++)
        if (self->calls.items[i].number == number) return &self->calls.items[i];
    return NULL;
}

bool endpoint_is_pending(const struct rank_endpoint *self, uint32_t call)
{
    return find_call(self, call) != NULL;
}

bool endpoint_await(struct rank_endpoint *self, uint32_t number, int64_t timeout_ns)
{
    struct pending_call *call = find_call(self, number);
    if (!call) return false;
    if (timeout_ns > 0 || call->deadline_ns == NEVER)
        call->deadline_ns =
            time_add(self->host->now_ns, timeout_ns > 0 ? timeout_ns : call->timeout_ns);
    call->is_awaited = true;
    observe_call(self, call, OBS_AWAITING, 0);
    return !advance_call(self, call);
}

bool endpoint_take_result(struct rank_endpoint *self, struct call_result *result)
{
    return fifo_pop(&self->results, result);
}

/* ---- Messages ---- */

/* A wait on the store is entered anew, to say which keys it lacks by now. */
static void restate(struct rank_endpoint *self, struct pending_call *call, const char *detail)
{
    struct operation operation;
    ASSERT(operation_decode(call->definition, &operation));
    operation.detail = detail;
    observe_call(self, call, OBS_COMPLETED, 0);
    call->seen.operation = endpoint_define(self, &operation);
    observe_call(self, call, OBS_ENTERED, 0);
    if (call->is_awaited) observe_call(self, call, OBS_AWAITING, 0);
}

static void take_reply(struct rank_endpoint *self, const struct message *reply)
{
    struct pending_call *call = find_call(self, reply->sequence);
    if (!call) return;
    if (reply->status == STATUS_STILL_WAITING)
        restate(self, call, payload_text(reply->payload));
    else if (reply->status == STATUS_FAILED)
        end_call(self, call, peer_lost(reply->version));
    else
        end_call(self, call,
                 (struct call_result){.peer = NO_NODE, .data = payload_retain(reply->payload)});
}

void endpoint_receive(struct rank_endpoint *self, const struct message *message)
{
    if (message->kind == MESSAGE_CLOSE) {
        self->peers_ended += self->peers[message->from] == PEER_RUNNING;
        self->peers[message->from] = (uint8_t)MAX(self->peers[message->from], message->operation);
    } else if (message->is_reply) {
        take_reply(self, message);
        return;
    } else {
        responder_take(self->responder, message);
    }
    endpoint_wake(self);
}

static void drop_calls(struct rank_endpoint *self)
{
    while (self->calls.count > 0) release_call(&self->calls.items[--self->calls.count]);
}

void endpoint_close(struct rank_endpoint *self, bool has_crashed)
{
    const enum peer_state state = has_crashed ? PEER_CRASHED : PEER_FINISHED;
    self->peers[self->node] = (uint8_t)state;
    drop_calls(self);
    for (uint32_t node = 0; node < self->settings.nodes; node++)
        if (node != self->node)
            self->host->send(self->host, &(struct message){.from = self->node,
                                                           .to = node,
                                                           .operation = state,
                                                           .kind = MESSAGE_CLOSE});
    if (!has_crashed) responder_advance(self->responder);
}

bool endpoint_is_last(const struct rank_endpoint *self)
{
    return self->peers_ended + 1 == self->settings.nodes &&
           !memchr(self->peers, PEER_CRASHED, self->settings.nodes);
}

struct rank_endpoint *endpoint_create(struct host *host, uint32_t node,
                                      struct endpoint_settings settings)
{
    struct rank_endpoint *self = NEW(struct rank_endpoint);
    *self =
        (struct rank_endpoint){host, node, settings, .peers = NEW_ARRAY(uint8_t, settings.nodes),
                               .results = fifo_make(sizeof(struct call_result), SIZE_MAX)};
    self->responder = responder_create(host, node, self->peers, settings.hop_ns, settings.racks,
                                       settings.allocator);
    return self;
}

void endpoint_destroy(struct rank_endpoint *self)
{
    responder_destroy(self->responder);
    drop_calls(self);
    for (struct call_result result; fifo_pop(&self->results, &result);)
        payload_release(result.data);
    for (size_t i = 0; i < self->groups.count; i++) free(self->groups.items[i].members.nodes);
    fifo_free(&self->results);
    id_map_free(&self->group_numbers);
    id_map_free(&self->defined);
    id_map_free(&self->sends_made);
    free(self->groups.items);
    free(self->calls.items);
    free(self->peers);
    free(self);
}
