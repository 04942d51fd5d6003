/* The primary has one call open to each standby, with all the records that that lacks. */
#include "src/base/fatal.h"
#include "src/ps/server/replica.h"

/* What comes before the records in a payload. */
struct batch_header {
    uint32_t after; /* The record before its first. */
    uint32_t count;
    uint32_t done; /* The last that the primary has acted on to the end. */
};

static bool holds(const struct replica *replica, const struct message *request,
                  bool (*is_alike)(const struct message *record, const struct message *request))
{
    for (size_t i = 0; i < replica->log.count; i++)
        if (is_alike(fifo_at(&replica->log, i), request)) return true;
    return false;
}

static bool is_record_of(const struct message *record, const struct message *request)
{
    return (record->kind == MESSAGE_PUSH || record->kind == MESSAGE_JOIN) &&
           record->from == request->from;
}

bool replica_holds_record_of(const struct server *server, uint32_t trainer)
{
    return holds(server->replica, &(struct message){.from = server_trainer_node(server, trainer)},
                 is_record_of);
}

void replica_append(struct server *server, const struct message *record)
{
    if (record->is_repeat && holds(server->replica, record, message_same_call)) {
        host_reply(server->node.host, record, STATUS_STILL_WAITING);
        return;
    }
    payload_retain(record->payload);
    fifo_push(&server->replica->log, record);
}

void replica_truncate(struct replica *replica, uint32_t last)
{
    for (; replica->log.count > 0 && replica_last_record(replica) > last; replica->log.count--)
        payload_release(
            ((struct message *)fifo_at(&replica->log, replica->log.count - 1))->payload);
}

static void act(struct server *server)
{
    struct message record;
    fifo_pop(&server->replica->log, &record);
    server->replica->acted++;
    server_act(server, &record);
    payload_release(record.payload);
}

/* ---- The primary ---- */

bool replica_act_on_next(struct server *server)
{
    struct replica *replica = server->replica;
    if (replica->log.count == 0) return false;
    for (uint32_t c = 0; c <= server->node.job->replicas; c++) {
        const struct follower *follower = &replica->followers[c];
        const bool is_needed =
            follower->stage == FOLLOWER_FOLLOWING || replica->may_be_in_sync & copy_bit(c);
        if (c != replica->copy && is_needed && follower->acknowledged <= replica->acted)
            return false;
    }
    replica_note_activity(server);
    OBSERVE(server->node.host, OBS_COMMITTED, .sequence = replica->acted + 1);
    act(server);
    return true;
}

void replica_call(struct follower *follower, struct message request,
                  const struct rpc_policy *policy, reply_handler *handler)
{
    struct server *server = follower->server;
    const struct job *job = server->node.job;
    request.kind = MESSAGE_REPLICATE;
    request.to = cluster_copy(&job->cluster, server->index,
                              (uint32_t)(follower - server->replica->followers));
    request.version = server->replica->epoch;
    request.step = server->version + 1;
    request.is_direct = true;
    rpc_call(&server->rpc, &server->node, &request, policy, handler, follower);
    follower->call = server->rpc.sequence;
}

bool replica_accepts(struct follower *follower, const struct message *reply)
{
    if (reply->sequence != follower->call) return false;
    follower->call = 0;
    if (reply->status != STATUS_OK) replica_drop(follower);
    return reply->status == STATUS_OK;
}

static void shipped(void *context, const struct message *reply)
{
    struct follower *follower = context;
    if (replica_accepts(follower, reply)) follower->acknowledged = follower->sent;
}

void replica_ship(struct follower *follower)
{
    if (follower->stage != FOLLOWER_FOLLOWING || follower->call > 0) return;
    const struct server *server = follower->server;
    const struct replica *replica = server->replica;
    follower->sent = replica_last_record(replica);
    if (follower->acknowledged == follower->sent) return;
    ASSERT(follower->acknowledged >= replica->acted);
    struct batch_header header = {follower->acknowledged, follower->sent - follower->acknowledged,
                                  replica->acted - (server->after_work != NULL)};
    struct message request = {.operation = REPLICATE_RECORDS};
    struct packer packer = {0};
    PACK(&packer, header);
    for (size_t i = header.after - replica->acted; i < replica->log.count; i++) {
        struct message *record = fifo_at(&replica->log, i);
        request.wire_bytes += record->wire_bytes;
        packer_move_message(&packer, record);
    }
    request.payload = packer_finish(&packer);
    replica_call(follower, request, &server->node.job->rpc, shipped);
}

/* ---- A standby ---- */

static struct host *real_host(struct host *silent)
{
    return OWNER(silent, struct replica, silent_host)->host;
}

static void send_nothing(struct host *host, const struct message *message)
{
    (void)host, (void)message;
}

static int64_t draw_nothing(struct host *host, enum duration_kind kind)
{
    (void)host, (void)kind;
    return 0;
}

static int64_t stretch_to_nothing(struct host *host, int64_t ns)
{
    (void)host, (void)ns;
    return 0;
}

/* Faults can begin at a standby's steps too. */
static void observe_steps(struct host *host, const struct observation *observation)
{
    if (observation->kind == OBS_STEP) real_host(host)->observe(real_host(host), observation);
    observation_release(observation);
}

static struct disk **real_disk(struct host *host)
{
    return real_host(host)->disk(real_host(host));
}

void replica_silence(struct server *server, bool is_silent)
{
    struct replica *replica = server->replica;
    if (is_silent) replica->host = server->node.host;
    replica->silent_host = (struct host){.now_ns = replica->host->now_ns,
                                         .send = send_nothing,
                                         .draw = draw_nothing,
                                         .stretch = stretch_to_nothing,
                                         .observe = observe_steps,
                                         .disk = real_disk};
    server->node.host = is_silent ? &replica->silent_host : replica->host;
}

/* What it holds beyond the start of a batch is an earlier primary's, which either nobody has acted
 * on or the batch holds too: a new primary's first has all of its log. */
bool replica_take_records(struct server *server, const struct payload *records)
{
    struct replica *replica = server->replica;
    struct packer packer = packer_reading(records);
    struct batch_header header;
    PACK(&packer, header);
    if (replica->role != REPLICA_STANDBY || header.after > replica_last_record(replica))
        return false;
    replica_truncate(replica, header.after);
    for (uint32_t i = 1; i <= header.count; i++) {
        struct message record = {0};
        packer_move_message(&packer, &record);
        if (header.after + i > replica->acted)
            fifo_push(&replica->log, &record);
        else
            payload_release(record.payload);
    }
    replica_note_activity(server);
    replica_silence(server, true);
    while (replica->acted < header.done && server->state == SERVER_STANDING_BY) {
        act(server);
        server_finish_work(server);
    }
    replica_silence(server, false);
    return true;
}
