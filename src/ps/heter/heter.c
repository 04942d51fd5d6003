#include "src/ps/heter/heter.h"

#include "src/base/fifo.h"
#include "src/base/id_map.h"
#include "src/base/memory.h"
#include "src/model/gradient.h"

struct queued_request {
    struct message request;
    int64_t queued_ns;
    int64_t started_ns;
};

struct profile {
    bool is_on;
    int64_t started_ns;
    int64_t figures[PROFILE_FIGURES];
};

struct heter {
    struct node node;
    struct fifo queue;     /* Of struct queued_request; the first is being worked on. */
    struct id_map stopped; /* Its own trainers -> 1 once they have said stop. */
    uint32_t stopped_count;
    struct profile profile;
    struct id_map commands; /* Sender -> incarnation and sequence of its newest command. */
};

struct dense_task {
    struct task task;
    const struct model *model;
    struct payload *activations;
    struct payload *gradient;
};

static void run_task(struct task *base)
{
    struct dense_task *task = OWNER(base, struct dense_task, task);
    task->gradient =
        gradient_dense(task->model, payload_dense(task->activations), task->activations);
}

static void destroy_task(struct task *base)
{
    struct dense_task *task = OWNER(base, struct dense_task, task);
    payload_release(task->activations);
    payload_release(task->gradient);
    free(task);
}

static void work_on_first(struct heter *heter)
{
    struct host *host = heter->node.host;
    struct queued_request *first = fifo_at(&heter->queue, 0);
    struct work work = {.kind = DURATION_COMPUTE};
    if (first->request.payload) {
        struct dense_task *task = NEW(struct dense_task);
        *task = (struct dense_task){{run_task, destroy_task},
                                    heter->node.job->model,
                                    payload_retain(first->request.payload),
                                    NULL};
        work.task = &task->task;
    }
    OBSERVE(host, OBS_STEP, .step = first->request.step);
    first->started_ns = host->now_ns;
    work.duration_ns = host->draw(host, DURATION_COMPUTE);
    host->start_work(host, &work);
}

static void work_done(struct node *node, uint32_t token, struct task *task)
{
    (void)token;
    struct heter *heter = OWNER(node, struct heter, node);
    struct queued_request done;
    fifo_pop(&heter->queue, &done);
    payload_release(done.request.payload);
    if (heter->profile.is_on) {
        heter->profile.figures[PROFILE_MICRO_BATCHES]++;
        heter->profile.figures[PROFILE_COMPUTING] += node->host->now_ns - done.started_ns;
        heter->profile.figures[PROFILE_QUEUED] += done.started_ns - done.queued_ns;
    }
    struct message reply = message_reply(&done.request, STATUS_OK);
    if (task) {
        reply.payload = OWNER(task, struct dense_task, task)->gradient;
        reply.wire_bytes = reply.payload->shape.inputs * sizeof(float);
    }
    if (reply.micro_batch + 1 == node->job->heter.micro_batches)
        reply.wire_bytes += layout_dense_bytes(&node->job->whole);
    node->host->send(node->host, &reply);
    if (heter->queue.count > 0)
        work_on_first(heter);
    else
        OBSERVE(node->host, OBS_IDLE);
}

static bool serves(const struct heter *heter, uint32_t trainer_node)
{
    const struct cluster *cluster = &heter->node.job->cluster;
    return cluster_index(cluster, trainer_node) % cluster->heters ==
           cluster_index(cluster, heter->node.id);
}

/* A rollback calls finished trainers back, so a stop can be withdrawn. */
static void set_stopped(struct heter *heter, uint32_t trainer_node, bool is_stopped)
{
    const struct cluster *cluster = &heter->node.job->cluster;
    if (id_map_get(&heter->stopped, trainer_node) == is_stopped) return;
    *id_map_at(&heter->stopped, trainer_node) = is_stopped;
    heter->stopped_count += is_stopped ? 1 : -1U;
    const uint32_t index = cluster_index(cluster, heter->node.id);
    const uint32_t own_trainers =
        (cluster->trainers + cluster->heters - 1 - index) / cluster->heters;
    if (heter->stopped_count == own_trainers) OBSERVE(heter->node.host, OBS_FINISHED);
}

/* A micro-batch changes nothing here, so one whose answer was lost is simply run again. */
static void enqueue(struct heter *heter, const struct message *request)
{
    struct host *host = heter->node.host;
    for (size_t i = heter->queue.count; i-- > 0;) {
        const struct queued_request *queued = fifo_at(&heter->queue, i);
        if (!message_same_call(&queued->request, request)) continue;
        host_reply(host, request, STATUS_STILL_WAITING);
        return;
    }
    set_stopped(heter, request->from, false);
    payload_retain(request->payload);
    fifo_push(&heter->queue, &(struct queued_request){*request, host->now_ns, 0});
    if (heter->queue.count == 1) work_on_first(heter);
}

static void stop_profiler(struct node *node)
{
    struct profile *profile = &OWNER(node, struct heter, node)->profile;
    if (!profile->is_on) return;
    profile->figures[PROFILE_SPAN] = node->host->now_ns - profile->started_ns;
    for (size_t figure = 0; figure < COUNT_OF(profile->figures); figure++)
        OBSERVE(node->host, OBS_PROFILED, .figure = (uint8_t)figure,
                .amount = profile->figures[figure]);
    *profile = (struct profile){0};
}

static enum status obey(struct heter *heter, const struct message *command)
{
    const bool is_profiler =
        command->operation == COMMAND_START_PROFILER || command->operation == COMMAND_STOP_PROFILER;
    const bool is_from_chief = cluster_index(&heter->node.job->cluster, command->from) == 0;
    if (command->operation != COMMAND_STOP && !(is_profiler && is_from_chief)) return STATUS_FAILED;

    int64_t *newest = id_map_at(&heter->commands, command->from);
    const int64_t this = (int64_t)command->incarnation << 32 | command->sequence;
    if (this <= *newest) return STATUS_OK;
    *newest = this;
    if (command->operation == COMMAND_START_PROFILER && !heter->profile.is_on)
        heter->profile = (struct profile){.is_on = true, .started_ns = heter->node.host->now_ns};
    if (command->operation != COMMAND_START_PROFILER && is_from_chief) stop_profiler(&heter->node);
    if (command->operation == COMMAND_STOP && serves(heter, command->from))
        set_stopped(heter, command->from, true);
    return STATUS_OK;
}

static void receive(struct node *node, const struct message *request)
{
    struct heter *heter = OWNER(node, struct heter, node);
    if (request->kind == MESSAGE_HETER && request->operation == HETER_FORWARD_BACKWARD)
        enqueue(heter, request);
    else
        host_reply(node->host, request,
                   request->kind == MESSAGE_COMMAND ? obey(heter, request) : STATUS_FAILED);
}

static void start(struct node *node)
{
    OBSERVE(node->host, OBS_IDLE);
}

static void destroy(struct node *node)
{
    struct heter *heter = OWNER(node, struct heter, node);
    for (struct queued_request queued; fifo_pop(&heter->queue, &queued);)
        payload_release(queued.request.payload);
    fifo_free(&heter->queue);
    id_map_free(&heter->stopped);
    id_map_free(&heter->commands);
    free(heter);
}

struct node *heter_create(struct node identity)
{
    static const struct node_type type = {.start = start,
                                          .receive = receive,
                                          .work_done = work_done,
                                          .dump_state = stop_profiler,
                                          .destroy = destroy};
    struct heter *heter = NEW(struct heter);
    heter->node = identity;
    heter->node.type = &type;
    /* Bounded by the micro-batches that its trainers have outstanding. */
    heter->queue = fifo_make(sizeof(struct queued_request), SIZE_MAX);
    return &heter->node;
}
