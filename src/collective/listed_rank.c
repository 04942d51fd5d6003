#include "src/collective/listed_rank.h"

#include "src/base/duration.h"
#include "src/base/id_map.h"
#include "src/collective/collective_protocol.h"

struct listed_rank {
    struct node node;
    const struct listed_job *job;
    struct rank_endpoint *endpoint;
    struct id_map group_ids; /* By place in the list. */
    size_t next;             /* In its program. */
    uint32_t step;
    uint32_t updates;
    bool has_ended;
};

static struct listed_rank *self_of(struct node *node)
{
    return OWNER(node, struct listed_rank, node);
}

/* NULL after the last. */
static const struct listed_call *next_call(const struct listed_rank *self)
{
    const struct call_list *list = self->job->list;
    const struct rank_program *program = &list->programs[self->node.id];
    return self->next < program->calls.count ? &list->calls.items[program->calls.items[self->next]]
                                             : NULL;
}

static void work_towards_call(struct listed_rank *self)
{
    struct host *host = self->node.host;
    const struct listed_call *call = next_call(self);
    if (self->step > 0 && (!call || call->step != self->step))
        OBSERVE(host, OBS_UPDATED, .step = ++self->updates);
    if (!call) {
        self->has_ended = true;
        OBSERVE(host, OBS_FINISHED, .step = self->step);
        if (self->job->fails_fast) endpoint_close(self->endpoint, false);
        return;
    }
    if (call->step != self->step) OBSERVE(host, OBS_STEP, .step = self->step = call->step);
    const double pace =
        (double)host->draw(host, DURATION_COMPUTE) / (double)MAX(1, self->job->usual_compute_ns);
    host->start_work(host, &(struct work){DURATION_COMPUTE, .duration_ns = time_from_double(
                                                                pace * (double)call->compute_ns)});
}

static void take_results(struct listed_rank *self)
{
    for (struct call_result result; endpoint_take_result(self->endpoint, &result);) {
        payload_release(result.data);
        if (self->has_ended) continue;
        self->has_ended = result.has_failed;
        self->next++;
        result.has_failed ? OBSERVE(self->node.host, OBS_ABORTED) : work_towards_call(self);
    }
}

static void work_done(struct node *node, uint32_t token, struct task *task)
{
    (void)token, (void)task;
    struct listed_rank *self = self_of(node);
    const struct listed_call *call = next_call(self);
    if (self->has_ended) return;
    struct call_request request = {call->operation, call->peer, self->job->timeout_ns,
                                   self->job->fails_fast, .step = call->step};
    request.operation.group = (uint64_t)id_map_get(&self->group_ids, call->operation.group);
    endpoint_await(self->endpoint, endpoint_issue(self->endpoint, &request), 0);
    take_results(self);
}

static void start(struct node *node)
{
    struct listed_rank *self = self_of(node);
    const struct call_list *list = self->job->list;
    const struct rank_program *program = &list->programs[node->id];
    for (size_t i = 0; i < program->calls.count; i++) {
        const uint64_t group = list->calls.items[program->calls.items[i]].operation.group;
        int64_t *id = id_map_at(&self->group_ids, group);
        if (*id == 0) *id = (int64_t)endpoint_join(self->endpoint, &list->groups.items[group]);
    }
    work_towards_call(self);
}

static void receive(struct node *node, const struct message *message)
{
    endpoint_receive(self_of(node)->endpoint, message);
    take_results(self_of(node));
}

static void wake(struct node *node)
{
    endpoint_wake(self_of(node)->endpoint);
    take_results(self_of(node));
}

static void leave(struct node *node)
{
    struct listed_rank *self = self_of(node);
    self->next = SIZE_MAX - 1;
    if (!self->has_ended) work_towards_call(self);
}

static void crash(struct node *node)
{
    if (self_of(node)->job->fails_fast) endpoint_close(self_of(node)->endpoint, true);
}

static void dump_state(struct node *node)
{
    (void)node; /* It has no parameters. */
}

static void destroy(struct node *node)
{
    endpoint_destroy(self_of(node)->endpoint);
    id_map_free(&self_of(node)->group_ids);
    free(self_of(node));
}

static struct node *create_node(const struct workload *workload, struct node identity)
{
    static const struct node_type type = {start, receive,    wake,    work_done,
                                          leave, dump_state, destroy, crash};
    struct listed_rank *self = NEW(struct listed_rank);
    *self = (struct listed_rank){identity, workload->context};
    self->node.type = &type;
    self->endpoint = endpoint_create(identity.host, identity.id, self->job->endpoint);
    return &self->node;
}

struct workload listed_workload(struct listed_job *job)
{
    return (struct workload){.context = job,
                             .protocol = &COLLECTIVE_PROTOCOL,
                             .cluster.trainers = job->list->ranks,
                             .hubs = 1,
                             .create_node = create_node,
                             .create_completion = collective_completion_create};
}
