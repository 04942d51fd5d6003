#include "tools/psim/launch/probe_reader.h"

#include "sim/fields/json.h"
#include "src/collective/operation.h"
#include "tools/psim/launch/sightings.h"

#include <string.h>

void probe_reader_reset(struct probe_reader *reader)
{
    id_map_free(&reader->ids);
    free(reader->awaited.items);
    *reader = (struct probe_reader){reader->injector, reader->node};
}

static uint64_t define(const struct launch *launch, uint32_t node, int64_t time_ns,
                       struct payload *definition)
{
    const uint64_t id = definition_id(definition);
    SIGHT(launch, time_ns, node, OBS_DEFINED, .payload = definition);
    return id;
}

void sight_standing(const struct launch *launch, struct observation standing,
                    const struct user_stack *stack, const char *error)
{
    const struct operation place = {
        .kind = OP_NONE, .detail = error, .source = stack->source, .stack = user_stack_text(stack)};
    standing.kind = OBS_STANDING;
    standing.operation = define(launch, standing.node, standing.time_ns, operation_encode(&place));
    sightings_add(launch->sightings, standing);
}

void sight_wait(const struct launch *launch, struct observation call,
                const struct user_stack *stack)
{
    const uint32_t nodes = cluster_size(&launch->roster.cluster);
    uint64_t *members = NEW_UNSET(uint64_t, nodes);
    for (uint32_t node = 0; node < nodes; node++) members[node] = node;
    const struct group all = {"all", .size = nodes, .members = members};
    const struct operation wait = {.group =
                                       define(launch, call.node, call.time_ns, group_encode(&all)),
                                   .kind = OP_WAIT,
                                   .source = stack->source,
                                   .stack = user_stack_text(stack)};
    free(members);
    call.operation = define(launch, call.node, call.time_ns, operation_encode(&wait));
    call.sequence = 1;
    call.kind = OBS_ENTERED;
    sightings_add(launch->sightings, call);
    call.kind = OBS_AWAITING;
    sightings_add(launch->sightings, call);
}

/* -1 if it is absent. */
static json_int_t number_in(const json_t *report, const char *key)
{
    const json_t *value = json_object_get(report, key);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

static uint32_t node_of_rank(const struct probe_reader *reader, json_int_t rank)
{
    const struct cluster *cluster = &reader->injector->launch->roster.cluster;
    return rank >= 0 && rank < cluster->trainers ? cluster->servers + (uint32_t)rank : NO_NODE;
}

static struct user_stack read_stack(const json_t *report)
{
    struct user_stack stack = {0};
    const json_t *frames = json_object_get(report, "stack");
    for (size_t i = json_array_size(frames); i-- > 0;) {
        const char *file = NULL;
        const char *function = NULL;
        int line = 0;
        if (json_unpack(json_array_get(frames, i), "[s i s]", &file, &line, &function) == 0)
            user_stack_add(&stack, file, line, function);
    }
    return stack;
}

static struct payload *read_group(const struct probe_reader *reader, const json_t *report)
{
    const json_t *ranks = json_object_get(report, "ranks");
    const size_t size = json_array_size(ranks);
    uint64_t *members = NEW_ARRAY(uint64_t, size);
    bool is_sound = size > 0;
    for (size_t i = 0; i < size; i++) {
        members[i] = node_of_rank(reader, json_integer_value(json_array_get(ranks, i)));
        is_sound &= members[i] != NO_NODE && (i == 0 || members[i - 1] < members[i]);
    }
    const struct group group = {json_text_at(report, "name"), json_text_at(report, "description"),
                                (uint32_t)size, members};
    struct payload *definition = is_sound ? group_encode(&group) : NULL;
    free(members);
    return definition;
}

static struct payload *read_operation(const struct probe_reader *reader, const json_t *report)
{
    enum operation_kind kind = 0;
    while (kind <= OP_NEW_GROUP && strcmp(OPERATION_NAMES[kind], json_text_at(report, "kind")) != 0)
        kind++;
    const uint32_t root = node_of_rank(reader, number_in(report, "root"));
    struct user_stack stack = read_stack(report);
    const struct operation operation = {
        .group = (uint64_t)id_map_get(&reader->ids, (uint64_t)number_in(report, "group")),
        .kind = kind,
        .elements = (uint64_t)number_in(report, "elements") + 1,
        .root = root == NO_NODE ? 0 : root + 1,
        .dtype = json_text_at(report, "dtype"),
        .reduction = json_text_at(report, "reduction"),
        .detail = json_text_at(report, "detail"),
        .tag = (uint32_t)MAX(0, number_in(report, "tag")),
        .bytes = (uint64_t)MAX(0, number_in(report, "bytes")),
        .source = stack.source,
        .stack = user_stack_text(&stack)};
    struct payload *definition =
        operation.group != 0 && kind <= OP_NEW_GROUP ? operation_encode(&operation) : NULL;
    user_stack_free(&stack);
    return definition;
}

static void sight_work(const struct probe_reader *reader, int64_t time_ns)
{
    SIGHT(reader->injector->launch, time_ns, reader->node, OBS_WORKING, .work = DURATION_COMPUTE,
          .until_ns = NEVER);
}

static void end_wait(struct probe_reader *reader, const struct observation *call)
{
    size_t kept = 0;
    for (size_t i = 0; i < reader->awaited.count; i++) {
        const struct observation *awaited = &reader->awaited.items[i];
        if (awaited->operation != call->operation || awaited->sequence != call->sequence)
            reader->awaited.items[kept++] = *awaited;
    }
    if (kept == 0 && reader->awaited.count > 0 && call->kind == OBS_COMPLETED)
        sight_work(reader, call->time_ns);
    reader->awaited.count = kept;
    reader->waits_since_ns = call->time_ns;
}

static void take_call(struct probe_reader *reader, const json_t *report, enum observation_kind kind,
                      int64_t time_ns)
{
    json_int_t number = 0;
    json_int_t sequence = 0;
    json_int_t peer = 0;
    if (json_unpack(json_object_get(report, "call"), "[I I I]", &number, &sequence, &peer) != 0)
        return;
    struct observation call = {.time_ns = time_ns,
                               .operation = (uint64_t)id_map_get(&reader->ids, (uint64_t)number),
                               .node = reader->node,
                               .peer = node_of_rank(reader, peer),
                               .sequence = (uint32_t)sequence,
                               .kind = (uint8_t)kind};
    if (call.operation == 0) return;
    const char *error = json_text_at(report, "error");
    if (kind == OBS_FAILED)
        call.failure = strcasestr(error, "timed out") || strcasestr(error, "timeout")
                           ? FAILURE_TIMEOUT
                           : FAILURE_PEER_LOST;
    sightings_add(reader->injector->launch->sightings, call);
    if (kind == OBS_AWAITING && reader->awaited.count == 0) reader->waits_since_ns = time_ns;
    if (kind == OBS_AWAITING) VECTOR_PUSH(reader->awaited, call);
    if (kind == OBS_COMPLETED || kind == OBS_FAILED) end_wait(reader, &call);
}

static void take_step(struct probe_reader *reader, uint32_t step, int64_t time_ns, int64_t now_ns)
{
    const struct launch *launch = reader->injector->launch;
    if (step > 1) SIGHT(launch, time_ns, reader->node, OBS_UPDATED, .step = step - 1);
    SIGHT(launch, time_ns, reader->node, OBS_STEP, .step = step);
    injector_at_step(reader->injector, reader->node, step, now_ns);
}

void probe_reader_take(struct probe_reader *reader, const json_t *report, int64_t now_ns)
{
    static const char *const calls[] = {[OBS_ENTERED] = "enter",
                                        [OBS_AWAITING] = "await",
                                        [OBS_COMPLETED] = "complete",
                                        [OBS_FAILED] = "fail"};
    const struct launch *launch = reader->injector->launch;
    const char *verb = json_text_at(report, "is");
    const int64_t time_ns =
        MAX(reader->heard_ns, MIN(MAX(0, number_in(report, "at")) - launch->origin_ns, now_ns));
    reader->heard_ns = time_ns;
    for (enum observation_kind kind = OBS_ENTERED; kind <= OBS_FAILED; kind++)
        if (strcmp(verb, calls[kind]) == 0) take_call(reader, report, kind, time_ns);
    struct payload *definition = strcmp(verb, "group") == 0       ? read_group(reader, report)
                                 : strcmp(verb, "operation") == 0 ? read_operation(reader, report)
                                                                  : NULL;
    if (definition) {
        *id_map_at(&reader->ids, (uint64_t)number_in(report, "number")) =
            (int64_t)define(launch, reader->node, time_ns, definition);
    } else if (strcmp(verb, "step") == 0) {
        take_step(reader, (uint32_t)number_in(report, "step"), time_ns, now_ns);
    } else if (strcmp(verb, "raise") == 0) {
        struct user_stack stack = read_stack(report);
        reader->awaited.count = 0;
        sight_standing(
            launch,
            (struct observation){time_ns, .node = reader->node, .standing = STANDING_RAISED},
            &stack, json_text_at(report, "error"));
        user_stack_free(&stack);
    } else if (strcmp(verb, "exit") == 0) {
        reader->has_finished = true;
        reader->awaited.count = 0;
        SIGHT(launch, time_ns, reader->node, OBS_FINISHED,
              .step = reader->injector->steps[reader->node]);
    }
}
