#include "src/ps/server/recovery.h"

#include "src/base/fatal.h"
#include "src/ps/server/disk.h"
#include "src/ps/server/replica.h"

#include <string.h>

struct rollback {
    /* On server:0: each server's newest that has asked to join; with replicas, its epoch. */
    uint32_t *incarnations;
    uint32_t awaited;       /* On server:0: the servers that have yet to answer or load. */
    uint32_t candidates[2]; /* On server:0: checkpoints that all so far hold, newest first. */
    /* On server:0: the server whose join opened this generation, until it has listed its
     * checkpoints; otherwise 0. Others that join meanwhile share one further generation. */
    uint32_t opener;
    bool has_more_joins;
    uint32_t target;
    struct message load; /* Elsewhere: the command to answer once the shard is loaded. */
};

static struct disk *disk_of(struct server *server)
{
    struct disk **disk = server->node.host->disk(server->node.host);
    if (disk && !*disk) *disk = NEW(struct disk);
    return disk ? *disk : NULL;
}

static struct rollback *rollback_of(struct server *server)
{
    if (!server->rollback) {
        server->rollback = NEW(struct rollback);
        if (server_is_coordinator(server))
            server->rollback->incarnations = NEW_ARRAY(uint32_t, server->node.job->cluster.servers);
    }
    return server->rollback;
}

void recovery_free(struct server *server)
{
    if (server->rollback) free(server->rollback->incarnations);
    free(server->rollback);
}

bool recovery_checkpoint_is_due(const struct server *server, uint32_t version)
{
    const struct period every = server->node.job->checkpoint_every;
    if (every.steps > 0) return version % every.steps == 0;
    return server->node.host->now_ns - server->checkpointed_ns >= every.ns;
}

void recovery_save(struct server *server, uint32_t number)
{
    struct disk *disk = disk_of(server);
    if (!disk) return;
    disk_store(disk,
               (struct checkpoint){
                   .number = number,
                   .version = server->version,
                   .steps_done = server->steps_done,
                   .shard = shard_clone(server->shard),
                   .progress = memory_copy(server->progress, server->node.job->cluster.trainers,
                                           sizeof *server->progress),
               });
    server->checkpointed_ns = server->node.host->now_ns;
    OBSERVE(server->node.host, OBS_SAVED, .step = number);
}

static void move_checkpoint(struct server *server, struct packer *packer,
                            struct checkpoint *checkpoint)
{
    const struct job *job = server->node.job;
    PACK(packer, checkpoint->number);
    PACK(packer, checkpoint->version);
    PACK(packer, checkpoint->steps_done);
    shard_pack(packer, &checkpoint->shard, &job->layout, server->index, &job->optimizer);
    if (!checkpoint->shard) return;
    if (!checkpoint->progress) checkpoint->progress = NEW_ARRAY(uint32_t, job->cluster.trainers);
    PACK_ARRAY(packer, checkpoint->progress, job->cluster.trainers);
}

void recovery_pack(struct server *server, struct packer *packer)
{
    struct disk *disk = disk_of(server);
    if (!disk) return;
    if (packer_is_reading(packer)) disk_truncate(disk, 0);
    PACK(packer, disk->generation);
    move_checkpoint(server, packer, &disk->newer);
    move_checkpoint(server, packer, &disk->older);
}

static void restore(struct server *server, server_step *then)
{
    const struct disk *disk = server->node.job->checkpoint_rate > 0 ? disk_of(server) : NULL;
    const struct shard *shard = NULL;
    if (disk && disk->older.number == server->rollback->target) shard = disk->older.shard;
    if (disk && disk->newer.number == server->rollback->target) shard = disk->newer.shard;
    server_work(server, DURATION_RESTORE, server_checkpoint_bytes(server, shard), then);
}

static void load_target(struct server *server)
{
    const struct job *job = server->node.job;
    const uint32_t target = server->rollback->target;
    const size_t progress_bytes = job->cluster.trainers * sizeof *server->progress;
    struct disk *disk = disk_of(server);
    if (!disk) return;
    disk_truncate(disk, target);
    ASSERT(disk->newer.number == target);
    shard_destroy(server->shard);
    if (target == 0) {
        server->shard = shard_create(&job->layout, server->index, &job->optimizer);
        memset(server->progress, 0, progress_bytes);
    } else {
        server->shard = shard_clone(disk->newer.shard);
        memcpy(server->progress, disk->newer.progress, progress_bytes);
    }
    server->version = disk->newer.version;
    server->steps_done = disk->newer.steps_done;
    server->shard_generation = server->generation;
    OBSERVE(server->node.host, OBS_LOADED, .step = target, .version = server->version,
            .generation = server->generation);
    node_snapshot(&server->node, server->shard, server->generation, server->version,
                  SNAPSHOT_FIRST);
}

/* ---- server:0 ---- */

static void trainer_told(void *context, const struct message *reply)
{
    struct server *server = context;
    if (reply->status != STATUS_OK)
        OBSERVE(server->node.host, OBS_UNREACHABLE, .peer = reply->from);
}

static void recall_trainers(struct server *server)
{
    const struct job *job = server->node.job;
    struct message command = {.kind = MESSAGE_COMMAND,
                              .operation = COMMAND_REJOIN,
                              .table = ALL_TABLES,
                              .generation = server->generation};
    for (uint32_t t = 0; t < job->cluster.trainers; t++) {
        command.to = server_trainer_node(server, t);
        rpc_call(&server->rpc, &server->node, &command, &job->rpc, trainer_told, server);
    }
}

void recovery_repeat_recall(struct server *server)
{
    if (server_decides(server) && server->generation > 0) recall_trainers(server);
}

static void count_loaded_shard(struct server *server)
{
    if (--server->rollback->awaited > 0) return;
    OBSERVE(server->node.host, OBS_RECOVERED, .step = server->rollback->target,
            .generation = server->generation);
    recall_trainers(server);
    server_begin_serving(server);
}

static void other_shard_loaded(void *server, const struct message *reply)
{
    if (server_accepts(server, reply)) count_loaded_shard(server);
}

static void own_shard_loaded(struct server *server)
{
    load_target(server);
    count_loaded_shard(server);
}

static void load_everywhere(struct server *server)
{
    struct rollback *rollback = server->rollback;
    rollback->target = MAX(rollback->candidates[0], rollback->candidates[1]);
    rollback->awaited = server->node.job->cluster.servers;
    server_command_others(server,
                          (struct message){.operation = COMMAND_LOAD, .step = rollback->target},
                          other_shard_loaded);
    restore(server, own_shard_loaded);
}

static void open_generation(struct server *server, uint32_t opener);

static void checkpoints_listed(void *context, const struct message *reply)
{
    struct server *server = context;
    if (!server_accepts(server, reply)) return;
    if (reply->from == server->rollback->opener) {
        server->rollback->opener = 0;
        if (server->rollback->has_more_joins) {
            open_generation(server, 0);
            return;
        }
    }
    uint32_t *candidates = server->rollback->candidates;
    for (int i = 0; i < 2; i++)
        if (candidates[i] != reply->step && candidates[i] != reply->version) candidates[i] = 0;
    if (--server->rollback->awaited == 0) load_everywhere(server);
}

static void open_generation(struct server *server, uint32_t opener)
{
    struct rollback *rollback = rollback_of(server);
    struct disk *disk = disk_of(server);
    if (!disk) return;
    server_stop_serving(server, SERVER_RECOVERING);
    rollback->opener = opener;
    rollback->has_more_joins = false;
    server->generation = ++disk->generation;
    OBSERVE(server->node.host, OBS_RECOVERING, .generation = server->generation);
    rollback->candidates[0] = disk->newer.number;
    rollback->candidates[1] = disk->older.number;
    rollback->awaited = server->node.job->cluster.servers - 1;
    server_command_others(server, (struct message){.operation = COMMAND_LIST_CHECKPOINTS},
                          checkpoints_listed);
    if (rollback->awaited == 0) load_everywhere(server);
}

static void admit_server(struct server *server, const struct message *join)
{
    const uint32_t shard = cluster_shard(&server->node.job->cluster, join->from);
    if (recovery_would_begin(server, join)) {
        struct rollback *rollback = server->rollback;
        rollback->incarnations[shard] = join->version;
        if (rollback->opener > 0 && rollback->opener != shard && server->state == SERVER_RECOVERING)
            rollback->has_more_joins = true;
        else
            open_generation(server, shard);
    }
    /* The sender keeps asking until the rollback reaches it, and so notices if this server dies. */
    host_reply(server->node.host, join, STATUS_STILL_WAITING);
}

/* ---- The other servers ---- */

static void list_checkpoints(struct server *server, const struct message *command)
{
    struct disk *disk = disk_of(server);
    if (!disk) return;
    if (command->generation > disk->generation) {
        server->generation = disk->generation = command->generation;
        server_stop_serving(server, SERVER_RECOVERING);
    }
    const bool is_current =
        server->state != SERVER_RESTARTED && command->generation == server->generation;
    struct message reply = message_reply(command, is_current ? STATUS_OK : STATUS_STILL_WAITING);
    reply.step = disk->newer.number;
    reply.version = disk->older.number;
    server->node.host->send(server->node.host, &reply);
}

static void shard_loaded(struct server *server)
{
    load_target(server);
    host_reply(server->node.host, &server->rollback->load, STATUS_OK);
    server_begin_serving(server);
}

static void load(struct server *server, const struct message *command)
{
    const bool is_current =
        server->state != SERVER_RESTARTED && command->generation == server->generation;
    if (is_current && server->state == SERVER_SERVING) {
        host_reply(server->node.host, command, STATUS_OK);
    } else if (is_current && !server->after_work) {
        rollback_of(server)->load = *command;
        server->rollback->target = command->step;
        restore(server, shard_loaded);
    } else {
        host_reply(server->node.host, command, STATUS_STILL_WAITING);
    }
}

static void join_ended(void *server, const struct message *reply)
{
    server_accepts(server, reply);
}

void recovery_after_restart(struct server *server)
{
    const uint32_t life = server->replica ? server->replica->epoch : server->node.incarnation;
    server->state = SERVER_RESTARTED;
    if (server_is_coordinator(server))
        open_generation(server, 0);
    else
        rpc_call(&server->rpc, &server->node,
                 &(struct message){.kind = MESSAGE_JOIN, .to = COORDINATOR, .version = life},
                 &server->node.job->rpc, join_ended, server);
}

bool recovery_concerns(const struct message *request)
{
    return request->kind == MESSAGE_JOIN || request->operation == COMMAND_LIST_CHECKPOINTS ||
           request->operation == COMMAND_LOAD;
}

bool recovery_would_begin(struct server *server, const struct message *request)
{
    if (request->kind != MESSAGE_JOIN)
        return request->operation == COMMAND_LIST_CHECKPOINTS &&
               request->generation > server->generation;
    const uint32_t shard = cluster_shard(&server->node.job->cluster, request->from);
    return request->version > rollback_of(server)->incarnations[shard];
}

void recovery_receive(struct server *server, const struct message *request)
{
    if (request->kind == MESSAGE_JOIN)
        admit_server(server, request);
    else if (request->operation == COMMAND_LIST_CHECKPOINTS)
        list_checkpoints(server, request);
    else
        load(server, request);
}
