#include "src/collective/responder.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/collective/combination.h"
#include "src/collective/key_store.h"

#include "src/base/id_map.h"
#include <string.h>

/* A request that may be repeated, and its reply once there is one. */
struct served_call {
    uint32_t call;
    bool is_answered;
    struct message reply;
};

struct calling_rank {
    uint32_t oldest_call;
    VECTOR(struct served_call) served;
};

struct open_collective {
    struct call_header header; /* The first arrival's. */
    uint32_t arrived;
    bool disagrees;
    int64_t due_ns;           /* NEVER until all have come, and agree. */
    struct message *requests; /* By place. One with no payload has not come. */
};

struct parked_request {
    struct message request;
    struct payload *told; /* Of a wait on the store: the last explanation. */
};

struct parked_requests {
    struct parked_request *items;
    size_t count;
    size_t capacity;
};

struct responder {
    struct host *host;
    uint32_t node;
    const uint8_t *peers;
    int64_t hop_ns;
    const uint32_t *racks;
    struct call_allocator *allocator;
    VECTOR(struct member_list) groups;
    VECTOR(struct calling_rank) callers; /* By node, as far as any has called. */
    VECTOR(struct open_collective) meetings;
    struct parked_requests sends;
    struct id_map sends_received; /* By stream. */
    struct parked_requests store_waits;
    struct key_store store;
};

#define REMOVE_AT(vector, index)                                  \
    memmove(&(vector).items[index], &(vector).items[(index) + 1], \
            (--(vector).count - (index)) * sizeof *(vector).items)

/* ---- Answering once ---- */

static struct served_call *find_served(const struct responder *self, const struct message *request)
{
    const struct calling_rank *caller = &self->callers.items[request->from];
    for (size_t i = caller->served.count; i-- > 0;)
        if (caller->served.items[i].call == request->sequence) return &caller->served.items[i];
    return NULL;
}

/* False for a repeat, which gets the same reply again if there has been one. */
static bool admit(struct responder *self, const struct message *request)
{
    while (self->callers.count <= request->from)
        VECTOR_PUSH(self->callers, (struct calling_rank){0});
    struct calling_rank *caller = &self->callers.items[request->from];
    caller->oldest_call = MAX(caller->oldest_call, call_data_header(request->payload).oldest_call);
    size_t kept = 0;
    for (size_t i = 0; i < caller->served.count; i++)
        if (caller->served.items[i].call >= caller->oldest_call)
            caller->served.items[kept++] = caller->served.items[i];
        else
            payload_release(caller->served.items[i].reply.payload);
    caller->served.count = kept;

    const struct served_call *served = find_served(self, request);
    if (served && served->is_answered) self->host->send(self->host, &served->reply);
    if (served || request->sequence < caller->oldest_call) return false;
    VECTOR_PUSH(caller->served, (struct served_call){request->sequence});
    return true;
}

/* Takes over the share's data, and the request's. `lost` is the peer that failed it, or NO_NODE. */
static void answer(struct responder *self, const struct message *request, struct share share,
                   uint32_t lost)
{
    struct message reply = message_reply(request, lost == NO_NODE ? STATUS_OK : STATUS_FAILED);
    reply.payload = share.data;
    reply.wire_bytes = share.wire_bytes;
    reply.far_share = share.far_share;
    reply.version = lost;
    self->host->send(self->host, &reply);
    struct served_call *served = find_served(self, request);
    if (served)
        *served = (struct served_call){request->sequence, true, reply};
    else
        payload_release(share.data);
    payload_release(request->payload);
}

static void park(struct parked_requests *parked, const struct message *request)
{
    payload_retain(request->payload);
    VECTOR_PUSH(*parked, (struct parked_request){*request});
}

/* ---- Collectives ---- */

static enum operation_kind kind_of(const struct open_collective *meeting)
{
    const unsigned kind = meeting->requests[0].kind;
    return kind == MESSAGE_NEW_GROUP ? OP_NEW_GROUP : (enum operation_kind)kind;
}

static void arrive(struct responder *self, const struct message *request)
{
    const struct call_header header = call_data_header(request->payload);
    size_t i = 0;
    while (i < self->meetings.count && (self->meetings.items[i].header.group != header.group ||
                                        self->meetings.items[i].header.sequence != header.sequence))
        i++;
    if (i == self->meetings.count)
        VECTOR_PUSH(self->meetings,
                    (struct open_collective){header, .due_ns = NEVER,
                                             NEW_ARRAY(struct message, header.members)});
    struct open_collective *meeting = &self->meetings.items[i];
    ASSERT(header.place < meeting->header.members && !meeting->requests[header.place].payload);
    meeting->requests[header.place] = *request;
    payload_retain(request->payload);
    meeting->disagrees |= !call_headers_agree(&meeting->header, &header);
    meeting->header.signature = header.signature ? header.signature : meeting->header.signature;
    meeting->header.elements = header.elements ? header.elements : meeting->header.elements;
    if (++meeting->arrived < header.members || meeting->disagrees) return;
    /* The request and the reply are two of the hops. */
    const uint32_t hops = MAX(2, combination_hops(kind_of(meeting), header.members)) - 2;
    meeting->due_ns = time_add(self->host->now_ns, time_from_double((double)self->hop_ns * hops));
}

/* A ring brings a member everything from the one before it; the other operations, from all. */
static void share_among_racks(const struct responder *self, const struct open_collective *meeting,
                              struct share *shares)
{
    const uint32_t members = meeting->header.members;
    const bool is_ring = combination_is_ring(kind_of(meeting));
    struct id_map rack_sizes = {0};
    for (uint32_t place = 0; place < members && !is_ring; place++)
        ++*id_map_at(&rack_sizes, self->racks[meeting->requests[place].from]);
    for (uint32_t place = 0; place < members && members > 1; place++) {
        const uint32_t rack = self->racks[meeting->requests[place].from];
        const uint32_t before = meeting->requests[(place + members - 1) % members].from;
        const uint32_t far = members - (uint32_t)id_map_get(&rack_sizes, rack);
        shares[place].far_share =
            is_ring ? (float)(self->racks[before] != rack) : (float)far / (float)(members - 1);
    }
    id_map_free(&rack_sizes);
}

static void conclude(struct responder *self, const struct open_collective *meeting)
{
    const uint32_t members = meeting->header.members;
    struct payload **given = NEW_UNSET(struct payload *, members);
    struct share *shares = NEW_UNSET(struct share, members);
    for (uint32_t place = 0; place < members; place++)
        given[place] = meeting->requests[place].payload;
    combine(kind_of(meeting), given, members, self->allocator, shares);
    if (self->racks) share_among_racks(self, meeting, shares);
    for (uint32_t place = 0; place < members; place++)
        answer(self, &meeting->requests[place], shares[place], NO_NODE);
    free(shares);
    free(given);
}

/* A member that will never come, or NO_NODE. */
static uint32_t find_lost(const struct responder *self, const struct open_collective *meeting)
{
    for (size_t i = 0; i < self->groups.count; i++) {
        const struct member_list *members = &self->groups.items[i];
        for (uint32_t place = 0; members->group == meeting->header.group && place < members->size;
             place++)
            if (self->peers[members->nodes[place]] != PEER_RUNNING &&
                !meeting->requests[place].payload)
                return members->nodes[place];
    }
    return NO_NODE;
}

/* True if the meeting is over. Those who come after it has failed open it anew, and fail too. */
static bool settle(struct responder *self, const struct open_collective *meeting)
{
    if (meeting->due_ns <= self->host->now_ns) {
        conclude(self, meeting);
        return true;
    }
    self->host->wake_by(self->host, meeting->due_ns);
    const uint32_t lost = meeting->header.fails_fast ? find_lost(self, meeting) : NO_NODE;
    for (uint32_t place = 0; lost != NO_NODE && place < meeting->header.members; place++)
        if (meeting->requests[place].payload)
            answer(self, &meeting->requests[place], (struct share){0}, lost);
    return lost != NO_NODE;
}

/* ---- Sends and the store ---- */

uint64_t send_stream(const struct call_header *header, uint32_t peer)
{
    return header->group ^ ((uint64_t)header->tag << 32 | peer);
}

struct payload *responder_receive(struct responder *self, const struct call_header *recv,
                                  uint32_t *peer)
{
    for (size_t i = 0; i < self->sends.count; i++) {
        const struct message request = self->sends.items[i].request;
        const struct call_header send = call_data_header(request.payload);
        int64_t *received = id_map_at(&self->sends_received, send_stream(&send, request.from));
        if (send.group != recv->group || send.tag != recv->tag || send.sequence != *received + 1 ||
            (*peer != NO_NODE && *peer != request.from) || !call_headers_agree(&send, recv))
            continue;
        ++*received;
        *peer = request.from;
        REMOVE_AT(self->sends, i);
        struct payload *data = payload_retain(request.payload);
        answer(self, &request, (struct share){0}, NO_NODE);
        return data;
    }
    return NULL;
}

static void explain_wait(struct responder *self, struct parked_request *wait)
{
    /* Each key that is set changes every explanation, which many waiters would pay for dearly. */
    enum { WAITERS_KEPT_INFORMED = 16 };
    if (wait->told && self->store_waits.count > WAITERS_KEPT_INFORMED) return;
    struct message news = message_reply(&wait->request, STATUS_STILL_WAITING);
    news.payload = key_store_explain(&self->store, wait->request.payload);
    if (!wait->told || strcmp(payload_text(wait->told), payload_text(news.payload)) != 0)
        self->host->send(self->host, &news);
    payload_replace(&wait->told, news.payload);
}

/* The newest goes first: it alone can change the store, which the others are waiting for. */
static void serve_store(struct responder *self)
{
    for (size_t i = self->store_waits.count; i-- > 0;) {
        struct parked_request *wait = &self->store_waits.items[i];
        struct payload *data = key_store_apply(&self->store, wait->request.payload);
        if (!data) {
            explain_wait(self, wait);
            continue;
        }
        answer(self, &wait->request, (struct share){data}, NO_NODE);
        payload_release(wait->told);
        REMOVE_AT(self->store_waits, i);
    }
}

/* ---- Events ---- */

void responder_take(struct responder *self, const struct message *request)
{
    if (!admit(self, request)) return;
    if (request->kind == OP_SEND) {
        park(&self->sends, request);
    } else if (request->kind == MESSAGE_STORE) {
        park(&self->store_waits, request);
        serve_store(self);
    } else {
        arrive(self, request);
    }
}

void responder_advance(struct responder *self)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->meetings.count; i++)
        if (settle(self, &self->meetings.items[i]))
            free(self->meetings.items[i].requests);
        else
            self->meetings.items[kept++] = self->meetings.items[i];
    self->meetings.count = kept;
    for (size_t i = self->sends.count; self->peers[self->node] != PEER_RUNNING && i-- > 0;) {
        const struct message *send = &self->sends.items[i].request;
        if (!call_data_header(send->payload).fails_fast) continue;
        answer(self, send, (struct share){0}, self->node);
        REMOVE_AT(self->sends, i);
    }
}

void responder_lead(struct responder *self, struct member_list members)
{
    VECTOR_PUSH(self->groups, members);
}

struct responder *responder_create(struct host *host, uint32_t node, const uint8_t *peers,
                                   int64_t hop_ns, const uint32_t *racks,
                                   struct call_allocator *allocator)
{
    struct responder *self = NEW(struct responder);
    *self = (struct responder){host, node, peers, hop_ns, racks, allocator};
    return self;
}

static void free_parked(struct parked_requests *parked)
{
    for (size_t i = 0; i < parked->count; i++) {
        payload_release(parked->items[i].request.payload);
        payload_release(parked->items[i].told);
    }
    free(parked->items);
}

void responder_destroy(struct responder *self)
{
    for (size_t i = 0; i < self->callers.count; i++) {
        const struct calling_rank *caller = &self->callers.items[i];
        for (size_t k = 0; k < caller->served.count; k++)
            payload_release(caller->served.items[k].reply.payload);
        free(caller->served.items);
    }
    for (size_t i = 0; i < self->meetings.count; i++) {
        const struct open_collective *meeting = &self->meetings.items[i];
        for (uint32_t place = 0; place < meeting->header.members; place++)
            payload_release(meeting->requests[place].payload);
        free(meeting->requests);
    }
    free_parked(&self->sends);
    free_parked(&self->store_waits);
    id_map_free(&self->sends_received);
    key_store_free(&self->store);
    free(self->groups.items);
    free(self->callers.items);
    free(self->meetings.items);
    free(self);
}
