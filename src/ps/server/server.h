/* server.h: the server role. Each server holds a shard; server:0 also decides barriers,
 * membership, checkpoints and rollback, and tells the others by command. With replicas, a standby
 * is a server too, and "server:0" is whichever is the primary of the first shard. */
#pragma once

#include "src/node/rpc.h"
#include "src/ps/protocol/snapshot.h"
#include "src/ps/server/row_log.h"
#include "src/ps/table/shard.h"

struct server;

/* What a server knows of one trainer. */
struct peer {
    /* Its newest request that can be parked; kept after the answer, to recognize older ones. */
    struct message latest;
    int64_t heard_ns;
    uint32_t incarnation;
    uint32_t sequence;        /* Of its newest request that changes something. */
    uint32_t joined_sequence; /* Anything older belongs to a life it has left behind. */
    bool is_parked;           /* `latest` has not been answered. */
    bool is_member;
};

/* How pushes become updates. Entries marked optional may be NULL. */
struct server_mode {
    /* Makes `server->strategy`, at the start, after each rollback, and for a copy. */
    void (*create)(struct server *server);
    /* Optional. On server:0 as it begins to serve: adds what standbys do not have. */
    void (*lead)(struct server *server);
    /* Moves the rest, between two updates. Only for modes that can have replicas. */
    void (*pack)(struct server *server, struct packer *packer);
    void (*destroy)(struct server *server);
    /* Like `command`, it may depend on nothing that a standby lacks. It is shown repeats too. */
    void (*push)(struct server *server, uint32_t trainer, const struct message *push,
                 bool is_member);
    /* False to park the pull. A repeat of it hears "still waiting" only if `*wait_has_limit`. */
    bool (*may_pull)(struct server *server, uint32_t trainer, const struct message *pull,
                     bool *wait_has_limit);
    /* Optional. A barrier request. */
    void (*arrive)(struct server *server, uint32_t trainer, const struct message *request);
    /* server:0's, which it also gives itself. */
    void (*command)(struct server *server, const struct message *command);
    /* Fills in where the trainer resumes. False to park the join until that is known. */
    bool (*locate)(struct server *server, uint32_t trainer, struct message *join_reply);
    void (*membership_changed)(struct server *server, uint32_t trainer, bool was_member);
    void (*wake)(struct server *server);
    /* Observes the gradients it holds and the requests it has left waiting. */
    void (*dump_state)(struct server *server);
};

extern const struct server_mode sync_server, async_server, paddle_sync_server;

typedef void server_step(struct server *server);

enum server_state {
    SERVER_SERVING,
    SERVER_RESTARTED,  /* Restarted, and no rollback has reached it yet. */
    SERVER_RECOVERING, /* In a rollback. */
    SERVER_HALTED,     /* It has aborted the job. */
    SERVER_STANDING_BY,
    SERVER_CATCHING_UP, /* It has taken over, and acts on the records that it had. */
};

struct server {
    struct node node;
    const struct server_mode *mode;
    void *strategy;
    enum server_state state;
    struct rpc rpc;
    struct replica *replica; /* NULL unless the job has replicas. */

    uint32_t index; /* Of its shard. */
    struct shard *shard;
    struct row_log changed_rows; /* Kept only where trainers optimize. */
    uint32_t version;
    uint32_t steps_done; /* The gradients in the parameters, if the job has `total_steps`. */
    uint32_t generation;
    uint32_t shard_generation; /* Lags `generation` until the rollback has loaded the shard. */
    uint32_t *progress;        /* Per trainer: the last step whose gradient is in the parameters. */

    struct peer *peers;
    uint32_t parked_pulls;
    int64_t next_silence_check_ns;

    /* The server does one thing at a time: `after_work` is set while it is busy. */
    server_step *after_work;
    bool work_is_over;
    uint32_t work_token;

    int64_t checkpointed_ns;
    struct rollback *rollback;
};

struct node *server_create(struct node identity);

static inline bool server_is_coordinator(const struct server *server)
{
    return server->index == COORDINATOR;
}

/* Whether it decides for the job just now, and does not only repeat what was decided. */
static inline bool server_decides(const struct server *server)
{
    return server_is_coordinator(server) && server->state == SERVER_SERVING;
}

static inline bool server_is_trainer(const struct server *server, uint32_t node)
{
    return cluster_role(&server->node.job->cluster, node) == ROLE_TRAINER;
}

static inline uint32_t server_trainer_node(const struct server *server, uint32_t trainer)
{
    return server->node.job->cluster.servers + trainer;
}

/* Spends the time that the host draws, and what `bytes` take at the job's rate for such work. Then
 * calls `then`: never from inside this call. */
void server_work(struct server *server, enum duration_kind kind, uint64_t bytes, server_step *then);
/* Goes on from work that took no time. */
void server_finish_work(struct server *server);
/* The size of a checkpoint of this server that holds `shard`'s rows. */
uint64_t server_checkpoint_bytes(const struct server *server, const struct shard *shard);

/* Starts serving what the shard now holds, with every trainer a member that is due. */
void server_begin_serving(struct server *server);
/* For a server that has just begun to serve, with the members that it has. */
void server_lead(struct server *server);
void server_stop_serving(struct server *server, enum server_state state);

/* Counts an update that the shard has just taken. */
void server_count_update(struct server *server, uint32_t contributors, uint64_t their_hash);
/* Counts its gradients against the job's `total_steps`. */
void server_count_steps(struct server *server, uint32_t gradients);
void server_diverged(struct server *server, uint32_t staleness);
/* Tells the host that the server is ready for its next update. */
void server_begin_step(struct server *server);

/* Acts on a command: at once, or with replicas when they have it too. */
void server_commit(struct server *server, const struct message *command);
/* Acts on a record of the replicas' log. */
void server_act(struct server *server, const struct message *record);

/* Sends a command to every other server. Without a handler, a failure aborts the job. */
void server_command_others(struct server *server, struct message command, reply_handler *handler);
/* Aborts the job and returns false if the call that `reply` ends has failed. */
bool server_accepts(struct server *server, const struct message *reply);
void server_abort(struct server *server);

/* requests.c: what trainers ask. */
void server_serve(struct server *server, const struct message *request);
void server_serve_parked_pulls(struct server *server);
void server_serve_parked_join(struct server *server, uint32_t trainer);
/* Makes `request` the trainer's parked one. False if a newer request has been seen. */
bool server_park(struct server *server, struct peer *peer, const struct message *request);
void server_unpark(struct server *server, struct peer *peer);
void server_evict(struct server *server, uint32_t trainer, enum wait_point missed_at);

/* heartbeat.c */
void server_check_silence(struct server *server);
