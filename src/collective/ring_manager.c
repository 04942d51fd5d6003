/* The rendezvous of an elastic ring. A join opens it: the manager recalls the members, waits for
 * them until the timeout, evicts the missing, and tells those that came who is in the new ring and
 * whose parameters it goes on from. It alone forms rings, so there are never two. */
#include "src/base/duration.h"
#include "src/collective/ring.h"

struct applicant {
    struct message join; /* Its newest. */
    uint32_t formed_as;  /* Its incarnation when the ring last formed. */
    uint32_t placed_in;  /* The epoch that answered `join`, or 0. */
    bool was_in_ring;
    bool held_parameters; /* Then. */
    bool is_member;
    bool is_waiting;
    bool is_known; /* It has been a member. */
};

struct ring_manager {
    struct node node;
    struct rpc rpc;
    struct applicant *trainers;
    struct payload *ring;
    struct message source; /* The join of the trainer that the ring went on from. */
    uint32_t epoch;
    uint32_t members;
    uint32_t waiting;
    int64_t opened_ns; /* NEVER unless trainers are waiting. */
    int64_t closes_ns;
    bool has_recalled;
    bool has_timed_out; /* A trainer has, and has said so. */
    bool is_over;
};

static struct ring_manager *as_manager(struct node *node)
{
    return OWNER(node, struct ring_manager, node);
}

static bool is_further(const struct message *a, const struct message *b)
{
    return a->version != b->version ? a->version > b->version : a->step > b->step;
}

/* One that was evicted or has restarted may be far behind what the ring has done since. A member
 * that has yet to copy them is at most a step behind, since the ring has waited for it. */
static bool holds_parameters(const struct ring_manager *self, const struct applicant *trainer)
{
    if (self->epoch == 0) return true;
    return trainer->was_in_ring && trainer->join.incarnation == trainer->formed_as &&
           (trainer->held_parameters || !is_further(&self->source, &trainer->join));
}

static const struct message *find_source(const struct ring_manager *self)
{
    const struct message *source = NULL;
    for (uint32_t t = 0; t < self->node.job->cluster.trainers; t++) {
        const struct applicant *trainer = &self->trainers[t];
        if (trainer->is_waiting && holds_parameters(self, trainer) &&
            (!source || is_further(&trainer->join, source)))
            source = &trainer->join;
    }
    return source;
}

static void answer(struct ring_manager *self, const struct message *join)
{
    struct message reply = message_reply(join, STATUS_OK);
    reply.step = self->source.step;
    reply.table = self->source.version;
    reply.operation = self->source.from;
    reply.version = self->epoch;
    reply.payload = self->ring;
    self->node.host->send(self->node.host, &reply);
}

static void form(struct ring_manager *self, const struct message *source)
{
    const uint32_t trainers = self->node.job->cluster.trainers;
    for (uint32_t t = 0; t < trainers; t++)
        self->trainers[t].held_parameters = holds_parameters(self, &self->trainers[t]);
    self->source = *source;
    self->epoch++;
    payload_replace(&self->ring, payload_new((struct payload_shape){.ids = self->waiting}));
    uint64_t *next = payload_ids(self->ring);
    for (uint32_t t = 0; t < trainers; t++) {
        struct applicant *trainer = &self->trainers[t];
        if (trainer->is_member && !trainer->is_waiting)
            OBSERVE(self->node.host, OBS_EVICTED, .peer = t, .point = AT_RENDEZVOUS);
        trainer->was_in_ring = trainer->is_member = trainer->is_waiting;
        trainer->is_waiting = false;
        if (!trainer->is_member) continue;
        trainer->formed_as = trainer->join.incarnation;
        trainer->placed_in = self->epoch;
        *next++ = t;
    }
    OBSERVE(self->node.host, OBS_OPENED, .step = source->step + 1, .point = AT_RENDEZVOUS);
    self->members = self->waiting;
    self->waiting = 0;
    self->opened_ns = self->closes_ns = NEVER;
    self->has_recalled = self->has_timed_out = false;
    for (uint32_t t = 0; t < trainers; t++)
        if (self->trainers[t].is_member) answer(self, &self->trainers[t].join);
}

static void close_rendezvous(struct ring_manager *self)
{
    struct host *host = self->node.host;
    const struct message *source = find_source(self);
    const bool is_short = self->waiting < self->members;
    const bool goes_on = source && (!is_short || job_is_tolerant(self->node.job));
    if (is_short && (!self->has_timed_out || !goes_on))
        OBSERVE(host, OBS_TIMED_OUT, .point = AT_RENDEZVOUS, .since_ns = self->opened_ns,
                .step = (source ? source : &self->source)->step + 1);
    self->is_over = !goes_on || source->operation == JOIN_AT_THE_END;
    if (!self->is_over)
        form(self, source);
    else if (goes_on)
        OBSERVE(host, OBS_FINISHED, .step = source->step);
    else if (is_short)
        OBSERVE(host, OBS_ABORTED);
    else /* All have come, and none has the parameters. */
        for (uint32_t t = 0; t < self->node.job->cluster.trainers; t++)
            if (self->trainers[t].is_waiting)
                host_reply(host, &self->trainers[t].join, STATUS_FAILED);
}

static void admit(struct ring_manager *self, uint32_t trainer)
{
    self->members += !self->trainers[trainer].is_member;
    self->trainers[trainer].is_member = self->trainers[trainer].is_known = true;
    OBSERVE(self->node.host, OBS_JOINED, .peer = trainer,
            .step = self->trainers[trainer].join.step);
}

/* One that does not hear of it times out, and comes by itself. */
static void recalled(void *context, const struct message *reply)
{
    (void)context, (void)reply;
}

static void recall(struct ring_manager *self)
{
    const struct job *job = self->node.job;
    struct message command = {
        .kind = MESSAGE_COMMAND, .operation = COMMAND_RECALL, .version = self->epoch};
    self->has_recalled = true;
    for (command.to = 0; command.to < job->cluster.trainers; command.to++) {
        const struct applicant *trainer = &self->trainers[command.to];
        /* Those that are planned to start together come into the ring together. */
        if (!trainer->is_known && !job_excuses(job, command.to, self->node.host->now_ns))
            admit(self, command.to);
        if (trainer->was_in_ring && !trainer->is_waiting)
            rpc_call(&self->rpc, &self->node, &command, &job->rpc, recalled, self);
    }
}

static void arrive(struct ring_manager *self, struct applicant *trainer, const struct message *join)
{
    const struct job *job = self->node.job;
    struct host *host = self->node.host;
    const bool is_new_life = join->incarnation > trainer->join.incarnation;
    const bool is_in_ring = trainer->was_in_ring && join->version == self->epoch;
    trainer->join = *join;
    trainer->placed_in = 0;
    if (!trainer->is_member || is_new_life) admit(self, join->from);
    self->waiting += !trainer->is_waiting;
    trainer->is_waiting = true;
    OBSERVE(host, OBS_ARRIVED, .peer = join->from, .step = join->step + 1, .point = AT_RENDEZVOUS);
    if (self->opened_ns == NEVER) {
        /* The missing have had their time then, and the rest only need to hear the recall. */
        self->has_timed_out = is_in_ring && join->operation == JOIN_AFTER_TIMEOUT;
        self->opened_ns = host->now_ns;
        self->closes_ns = time_add(host->now_ns, self->has_timed_out ? job->manager.last_call_ns
                                                                     : job->barrier.timeout_ns);
        host->wake_by(host, self->closes_ns);
    }
    if (!self->has_recalled && !(is_in_ring && join->operation == JOIN_AT_THE_END)) recall(self);
    if (self->waiting == self->members) close_rendezvous(self);
}

static void receive(struct node *node, const struct message *message)
{
    struct ring_manager *self = as_manager(node);
    if (self->is_over) return;
    if (message->is_reply) {
        rpc_receive(&self->rpc, node, message);
        return;
    }
    struct applicant *trainer = &self->trainers[message->from];
    const struct message *known = &trainer->join;
    if (message->incarnation != known->incarnation ? message->incarnation > known->incarnation
                                                   : message->sequence > known->sequence)
        arrive(self, trainer, message);
    else if (!message_same_call(message, known))
        return;
    else if (trainer->placed_in == self->epoch && self->opened_ns == NEVER)
        answer(self, message);
    else /* What an answered join says of the trainer may no longer be true. */
        host_reply(node->host, message, trainer->is_waiting ? STATUS_STILL_WAITING : STATUS_REJOIN);
}

static void wake(struct node *node)
{
    struct ring_manager *self = as_manager(node);
    if (self->is_over) return;
    rpc_wake(&self->rpc, node);
    if (self->closes_ns > node->host->now_ns)
        node->host->wake_by(node->host, self->closes_ns);
    else
        close_rendezvous(self);
}

static void start(struct node *node)
{
    for (uint32_t t = 0; t < node->job->cluster.trainers; t++)
        if (job_excuses(node->job, t, node->host->now_ns))
            OBSERVE(node->host, OBS_EXCUSED, .peer = t);
}

static void destroy(struct node *node)
{
    struct ring_manager *self = as_manager(node);
    rpc_free(&self->rpc);
    payload_release(self->ring);
    free(self->trainers);
    free(self);
}

struct node *ring_manager_create(struct node identity)
{
    static const struct node_type type = {
        .start = start, .receive = receive, .wake = wake, .destroy = destroy};
    struct ring_manager *self = NEW(struct ring_manager);
    self->node = identity;
    self->node.type = &type;
    self->trainers = NEW_ARRAY(struct applicant, identity.job->cluster.trainers);
    self->opened_ns = self->closes_ns = NEVER;
    return &self->node;
}
