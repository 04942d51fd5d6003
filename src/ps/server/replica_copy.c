/* The shard goes to a new standby in pieces, one at a time, which share the link with the job's own
 * traffic. They only take the time: what the standby gets is the state after the last of them. */
#include "src/base/duration.h"
#include "src/ps/server/recovery.h"
#include "src/ps/server/replica.h"

enum { PIECES_MOST = 1024, PIECE_BYTES_LEAST = 4 * 1000 * 1000 };

static void move_state(struct server *server, struct packer *packer)
{
    const struct job *job = server->node.job;
    PACK(packer, server->replica->acted);
    PACK(packer, server->version);
    PACK(packer, server->steps_done);
    PACK(packer, server->generation);
    PACK(packer, server->checkpointed_ns);
    PACK_ARRAY(packer, server->progress, job->cluster.trainers);
    for (uint32_t t = 0; t < job->cluster.trainers; t++) PACK(packer, server->peers[t].is_member);
    shard_pack(packer, &server->shard, &job->layout, server->index, &job->optimizer);
    if (packer_is_reading(packer)) server->mode->create(server);
    server->mode->pack(server, packer);
    recovery_pack(server, packer);
}

void replica_take_state(struct server *server, const struct payload *state)
{
    struct packer packer = packer_reading(state);
    server_stop_serving(server, SERVER_STANDING_BY);
    move_state(server, &packer);
    server->shard_generation = server->generation;
    server->replica->role = REPLICA_STANDBY;
    server->replica->has_news = true;
}

static void state_taken(void *context, const struct message *reply)
{
    struct follower *follower = context;
    struct replica *replica = follower->server->replica;
    if (replica_accepts(follower, reply))
        replica_propose(replica,
                        replica->proposed | copy_bit((uint32_t)(follower - replica->followers)));
}

void replica_send_state(struct follower *follower)
{
    struct packer packer = {0};
    move_state(follower->server, &packer);
    follower->stage = FOLLOWER_FOLLOWING;
    follower->acknowledged = follower->server->replica->acted;
    replica_call(follower,
                 (struct message){.operation = REPLICATE_STATE,
                                  .table = follower->incarnation,
                                  .payload = packer_finish(&packer)},
                 &follower->server->node.job->rpc, state_taken);
}

static void send_piece(struct follower *follower);

/* The deadline is meant for the job's requests. Held to it, the resent copies of a piece that takes
 * longer would fill the link for good. */
static void back_off(struct follower *follower)
{
    struct rpc_policy *policy = &follower->piece_policy;
    policy->deadline_ns = time_add(policy->deadline_ns, policy->deadline_ns);
    send_piece(follower);
}

static void piece_taken(void *context, const struct message *reply)
{
    struct follower *follower = context;
    if (reply->status == STATUS_TIMED_OUT) {
        back_off(follower);
    } else if (replica_accepts(follower, reply)) {
        follower->bytes_left -= MIN(follower->bytes_left, follower->piece_bytes);
        if (follower->bytes_left > 0)
            send_piece(follower);
        else
            follower->stage = FOLLOWER_COPIED;
    }
}

static void send_piece(struct follower *follower)
{
    const uint64_t bytes = MIN(follower->bytes_left, follower->piece_bytes);
    replica_call(follower, (struct message){.operation = REPLICATE_PIECE, .wire_bytes = bytes},
                 &follower->piece_policy, piece_taken);
}

void replica_begin_copy(struct follower *follower)
{
    struct server *server = follower->server;
    const uint32_t copy = (uint32_t)(follower - server->replica->followers);
    OBSERVE(server->node.host, OBS_COPYING,
            .peer = cluster_copy(&server->node.job->cluster, server->index, copy));
    follower->stage = FOLLOWER_COPYING;
    follower->bytes_left = server_checkpoint_bytes(server, server->shard);
    follower->piece_bytes = MAX(follower->bytes_left / PIECES_MOST, PIECE_BYTES_LEAST);
    follower->piece_policy = server->node.job->rpc;
    follower->piece_policy.retries = 0;
    send_piece(follower);
}
