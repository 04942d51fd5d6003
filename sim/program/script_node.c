#include "sim/program/script_node.h"

#include "sim/system/affinity.h"
#include "src/base/duration.h"

#include <string.h>

static struct script_node *self_of(struct node *node)
{
    return OWNER(node, struct script_node, base);
}

static const struct fork_server *server_of(const struct script_node *self)
{
    return &self->job->plan->script->server;
}

static void free_request(struct script_request *request)
{
    json_decref(request->fields);
    payload_release(request->data);
    *request = (struct script_request){0};
}

/* ---- The ways in which it ends ---- */

void script_finish(struct script_node *self)
{
    OBSERVE(self->base.host, OBS_FINISHED, .step = self->updates);
    endpoint_close(self->endpoint, false);
}

/* As torchrun does, the first rank that fails ends the job. */
void script_end(struct script_node *self, const char *error, const json_t *stack)
{
    fork_server_end(server_of(self), &self->process, false);
    self->state = SCRIPT_OVER;
    if (!error) {
        script_finish(self);
        return;
    }
    script_stand(self, STANDING_RAISED, stack, error);
    OBSERVE(self->base.host, OBS_ABORTED);
}

static void mourn(struct script_node *self)
{
    const int status = fork_server_end(server_of(self), &self->process, true);
    char *error = exit_status_describe(status);
    script_end(self, status == 0 ? NULL : error, NULL);
    free(error);
}

/* A step begins with the first sign of it, so that a job of N steps has no step N + 1 unless it
 * does something after them. */
static bool begin_step(struct script_node *self)
{
    if (self->step > self->updates) return false;
    OBSERVE(self->base.host, OBS_STEP, .step = ++self->step);
    return true;
}

static void give_up_on(struct script_node *self, enum rank_state state)
{
    if (state != RANK_INTERRUPTED) {
        json_t *stack = fork_server_stack(server_of(self), self->process);
        begin_step(self);
        script_stand(self, state == RANK_BLOCKED ? STANDING_BLOCKED : STANDING_SPINNING, stack,
                     NULL);
        json_decref(stack);
    }
    fork_server_end(server_of(self), &self->process, false);
    self->state = SCRIPT_OVER;
}

/* ---- The conversation ---- */

static json_t *describe_result(const struct call_result *result)
{
    json_t *fields =
        json_pack("{sI sI sI}", "call", (json_int_t)result->call, "peer", (json_int_t)result->peer,
                  "bytes", (json_int_t)call_result_size(result));
    if (!result->has_failed) return fields;
    const char *name = result->kind == OP_STORE_WAIT ? "the store" : OPERATION_NAMES[result->kind];
    json_put(fields, "error",
             json_owned_text(result->failure == FAILURE_TIMEOUT
                                 ? text_format("Timed out waiting for %s", name)
                                 : text_format("Connection closed by peer trainer:%u, in %s",
                                               result->peer, name)));
    return fields;
}

/* If the process has died, the next read finds that out. */
static void reply(struct script_node *self, int core)
{
    json_t *results = json_array();
    uint64_t size = 0;
    for (size_t i = 0; i < self->results.count; i++) {
        json_array_append_new(results, describe_result(&self->results.items[i]));
        size += call_result_size(&self->results.items[i]);
    }
    json_t *fields = json_pack("{sI so ss? si}", "now", (json_int_t)self->base.host->now_ns,
                               "results", results, "fault", self->pass_fault, "core", core);
    const bool is_shared = tensor_memory_reply(self->job->plan->script->memory, fields,
                                               self->results.items, self->results.count);
    frame_write(self->process.socket, fields, size);
    for (size_t i = 0; i < self->results.count; i++) {
        struct payload *data = self->results.items[i].data;
        if (data && !is_shared)
            socket_write(self->process.socket, payload_text(data), call_data_size(data));
        payload_release(data);
    }
    self->results.count = 0;
    self->pass_fault = NULL;
    self->is_owed_reply = false;
}

static bool read_request(const struct script_node *self, struct script_request *request)
{
    const int socket = self->process.socket;
    uint64_t size = 0;
    request->fields = frame_read(socket, &size);
    if (!request->fields) return false;
    const json_t *parts = json_object_get(request->fields, "parts");
    if (!parts && size == 0) return true;
    const uint32_t count = parts ? (uint32_t)json_array_size(parts) : 1;
    uint64_t *sizes = NEW_UNSET(uint64_t, count);
    for (uint32_t i = 0; i < count; i++)
        sizes[i] = parts ? (uint64_t)json_integer_value(json_array_get(parts, i)) : size;
    struct payload *shared =
        tensor_memory_request(self->job->plan->script->memory, request->fields, sizes, count);
    request->data = shared ? shared : call_data_new(sizes, count);
    free(sizes);
    return shared ||
           socket_read(socket, payload_text(request->data), call_data_size(request->data));
}

/* Lets the process run until its next request that has a reply. That ends the event, since it may
 * be the moment of a fault, and a process cannot take back what it does after a crash. */
static void serve_requests(struct script_node *self)
{
    for (bool is_running = true; is_running; free_request(&self->held)) {
        if (!self->held.fields) {
            const enum rank_state state = rank_watch(self->process, &self->job->limits);
            if (state != RANK_SPEAKS)
                give_up_on(self, state);
            else if (!read_request(self, &self->held))
                mourn(self);
            if (self->state == SCRIPT_OVER) return;
        }
        if (script_request_is_in_step(self, self->held.fields) && begin_step(self)) return;
        is_running = script_serve(self, &self->held);
    }
}

static void resume(struct script_node *self)
{
    const struct pinned pinned = affinity_pin();
    if (self->is_owed_reply) reply(self, pinned.core);
    serve_requests(self);
    affinity_restore(&pinned);
}

/* It is excused if it may only have missed what a queue would have brought it from the ranks. */
static void note_parents_error(struct script_job *job, const json_t *ending)
{
    char *error = text_format("the code after spawn() raised %s", frame_text(ending, "error"));
    if (frame_flag(ending, "is_excused"))
        VECTOR_PUSH(job->notes, error);
    else
        job->parents_error = error;
}

/* What follows spawn() is the parent's code, which runs in no simulated time. */
static void run_parents_rest(struct script_node *self)
{
    reply(self, NO_CORE);
    struct script_request last = {0};
    if (rank_watch(self->process, &self->job->limits) != RANK_SPEAKS)
        VECTOR_PUSH(self->job->notes, text_copy("the code after spawn() did not end"));
    else if (read_request(self, &last) && *frame_text(last.fields, "error"))
        note_parents_error(self->job, last.fields);
    free_request(&last);
    fork_server_end(server_of(self), &self->process, false);
    self->state = SCRIPT_OVER;
}

/* ---- Events ---- */

static void after_event(struct script_node *self)
{
    for (struct call_result result; endpoint_take_result(self->endpoint, &result);) {
        VECTOR_PUSH(self->results, result);
        self->has_met |= result.kind == OP_NEW_GROUP;
        /* NCCL's watchdog ends the process, whatever the script would catch. */
        if (result.has_failed && !result.fails_fast && result.kind != OP_STORE_WAIT &&
            self->state != SCRIPT_OVER)
            script_end(self, "a timeout of NCCL's watchdog", NULL);
    }
    if (self->state == SCRIPT_WAITING && !endpoint_is_pending(self->endpoint, self->awaited))
        self->state = SCRIPT_DUE;
    if (self->state == SCRIPT_LINGERING && endpoint_is_last(self->endpoint)) run_parents_rest(self);
    if (self->state == SCRIPT_DUE) self->base.host->wake_by(self->base.host, 0);
}

static bool has_pass_faults(const struct scenario *scenario, uint32_t node)
{
    for (size_t i = 0; i < scenario->faults.count; i++) {
        const struct fault *fault = &scenario->faults.items[i];
        if (FAULT_TRAITS[fault->kind].is_for_scripts && node_set_has(&fault->nodes, node))
            return true;
    }
    return false;
}

static void start(struct node *node)
{
    struct script_node *self = self_of(node);
    const struct script_job *job = self->job;
    const struct scenario *scenario = job->plan->scenario;
    struct random random = random_stream(scenario->seed, RANDOM_INITIAL_VALUE, node->id, 0);
    int traced_against = -1;
    for (size_t i = 0; job->traces && i < 2; i++)
        if (job->traces[i].node == node->id) traced_against = (int)job->traces[1 - i].node;
    json_t *setup = json_pack(
        "{si si sI sI sI sb sb sb sb si}", "rank", (int)node->id, "size",
        (int)scenario->job.cluster.trainers, "seed", (json_int_t)(random_bits(&random) >> 2), "now",
        (json_int_t)node->host->now_ns, "snapshot_every", (json_int_t)scenario->record_every,
        "takes_snapshots", job->takes_snapshots, "checks_drift", scenario->script.checks_drift,
        "has_pass_faults", has_pass_faults(scenario, node->id), "traces_steps", job->traces_steps,
        "traced_against", traced_against);
    self->process = script_spawn(job->plan->script, node->id, setup, job->keeps_logs);
    self->is_owed_reply = true;
    after_event(self);
}

static void receive(struct node *node, const struct message *message)
{
    endpoint_receive(self_of(node)->endpoint, message);
    after_event(self_of(node));
}

static void wake(struct node *node)
{
    struct script_node *self = self_of(node);
    if (self->state == SCRIPT_DUE) resume(self);
    endpoint_wake(self->endpoint);
    after_event(self);
}

static void work_done(struct node *node, uint32_t token, struct task *task)
{
    (void)token, (void)task;
    if (self_of(node)->state == SCRIPT_WORKING) self_of(node)->state = SCRIPT_DUE;
    after_event(self_of(node));
}

static void leave(struct node *node)
{
    if (self_of(node)->state < SCRIPT_LINGERING) script_end(self_of(node), NULL, NULL);
}

/* A crash closes its connections. */
static void crash(struct node *node)
{
    endpoint_close(self_of(node)->endpoint, true);
}

static void dump_state(struct node *node)
{
    (void)node; /* Its parameters are the process's, which sends them as it ends. */
}

static void destroy(struct node *node)
{
    struct script_node *self = self_of(node);
    fork_server_end(server_of(self), &self->process, false);
    endpoint_destroy(self->endpoint);
    free_request(&self->held);
    for (size_t i = 0; i < self->results.count; i++) payload_release(self->results.items[i].data);
    id_map_free(&self->group_numbers);
    free(self->results.items);
    free(self->groups.items);
    free(self);
}

static struct node *create_node(const struct workload *workload, struct node identity)
{
    static const struct node_type type = {start, receive,    wake,    work_done,
                                          leave, dump_state, destroy, crash};
    struct script_node *self = NEW(struct script_node);
    self->base = identity;
    self->base.type = &type;
    self->job = workload->context;
    struct endpoint_settings settings = plan_endpoint_settings(self->job->plan);
    settings.allocator = tensor_memory_allocator(self->job->plan->script->memory);
    self->endpoint = endpoint_create(identity.host, identity.id, settings);
    return &self->base;
}

struct workload script_workload(struct script_job *job)
{
    return (struct workload){.context = job,
                             .protocol = &COLLECTIVE_PROTOCOL,
                             .cluster = job->plan->job->cluster,
                             .hubs = 1,
                             .step_cost = UINT32_MAX,
                             .create_node = create_node,
                             .create_completion = collective_completion_create};
}
