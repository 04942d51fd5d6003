#include "src/ps/trainer/exchange.h"

#include "src/ps/table/shard.h"

#include <string.h>

static uint32_t server_count(const struct exchange *exchange)
{
    return exchange->trainer->node.job->cluster.servers;
}

/* A trainer pushes to its own rack's servers first, so that not all racks send to one at once. */
static uint32_t first_server(const struct exchange *exchange, enum message_kind kind)
{
    const uint32_t *firsts = exchange->trainer->node.job->first_servers;
    return firsts && kind == MESSAGE_PUSH ? firsts[exchange->trainer->index] : 0;
}

static bool is_asked_later(const struct exchange *exchange, const struct message *request,
                           uint32_t server)
{
    const uint32_t first = first_server(exchange, request->kind);
    return request->to - first > server - first; /* Those before the first wrap round. */
}

static uint32_t pretend_rows(const struct exchange *exchange, struct step_span steps,
                             uint32_t server)
{
    const struct sparse_traffic *traffic = exchange->trainer->node.job->layout.pretend_rows;
    return traffic ? sparse_traffic_rows(traffic, exchange->trainer->index, steps, server) : 0;
}

static void free_parts(struct exchange *exchange)
{
    if (!exchange->parts) return;
    for (uint32_t s = 0; s < server_count(exchange); s++) payload_release(exchange->parts[s]);
    free(exchange->parts);
    exchange->parts = NULL;
}

void exchange_free(struct exchange *exchange)
{
    free_parts(exchange);
    payload_replace(&exchange->ids, NULL);
    payload_replace(&exchange->values, NULL);
}

OUT_OF_LINE static void collect_part(struct exchange *exchange, const struct message *reply)
{
    const uint32_t servers = server_count(exchange);
    exchange->oldest_version = MIN(exchange->oldest_version, reply->version);
    exchange->newest_version = MAX(exchange->newest_version, reply->version);
    if (reply->from == COORDINATOR) exchange->version = reply->version;
    if (!reply->payload) return;
    if (servers == 1) {
        payload_replace(&exchange->values, payload_retain(reply->payload));
        return;
    }
    if (!exchange->parts) exchange->parts = NEW_ARRAY(struct payload *, servers);
    exchange->parts[reply->from] = payload_retain(reply->payload);
    if (exchange->awaited > 1) return;
    payload_replace(&exchange->values,
                    layout_join(&exchange->trainer->node.job->layout, exchange->parts));
    free_parts(exchange);
}

/* What the trainer had of that server's parameters, with new rows as they start. */
OUT_OF_LINE static void collect_stale_part(struct exchange *exchange, const struct message *failure)
{
    const struct job *job = exchange->trainer->node.job;
    struct shard *stale = shard_create(&job->layout, failure->from, &job->optimizer);
    if (exchange->values && exchange->values->shape.dense > 0) {
        struct payload *had =
            layout_cut(&job->layout, exchange->values, failure->from, ALL_VARIABLES);
        shard_assign(stale, had);
        payload_release(had);
    }
    struct payload *ids = layout_cut(&job->layout, exchange->ids, failure->from, ALL_VARIABLES);
    struct message reply = *failure;
    reply.version = exchange->version;
    reply.payload = shard_read(stale, ids, failure->scope != PULL_ROWS_ONLY);
    exchange->has_failed = true;
    collect_part(exchange, &reply);
    payload_release(reply.payload);
    payload_release(ids);
    shard_destroy(stale);
}

static void answered(void *context, const struct message *reply)
{
    struct exchange *exchange = context;
    struct trainer *trainer = exchange->trainer;
    const bool has_failed =
        status_is_unanswered(reply->status) && job_shrugs_off(trainer->node.job, reply->kind);
    if (!has_failed && !trainer_accepts(trainer, reply)) return;
    if (reply->kind == MESSAGE_PULL)
        (has_failed ? collect_stale_part : collect_part)(exchange, reply);
    if (reply->from == COORDINATOR) exchange->status = reply->status;
    if (--exchange->awaited == 0) {
        exchange->then(exchange);
    } else if (!exchange->in_background) {
        const struct message *next = rpc_oldest(&trainer->rpc, exchange);
        if (is_asked_later(exchange, next, reply->from)) trainer_note_next_wait(trainer, next);
    }
}

void exchange_call(struct exchange *exchange, struct message *request,
                   const struct rpc_policy *policy, exchange_done *then)
{
    exchange->then = then;
    trainer_call(exchange->trainer, request, policy, answered, exchange);
    if (exchange->awaited++ == 0 && !exchange->in_background)
        trainer_note_wait(exchange->trainer, request);
}

void exchange_push_part(struct exchange *exchange, const struct gradient *gradient, uint32_t server,
                        uint32_t variable, struct payload *part, exchange_done *then)
{
    const struct job *job = exchange->trainer->node.job;
    struct message push = {.kind = MESSAGE_PUSH,
                           .to = server,
                           .step = gradient->step,
                           .version = gradient->version,
                           .serial = gradient->serial,
                           .gradients = gradient->count,
                           .variable = (uint8_t)variable,
                           .wire_bytes = layout_wire_bytes(&job->layout, part, server, variable),
                           .payload = part};
    const uint32_t rows =
        pretend_rows(exchange, (struct step_span){gradient->step, gradient->count}, server);
    if (rows > 0) push.wire_bytes += sparse_traffic_bytes(job->layout.pretend_rows, rows);
    exchange_call(exchange, &push, &job->rpc, then);
}

void exchange_push(struct exchange *exchange, const struct gradient *gradient, exchange_done *then)
{
    const struct layout *layout = &exchange->trainer->node.job->layout;
    for (uint32_t i = 0; i < layout->shard_count; i++) {
        const uint32_t s = (first_server(exchange, MESSAGE_PUSH) + i) % layout->shard_count;
        exchange_push_part(exchange, gradient, s, ALL_VARIABLES,
                           layout_cut(layout, gradient->values, s, ALL_VARIABLES), then);
    }
}

void exchange_pull(struct exchange *exchange, struct pull pull, exchange_done *then)
{
    const struct job *job = exchange->trainer->node.job;
    exchange->oldest_version = UINT32_MAX;
    exchange->newest_version = 0;
    exchange->has_failed = false;
    if (job->runtime == RUNTIME_PADDLE2) payload_replace(&exchange->ids, payload_retain(pull.ids));
    for (uint32_t s = 0; s < job->cluster.servers; s++) {
        struct message request = {.kind = MESSAGE_PULL,
                                  .to = s,
                                  .step = exchange->trainer->step,
                                  .version = pull.version,
                                  .scope = pull.scope,
                                  .pretend_rows = pretend_rows(exchange, pull.steps, s),
                                  .payload = layout_cut(&job->layout, pull.ids, s, ALL_VARIABLES)};
        exchange_call(exchange, &request, &job->rpc, then);
    }
    payload_release(pull.ids);
}

void exchange_command_heters(struct exchange *exchange, uint32_t table, enum command_id command,
                             const char *parameters, exchange_done *then)
{
    const struct job *job = exchange->trainer->node.job;
    for (uint32_t h = 0; h < job->cluster.heters; h++) {
        struct message request = {.kind = MESSAGE_COMMAND,
                                  .to = cluster_node(&job->cluster, ROLE_HETER, h),
                                  .step = exchange->trainer->step,
                                  .operation = command,
                                  .table = table};
        if (parameters) {
            const size_t size = strlen(parameters) + 1;
            request.payload = payload_new((struct payload_shape){.text = (uint32_t)size});
            memcpy(payload_text(request.payload), parameters, size);
        }
        exchange_call(exchange, &request, &job->heter.rpc, then);
    }
}
