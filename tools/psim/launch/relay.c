#include "tools/psim/launch/relay.h"

#include "src/base/fatal.h"
#include "tools/psim/launch/sightings.h"

#include <errno.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

/* Past QUEUED_MAX, a sender is made to wait, as by a full window. */
enum { READ_BYTES = 256 << 10, QUEUED_MAX = 16 << 20, GUESTS_MAX = 64 };

static const int64_t TICKET_LIFE_NS = 60 * SECOND;

struct parcel {
    TAILQ_ENTRY(parcel) entry;
    struct passage passage;
    uint64_t call;
    int64_t due_ns;
    bool is_partitioned;
    bool has_left; /* Some of it may have been written. */
    size_t size;
    size_t written;
    uint8_t bytes[];
};

/* One direction of a connection. */
struct flow {
    struct relayed *connection;
    uint32_t from, to;
    int in, out;
    struct event *readable, *writable;
    VECTOR(uint8_t) unframed;
    TAILQ_HEAD(parcel_queue, parcel) queue; /* By due time. */
    size_t queued;
    int64_t in_order_ns; /* Nothing that follows arrives sooner, unless a fault has delayed this. */
    bool is_opaque;      /* It has shown that it is not made of Paddle's frames. */
    enum { FLOW_OPEN, FLOW_ENDING, FLOW_BREAKING, FLOW_OVER } state;
};

struct relayed {
    LIST_ENTRY(relayed) entry;
    struct relay *relay;
    char ticket[TICKET_LETTERS + 1];
    int64_t expires_ns;   /* NEVER once the caller has come. */
    struct flow flows[2]; /* From the caller, and back. */
    bool is_reset;
};

/* A connection that has yet to show its ticket. */
struct relay_guest {
    struct relay *relay;
    struct event *readable; /* NULL if this place is free. */
    char ticket[TICKET_LETTERS + 1];
    size_t count;
};

struct relay {
    struct launch *launch;
    struct injector *injector;
    struct paddle_calls *calls;
    struct evconnlistener *listener;
    LIST_HEAD(, relayed) connections;
    struct relay_guest guests[GUESTS_MAX];
    size_t next_guest;
    struct relay_traffic *traffic;      /* By node. */
    double *bandwidths;                 /* By node; 0 for no limit. */
    const struct distribution *latency; /* NULL unless the scenario sets one. */
};

/* ---- The network ---- */

static int64_t carrying_ns(const struct relay *relay, uint32_t node, size_t bytes)
{
    const double bandwidth = relay->bandwidths[node];
    return bandwidth > 0 ? time_from_double((double)bytes * (double)SECOND / bandwidth) : 0;
}

static int64_t occupy(struct relay *relay, uint32_t node, enum direction direction, int64_t from_ns,
                      size_t bytes)
{
    const int64_t duration_ns = carrying_ns(relay, node, bytes);
    if (duration_ns == 0) return from_ns;
    int64_t *free_ns = &relay->traffic[node].link_free_ns[direction];
    const int64_t start_ns = MAX(from_ns, *free_ns);
    *free_ns = time_add(start_ns, duration_ns);
    return start_ns;
}

/* By the rule of a simulation: it queues for the sender's link, and then for the receiver's. */
static int64_t arrival_ns(struct relay *relay, struct flow *flow, size_t bytes, int64_t now_ns)
{
    int64_t first_ns = occupy(relay, flow->from, DIRECTION_OUT, now_ns, bytes);
    if (relay->latency) {
        struct random random =
            random_stream(relay->launch->scenario->seed, RANDOM_LATENCY, flow->from, 0);
        random.counter = relay->traffic[flow->from].latency_draws++;
        first_ns = time_add(first_ns, distribution_draw(relay->latency, &random, 0));
    }
    const int64_t last_ns = MAX(time_add(occupy(relay, flow->to, DIRECTION_IN, first_ns, bytes),
                                         carrying_ns(relay, flow->to, bytes)),
                                time_add(first_ns, carrying_ns(relay, flow->from, bytes)));
    return flow->in_order_ns = MAX(flow->in_order_ns, last_ns);
}

/* ---- Reading ---- */

static void enqueue(struct flow *flow, const struct parcel *head, const uint8_t *bytes)
{
    struct parcel *parcel = memory_resize(NULL, 1, sizeof *parcel + head->size);
    *parcel = *head;
    memcpy(parcel->bytes, bytes, head->size);
    flow->queued += parcel->size;
    struct parcel *before = TAILQ_LAST(&flow->queue, parcel_queue);
    while (before && !before->has_left && before->due_ns > parcel->due_ns)
        before = TAILQ_PREV(before, parcel_queue, entry);
    if (before)
        TAILQ_INSERT_AFTER(&flow->queue, before, parcel, entry);
    else
        TAILQ_INSERT_HEAD(&flow->queue, parcel, entry);
}

/* `frame` is NULL for opaque bytes, which keep their order whatever delays them. */
static void take(struct flow *flow, const uint8_t *bytes, size_t size,
                 const struct paddle_frame *frame, int64_t now_ns)
{
    struct relay *relay = flow->connection->relay;
    struct injector *injector = relay->injector;
    struct parcel head = {
        .passage = {flow->from, flow->to, OPAQUE_TYPE, injector->steps[flow->from]}, .size = size};
    int64_t held_ns = now_ns;
    if (frame) {
        const struct child *sender = injector->children[flow->from];
        const enum child_state before = sender ? sender->state : CHILD_RUNNING;
        head.call = frame->call;
        paddle_calls_read(relay->calls, flow->connection, frame, &head.passage, now_ns);
        injector_at_message(injector, flow->from, &head.passage, true, now_ns);
        /* A fault that comes "before" it is too late for the sender, and so holds it here. */
        if (sender && sender->state != before) {
            if (sender->state == CHILD_CRASHED) return;
            held_ns = sender->resumes_ns;
        }
    }
    const struct passage_fate fate = injector_strike(injector, &head.passage, now_ns);
    const int64_t due_ns = MAX(held_ns, arrival_ns(relay, flow, size, now_ns));
    flow->connection->is_reset |= fate.resets;
    for (uint32_t copy = 0; copy < fate.copies; copy++) {
        if (fate.delays_ns[copy] == NEVER) continue;
        head.due_ns = time_add(due_ns, fate.delays_ns[copy]);
        head.is_partitioned = injector_blocks(injector, &head.passage, true, now_ns);
        if (head.passage.type == OPAQUE_TYPE) flow->in_order_ns = head.due_ns;
        enqueue(flow, &head, bytes);
    }
    if (frame) injector_at_message(injector, flow->from, &head.passage, false, now_ns);
}

static void take_unframed(struct flow *flow, int64_t now_ns)
{
    const bool is_from_caller = flow == &flow->connection->flows[0];
    const uint8_t *next = flow->unframed.items;
    size_t left = flow->unframed.count;
    while (left > 0 && !flow->connection->is_reset) {
        size_t size = flow->is_opaque ? 0 : paddle_frame_size(next, left);
        if (size > left && flow->state == FLOW_OPEN) break;
        struct paddle_frame frame;
        flow->is_opaque = size == 0 || size > left || !paddle_frame_read(next, size, &frame) ||
                          frame.is_reply == is_from_caller;
        if (flow->is_opaque) size = left;
        if (flow->is_opaque && is_from_caller) flow->connection->flows[1].is_opaque = true;
        take(flow, next, size, flow->is_opaque ? NULL : &frame, now_ns);
        next += size;
        left -= size;
    }
    if (next != flow->unframed.items) memmove(flow->unframed.items, next, left);
    flow->unframed.count = left;
}

static int64_t advance_connection(struct relayed *connection, int64_t now_ns);

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct flow *flow = context;
    struct relay *relay = flow->connection->relay;
    VECTOR_RESERVE(flow->unframed, flow->unframed.count + READ_BYTES);
    const ssize_t count = recv(fd, flow->unframed.items + flow->unframed.count, READ_BYTES, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    const int64_t now_ns = launch_now_ns(relay->launch);
    if (count > 0) {
        flow->unframed.count += (size_t)count;
        relay->traffic[flow->from].moved_ns = now_ns;
        relay->traffic[flow->from].unanswered = flow->to;
    } else {
        flow->state = count == 0 ? FLOW_ENDING : FLOW_BREAKING;
    }
    take_unframed(flow, now_ns);
    if (count <= 0) arrival_ns(relay, flow, 0, now_ns);
    advance_connection(flow->connection, now_ns);
}

/* ---- Writing ---- */

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct relayed *connection = ((struct flow *)context)->connection;
    advance_connection(connection, launch_now_ns(connection->relay->launch));
}

static void remove_first(struct flow *flow)
{
    struct parcel *parcel = TAILQ_FIRST(&flow->queue);
    TAILQ_REMOVE(&flow->queue, parcel, entry);
    ASSERT(TAILQ_FIRST(&flow->queue) != parcel);
    flow->queued -= parcel->size;
    free(parcel);
}

static void announce(struct flow *flow, struct parcel *parcel, int64_t now_ns)
{
    struct relay *relay = flow->connection->relay;
    parcel->has_left = true;
    if (parcel->passage.type == OPAQUE_TYPE) return;
    injector_at_message(relay->injector, flow->to, &parcel->passage, true, now_ns);
    const struct child *receiver = relay->injector->children[flow->to];
    if (!receiver || receiver->state != CHILD_CRASHED)
        paddle_calls_deliver(relay->calls, flow->connection, parcel->call, &parcel->passage,
                             now_ns);
    /* A signal takes longer than the message would, and must come first. */
    if (receiver && receiver->state != CHILD_RUNNING) parcel->due_ns = now_ns + 20 * MILLISECOND;
}

/* False if the socket takes no more for now. */
static bool write_first(struct flow *flow, int64_t now_ns)
{
    struct relay *relay = flow->connection->relay;
    struct parcel *parcel = TAILQ_FIRST(&flow->queue);
    const ssize_t count = send(flow->out, parcel->bytes + parcel->written,
                               parcel->size - parcel->written, MSG_NOSIGNAL);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (count < 0) { /* The receiver has gone, which the other direction is about to find. */
        while (!TAILQ_EMPTY(&flow->queue)) remove_first(flow);
        flow->state = FLOW_OVER;
        return true;
    }
    struct relay_traffic *traffic = &relay->traffic[flow->to];
    traffic->moved_ns = now_ns;
    if (traffic->unanswered == flow->from) traffic->unanswered = NO_NODE;
    parcel->written += (size_t)count;
    if (parcel->written < parcel->size) return false;
    if (parcel->passage.type != OPAQUE_TYPE)
        injector_at_message(relay->injector, flow->to, &parcel->passage, false, now_ns);
    remove_first(flow);
    return true;
}

static int64_t flush(struct flow *flow, int64_t now_ns)
{
    struct injector *injector = flow->connection->relay->injector;
    for (struct parcel *parcel; (parcel = TAILQ_FIRST(&flow->queue));) {
        if (parcel->is_partitioned && injector_blocks(injector, &parcel->passage, false, now_ns))
            return NEVER;
        /* A frame counts as delivered only once its receiver can read it. */
        const struct child *receiver = injector->children[flow->to];
        if (parcel->passage.type != OPAQUE_TYPE && receiver && receiver->state == CHILD_PAUSED &&
            !receiver->is_dismissed)
            return NEVER;
        if (parcel->due_ns <= now_ns && !parcel->has_left) announce(flow, parcel, now_ns);
        if (parcel->due_ns > now_ns) return parcel->due_ns;
        if (write_first(flow, now_ns)) continue;
        event_add(flow->writable, NULL);
        return NEVER;
    }
    const struct passage news = {flow->from, flow->to, OPAQUE_TYPE};
    if (flow->state == FLOW_OPEN || flow->state == FLOW_OVER ||
        injector_blocks(injector, &news, false, now_ns))
        return NEVER;
    if (flow->in_order_ns > now_ns) return flow->in_order_ns;
    if (flow->state == FLOW_ENDING) shutdown(flow->out, SHUT_WR);
    flow->connection->is_reset |= flow->state == FLOW_BREAKING;
    flow->state = FLOW_OVER;
    /* No call that is open on it can be answered any more, or is still awaited. */
    paddle_calls_break(flow->connection->relay->calls, flow->connection->flows[0].from,
                       flow->connection);
    return NEVER;
}

static void close_connection(struct relayed *connection)
{
    struct relay *relay = connection->relay;
    paddle_calls_break(relay->calls, connection->flows[0].from, connection);
    for (struct flow *flow = connection->flows; flow < connection->flows + 2; flow++) {
        if (flow->readable) event_free(flow->readable);
        if (flow->writable) event_free(flow->writable);
        while (!TAILQ_EMPTY(&flow->queue)) remove_first(flow);
        free(flow->unframed.items);
        relay->traffic[flow->from].connections--;
    }
    for (struct flow *flow = connection->flows; flow < connection->flows + 2; flow++) {
        if (flow->in < 0) continue;
        if (connection->is_reset)
            setsockopt(flow->in, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                       sizeof(struct linger));
        close(flow->in);
    }
    LIST_REMOVE(connection, entry);
    free(connection);
}

/* It may be closed on return. */
static int64_t advance_connection(struct relayed *connection, int64_t now_ns)
{
    struct flow *flows = connection->flows;
    int64_t next_ns = connection->expires_ns;
    for (struct flow *flow = flows; flow < flows + 2 && connection->expires_ns == NEVER; flow++) {
        const int64_t flow_ns = connection->is_reset ? NEVER : flush(flow, now_ns);
        next_ns = MIN(next_ns, flow_ns);
        if (flow->state == FLOW_OPEN && flow->queued < QUEUED_MAX)
            event_add(flow->readable, NULL);
        else
            event_del(flow->readable);
    }
    const bool is_over = connection->is_reset || now_ns >= connection->expires_ns ||
                         (flows[0].state == FLOW_OVER && flows[1].state == FLOW_OVER);
    if (is_over) close_connection(connection);
    return is_over ? NEVER : next_ns;
}

int64_t relay_advance(struct relay *relay, int64_t now_ns)
{
    int64_t next_ns = NEVER;
    for (struct relayed *each = LIST_FIRST(&relay->connections), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        const int64_t connection_ns = advance_connection(each, now_ns);
        next_ns = MIN(next_ns, connection_ns);
    }
    return next_ns;
}

/* ---- Connecting ---- */

void relay_expect(struct relay *relay, uint32_t caller, uint32_t callee, int socket,
                  char ticket[TICKET_LETTERS + 1])
{
    struct relayed *connection = NEW(struct relayed);
    const int64_t now_ns = launch_now_ns(relay->launch);
    uint8_t bits[TICKET_LETTERS];
    evutil_secure_rng_get_bytes(bits, sizeof bits);
    for (size_t i = 0; i < TICKET_LETTERS; i++) connection->ticket[i] = (char)('a' + bits[i] % 16);
    memcpy(ticket, connection->ticket, sizeof connection->ticket);
    connection->relay = relay;
    connection->expires_ns = now_ns + TICKET_LIFE_NS;
    connection->flows[0] = (struct flow){connection, caller, callee, -1, socket};
    connection->flows[1] = (struct flow){connection, callee, caller, socket, -1};
    for (struct flow *flow = connection->flows; flow < connection->flows + 2; flow++) {
        TAILQ_INIT(&flow->queue);
        flow->is_opaque = relay->launch->settings.is_collective;
        relay->traffic[flow->from].connections++;
        relay->traffic[flow->from].moved_ns = now_ns;
    }
    LIST_INSERT_HEAD(&relay->connections, connection, entry);
}

static bool admit(struct relay *relay, const char *ticket, int fd)
{
    struct relayed *connection = LIST_FIRST(&relay->connections);
    while (connection &&
           (connection->expires_ns == NEVER || strcmp(connection->ticket, ticket) != 0))
        connection = LIST_NEXT(connection, entry);
    if (!connection) return false;
    struct event_base *base = relay->launch->loop->base;
    connection->expires_ns = NEVER;
    connection->flows[0].in = connection->flows[1].out = fd;
    for (struct flow *flow = connection->flows; flow < connection->flows + 2; flow++) {
        /* Or a small message would wait 40 ms for an acknowledgement. */
        setsockopt(flow->out, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        flow->readable = event_new(base, flow->in, EV_READ | EV_PERSIST, on_readable, flow);
        flow->writable = event_new(base, flow->out, EV_WRITE, on_writable, flow);
        event_add(flow->readable, NULL);
    }
    return true;
}

static void dismiss_guest(struct relay_guest *guest)
{
    if (!guest->readable) return;
    const int fd = event_get_fd(guest->readable);
    event_free(guest->readable);
    guest->readable = NULL;
    if (!admit(guest->relay, guest->ticket, fd)) close(fd);
}

static void on_ticket(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct relay_guest *guest = context;
    const ssize_t count = recv(fd, guest->ticket + guest->count, TICKET_LETTERS - guest->count, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    guest->count += (size_t)MAX(count, 0);
    if (count <= 0 || guest->count == TICKET_LETTERS) dismiss_guest(guest);
}

/* Connections that say nothing make room, the oldest first. */
static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
                      int size, void *context)
{
    (void)address, (void)size;
    struct relay *relay = context;
    struct relay_guest *guest = &relay->guests[relay->next_guest++ % GUESTS_MAX];
    if (guest->readable) on_ticket(event_get_fd(guest->readable), EV_READ, guest);
    dismiss_guest(guest);
    *guest = (struct relay_guest){relay, event_new(evconnlistener_get_base(listener), fd,
                                                   EV_READ | EV_PERSIST, on_ticket, guest)};
    event_add(guest->readable, NULL);
}

static void read_network(struct relay *relay, const struct scenario *scenario)
{
    if (scenario_sets(scenario, "network", "latency")) relay->latency = &scenario->latency;
    free(relay->bandwidths);
    relay->bandwidths = scenario_list_bandwidths(scenario);
}

struct relay *relay_create(struct injector *injector, struct paddle_calls *calls)
{
    struct launch *launch = injector->launch;
    const size_t nodes = launch->roster.members.count;
    const struct sockaddr_in loopback = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    struct relay *relay = NEW(struct relay);
    relay->listener = loop_listen(launch->loop, &loopback, sizeof loopback, on_accept, relay);
    if (!relay->listener) {
        free(relay);
        return NULL;
    }
    relay->launch = launch;
    relay->injector = injector;
    relay->calls = calls;
    relay->traffic = NEW_ARRAY(struct relay_traffic, nodes);
    relay->bandwidths = NEW_ARRAY(double, nodes);
    for (size_t node = 0; node < nodes; node++) relay->traffic[node].unanswered = NO_NODE;
    if (launch->scenario) read_network(relay, launch->scenario);
    return relay;
}

void relay_destroy(struct relay *relay)
{
    if (!relay) return;
    for (size_t i = 0; i < GUESTS_MAX; i++) dismiss_guest(&relay->guests[i]);
    for (struct relayed *each = LIST_FIRST(&relay->connections), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        close_connection(each);
    }
    evconnlistener_free(relay->listener);
    free(relay->traffic);
    free(relay->bandwidths);
    free(relay);
}

uint16_t relay_port(const struct relay *relay)
{
    struct sockaddr_in address = {0};
    getsockname(evconnlistener_get_fd(relay->listener), (struct sockaddr *)&address,
                &(socklen_t){sizeof address});
    return ntohs(address.sin_port);
}

const struct relay_traffic *relay_traffic(const struct relay *relay, uint32_t node)
{
    return &relay->traffic[node];
}

uint32_t relay_only_peer(const struct relay *relay, uint32_t node)
{
    uint32_t peer = NO_NODE;
    for (const struct relayed *each = LIST_FIRST(&relay->connections); each;
         each = LIST_NEXT(each, entry))
        for (const struct flow *flow = each->flows; flow < each->flows + 2; flow++) {
            if (flow->from != node) continue;
            if (peer != NO_NODE && peer != flow->to) return NO_NODE;
            peer = flow->to;
        }
    return peer;
}
