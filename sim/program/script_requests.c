/* What a rank's requests do. tools/python/psim_adapter makes them. */
#include "sim/program/script_node.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <string.h>
#include <xxhash.h>

/* So much of a tensor shows whether a run has repeated. */
enum { HASHED_BYTES_MAX = 1 << 16 };

static const struct scenario *scenario_of(const struct script_node *self)
{
    return self->job->plan->scenario;
}

static int64_t duration_at(const json_t *fields, const char *key)
{
    return time_from_double(json_number_value(json_object_get(fields, key)) * (double)SECOND);
}

/* ---- Places ---- */

/* The adapter lists the frames from the innermost. Fills two strings that the caller frees. */
static void place_operation(struct operation *operation, const json_t *stack)
{
    struct text lines = {0};
    struct text source = {0};
    for (size_t i = json_array_size(stack); i-- > 0;) {
        const char *file = "";
        const char *function = "";
        int line = 0;
        json_unpack(json_array_get(stack, i), "[sis]", &file, &line, &function);
        text_add(&lines, "%s:%d in %s%s", file, line, function, i > 0 ? "\n" : "");
        if (i == 0) text_add(&source, "%s:%d", file, line);
    }
    operation->stack = lines.items;
    operation->source = source.items;
}

static void free_place(const struct operation *operation)
{
    free((void *)operation->stack);
    free((void *)operation->source);
}

void script_stand(struct script_node *self, enum rank_standing standing, const json_t *stack,
                  const char *detail)
{
    struct operation place = {.kind = OP_NONE, .detail = detail};
    place_operation(&place, stack);
    const bool is_injected = detail && strstr(detail, "a fault of psim's");
    OBSERVE(self->base.host, OBS_STANDING, .standing = (uint8_t)standing,
            .operation = endpoint_define(self->endpoint, &place),
            .fault = is_injected ? self->error_fault : 0);
    free_place(&place);
}

/* ---- Calls ---- */

static void join_group(struct script_node *self, struct script_request *request)
{
    const json_t *members = json_object_get(request->fields, "members");
    const uint32_t size = (uint32_t)json_array_size(members);
    uint64_t *nodes = NEW_UNSET(uint64_t, size);
    for (uint32_t i = 0; i < size; i++)
        nodes[i] = (uint64_t)json_integer_value(json_array_get(members, i));
    const enum backend backend = scenario_of(self)->script.backend;
    const struct group group = {frame_text(request->fields, "name"),
                                frame_text(request->fields, "description"), size, nodes};
    VECTOR_PUSH(self->groups, (struct script_group){
                                  endpoint_join(self->endpoint, &group),
                                  backend == BACKEND_ASKED
                                      ? !text_equal(frame_text(request->fields, "backend"), "nccl")
                                      : backend == BACKEND_GLOO});
    *id_map_at(&self->group_numbers, frame_count(request->fields, "group")) =
        (int64_t)self->groups.count;
    free(nodes);
}

static struct script_group all_ranks(const struct script_node *self)
{
    const uint32_t size = scenario_of(self)->job.cluster.trainers;
    uint64_t *nodes = NEW_UNSET(uint64_t, size);
    for (uint32_t i = 0; i < size; i++) nodes[i] = i;
    const uint64_t id = endpoint_join(self->endpoint, &(struct group){"store", "", size, nodes});
    free(nodes);
    return (struct script_group){id, true};
}

/* A call on the store counts as one on the first group, or before that on one of all ranks. */
static struct script_group group_named(struct script_node *self, const json_t *fields)
{
    const int64_t number = id_map_get(&self->group_numbers, frame_count(fields, "group"));
    if (self->groups.count > 0) return self->groups.items[MAX(number, 1) - 1];
    if (self->store_group.id == 0) self->store_group = all_ranks(self);
    return self->store_group;
}

static unsigned index_of(const char *name, const char *const *names, unsigned count)
{
    unsigned index = 0;
    while (index < count && strcmp(names[index], name) != 0) index++;
    return index;
}

static int64_t timeout_of(const struct script_node *self, const json_t *fields)
{
    const struct scenario *scenario = scenario_of(self);
    return scenario->script.replaces_timeouts ? scenario->job.barrier.timeout_ns
                                              : duration_at(fields, "timeout");
}

static void issue(struct script_node *self, struct script_request *request)
{
    const json_t *fields = request->fields;
    const struct script_group group = group_named(self, fields);
    const bool is_for_store = json_object_get(fields, "verb");
    const uint64_t count = frame_count(fields, "count");
    struct call_request call = {
        .operation = {.group = group.id,
                      .kind = is_for_store ? OP_STORE_WAIT
                                           : index_of(frame_text(fields, "operation"),
                                                      OPERATION_NAMES, OPERATION_KINDS),
                      .elements = count > 0 ? count + 1 : 0,
                      .root = json_object_get(fields, "root")
                                  ? (uint32_t)frame_count(fields, "root") + 1
                                  : 0,
                      .dtype = frame_text(fields, "type"),
                      .reduction = frame_text(fields, "reduction"),
                      .detail = frame_text(fields, "detail"),
                      .tag = (uint32_t)frame_count(fields, "tag"),
                      .bytes = is_for_store ? 0 : call_data_size(request->data)},
        .peer = json_object_get(fields, "peer") ? (uint32_t)frame_count(fields, "peer") : NO_NODE,
        .timeout_ns = timeout_of(self, fields),
        .fails_fast = group.fails_fast,
        .verb = index_of(frame_text(fields, "verb"), STORE_VERB_NAMES, STORE_VERBS),
        .step = self->step,
        .data = request->data};
    /* Others are often padded with memory that nobody has set. */
    if (call.operation.kind == OP_ALL_REDUCE || call.operation.kind == OP_REDUCE_SCATTER)
        call.hash = (uint32_t)XXH3_64bits(payload_text(call.data),
                                          MIN(call_data_size(call.data), HASHED_BYTES_MAX));
    if (call.timeout_ns == 0) call.timeout_ns = NEVER;
    request->data = NULL;
    place_operation(&call.operation, json_object_get(fields, "stack"));
    ASSERT(endpoint_issue(self->endpoint, &call) == frame_count(fields, "call"));
    free_place(&call.operation);
}

static void await(struct script_node *self, struct script_request *request)
{
    self->awaited = (uint32_t)frame_count(request->fields, "call");
    if (endpoint_await(self->endpoint, self->awaited,
                       scenario_of(self)->script.replaces_timeouts
                           ? 0
                           : duration_at(request->fields, "timeout")))
        self->state = SCRIPT_WAITING;
}

/* ---- Time and steps ---- */

static void work(struct script_node *self, enum duration_kind kind, int64_t duration_ns)
{
    self->state = SCRIPT_WORKING;
    self->base.host->start_work(self->base.host,
                                &(struct work){.kind = kind, .duration_ns = duration_ns});
}

static void compute(struct script_node *self, struct script_request *request)
{
    script_stand(self, STANDING_RUNNING, json_object_get(request->fields, "stack"), NULL);
    work(self, DURATION_COMPUTE, self->base.host->draw(self->base.host, DURATION_COMPUTE));
    self->unslowed_ns = self->base.host->unslowed_ns;
}

static void doze(struct script_node *self, struct script_request *request)
{
    const json_t *stack = json_object_get(request->fields, "stack");
    if (duration_at(request->fields, "polled") > scenario_of(self)->stall_limit_ns) {
        script_stand(self, STANDING_SPINNING, stack, NULL);
        fork_server_end(&self->job->plan->script->server, &self->process, false);
        self->state = SCRIPT_OVER;
        return;
    }
    script_stand(self, STANDING_RUNNING, stack, NULL);
    work(self, DURATION_SLEEP, duration_at(request->fields, "seconds"));
}

static void begin_pass(struct script_node *self, struct script_request *request)
{
    (void)request;
    const uint16_t number = self->base.host->take_pass_fault(self->base.host);
    if (number == 0) return;
    const enum fault_kind kind = description_fault(&self->job->plan->description, number)->kind;
    self->pass_fault = FAULT_NAMES[kind];
    if (kind == FAULT_ERROR) self->error_fault = number;
}

static void end_step(struct script_node *self, struct script_request *request)
{
    (void)request;
    OBSERVE(self->base.host, OBS_COMPUTED, .step = self->step, .duration_ns = self->unslowed_ns);
    OBSERVE(self->base.host, OBS_UPDATED, .step = ++self->updates);
}

static void report_replicas(struct script_node *self, struct script_request *request)
{
    const json_t *names = json_object_get(request->fields, "names");
    const json_t *hashes = json_object_get(request->fields, "hashes");
    struct operation replica = {.group = group_named(self, request->fields).id,
                                .kind = OP_REPLICA,
                                .tag = (uint32_t)frame_count(request->fields, "joins")};
    for (size_t i = 0; i < json_array_size(names); i++) {
        replica.detail = json_string_value(json_array_get(names, i));
        OBSERVE(self->base.host, OBS_REPLICA,
                .operation = endpoint_define(self->endpoint, &replica),
                .step = (uint32_t)frame_count(request->fields, "step"),
                .hash = (uint32_t)json_integer_value(json_array_get(hashes, i)));
    }
}

static void take_snapshot(struct script_node *self, struct script_request *request)
{
    const json_t *variables = json_object_get(request->fields, "variables");
    const uint32_t count = (uint32_t)json_array_size(variables);
    size_t names = 0;
    for (size_t i = 0; i < count; i++)
        names += strlen(frame_text(json_array_get(variables, i), "name")) + 1;
    const size_t size = call_data_size(request->data);
    struct payload *snapshot = payload_new((struct payload_shape){
        .ids = 2 * count, .dense = (uint32_t)(size / sizeof(float)), .text = (uint32_t)names});
    memcpy(payload_dense(snapshot), payload_text(request->data), size);
    char *next_name = payload_text(snapshot);
    for (size_t i = 0; i < count; i++) {
        const json_t *variable = json_array_get(variables, i);
        next_name = stpcpy(next_name, frame_text(variable, "name")) + 1;
        payload_ids(snapshot)[2 * i] = frame_count(variable, "rows");
        payload_ids(snapshot)[2 * i + 1] = frame_count(variable, "columns");
    }
    OBSERVE(self->base.host, OBS_SNAPSHOT, .payload = snapshot,
            .step = (uint32_t)frame_count(request->fields, "update"),
            .reason = frame_flag(request->fields, "is_last") ? SNAPSHOT_LAST : SNAPSHOT_PERIODIC);
}

/* ---- The rest ---- */

static void add_note(struct script_node *self, struct script_request *request)
{
    if (self->base.id == 0)
        VECTOR_PUSH(self->job->notes, text_copy(frame_text(request->fields, "text")));
}

static void add_lines(struct script_node *self, struct script_request *request)
{
    struct line_trace *trace = &self->job->traces[self->job->traces[1].node == self->base.id];
    const size_t count = call_data_size(request->data) / sizeof(struct visit);
    VECTOR_RESERVE(trace->visits, trace->visits.count + count);
    memcpy(trace->visits.items + trace->visits.count, payload_text(request->data),
           count * sizeof(struct visit));
    trace->visits.count += count;
    json_decref(trace->files);
    trace->files = json_incref(json_object_get(request->fields, "files"));
}

static void leave(struct script_node *self, struct script_request *request)
{
    const json_t *fields = request->fields;
    if (!json_object_get(fields, "lingers")) {
        script_end(self, json_string_value(json_object_get(fields, "error")),
                   json_object_get(fields, "stack"));
        return;
    }
    script_finish(self);
    self->state = SCRIPT_LINGERING;
}

/* When a request shows that the next step has begun. */
enum step_sign { SIGN_NEVER, SIGN_ONCE_MET, SIGN_ALWAYS };

static const struct request_kind {
    const char *verb;
    void (*serve)(struct script_node *self, struct script_request *request);
    bool has_reply;
    enum step_sign sign;
} REQUESTS[] = {
    {"call", issue, true, SIGN_ONCE_MET},
    {"wait", await, true, SIGN_ONCE_MET},
    {"compute", compute, true, SIGN_ALWAYS},
    {"step", end_step, true, SIGN_ALWAYS},
    {"sleep", doze, true, SIGN_ONCE_MET},
    {"forward", begin_pass, true, SIGN_ALWAYS},
    {"replicas", report_replicas},
    {"snapshot", take_snapshot},
    {"group", join_group},
    {"note", add_note},
    {"lines", add_lines},
    {"exit", leave, true},
};

static const struct request_kind *kind_of(const json_t *fields)
{
    size_t i = 0;
    while (i < COUNT_OF(REQUESTS) && strcmp(REQUESTS[i].verb, frame_text(fields, "do")) != 0) i++;
    ASSERT(i < COUNT_OF(REQUESTS));
    return &REQUESTS[i];
}

bool script_request_is_in_step(const struct script_node *self, const json_t *fields)
{
    const enum step_sign sign = kind_of(fields)->sign;
    return sign == SIGN_ALWAYS || (sign == SIGN_ONCE_MET && self->has_met);
}

bool script_serve(struct script_node *self, struct script_request *request)
{
    const struct request_kind *kind = kind_of(request->fields);
    self->is_owed_reply = kind->has_reply;
    kind->serve(self, request);
    return !kind->has_reply;
}
