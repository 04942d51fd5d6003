/* replica.h: a server as one of the copies of its shard.
 *
 * Whatever changes a shard is a record: a push, a command, or a change of membership. The primary
 * adds it to a log, and acts on it, and so answers it, only once every standby in sync has it. A
 * standby acts on it silently when it hears that the primary has. One that is made primary acts on
 * the rest of its log, and from then on refuses the old primary's records, so that can acknowledge
 * nothing new. Barriers and parked requests are not replicated: their senders ask again.
 *
 * replica.c follows the manager's views, replica_log.c ships and replays records, and
 * replica_copy.c brings a standby into sync. */
#pragma once

#include "src/base/fifo.h"
#include "src/ps/server/server.h"
#include "src/ps/server/view.h"

/* The `operation` of a MESSAGE_REPLICATE, whose `version` is the primary's epoch. It is answered
 * STATUS_FAILED by a copy that has seen a later one, or lacks what went before. */
enum replication {
    REPLICATE_RECORDS,
    REPLICATE_PIECE, /* Of the shard. It only takes the time. */
    REPLICATE_STATE, /* Follows the last piece, and holds it all. `table`: the incarnation to get it
                      */
};

enum replica_role { REPLICA_BLANK, REPLICA_STANDBY, REPLICA_PRIMARY };

enum follower_stage {
    FOLLOWER_OUT,
    FOLLOWER_COPYING,
    FOLLOWER_COPIED, /* The state goes when the primary is between two records. */
    FOLLOWER_FOLLOWING,
};

/* Another copy, as the primary sees it. */
struct follower {
    struct server *server;
    enum follower_stage stage;
    uint32_t incarnation;
    uint32_t acknowledged; /* The last record that it has. */
    uint32_t sent;         /* The last that it will have once `call` is answered. */
    uint32_t call;         /* The sequence number of the one that is open, or 0. */
    uint64_t bytes_left;   /* Of the shard, while it is copied. */
    uint64_t piece_bytes;
    struct rpc_policy piece_policy;
};

struct replica {
    enum replica_role role;
    uint32_t copy;
    uint32_t epoch; /* The newest that it has heard of. */
    struct view view;
    uint32_t beats;
    int64_t next_beat_ns;
    int64_t active_ns; /* When it last had a record, or started. */
    bool has_news;     /* For the manager. */

    struct fifo log; /* Of struct message: the records after `acted`. */
    uint32_t acted;

    /* As a standby. */
    uint32_t newest_call; /* Of the primary of `epoch`. */
    struct host silent_host;
    struct host *host;

    /* As the primary. */
    struct follower followers[REPLICAS_MAX + 1];
    uint32_t proposal;
    copy_set proposed;
    copy_set may_be_in_sync; /* By any proposal that the manager may have heard last. */
    /* A standby from before a rollback must not take over after it, so these wait until the
     * manager knows that there is none: the rollback's messages, or a blank primary's own start. */
    struct fifo held;
};

static inline uint32_t replica_last_record(const struct replica *replica)
{
    return replica->acted + (uint32_t)replica->log.count;
}

/* replica.c. The server calls these only if the job has replicas. */
void replica_create(struct server *server);
void replica_destroy(struct server *server);
/* False if the message is for the server itself. */
bool replica_receive(struct server *server, const struct message *message);
void replica_wake(struct server *server);
/* It has had a record. */
void replica_note_activity(struct server *server);
void replica_crash(struct server *server);
/* Does the next thing that has become possible, and returns false if there is none. */
bool replica_advance(struct server *server);
/* Asks the manager to count these copies as in sync. */
void replica_propose(struct replica *replica, copy_set copies);
void replica_drop(struct follower *follower);

/* replica_log.c */
void replica_append(struct server *server, const struct message *record);
bool replica_holds_record_of(const struct server *server, uint32_t trainer);
/* Forgets the records after `last`. */
void replica_truncate(struct replica *replica, uint32_t last);
/* False unless all standbys have the next record. */
bool replica_act_on_next(struct server *server);
void replica_ship(struct follower *follower);
void replica_call(struct follower *follower, struct message request,
                  const struct rpc_policy *policy, reply_handler *handler);
/* False if the reply is out of date, or a failure, for which it drops the follower. */
bool replica_accepts(struct follower *follower, const struct message *reply);
bool replica_take_records(struct server *server, const struct payload *records);
/* Has the server's sends and observations go nowhere, and its work take no time; or ends that. */
void replica_silence(struct server *server, bool is_silent);

/* replica_copy.c */
void replica_begin_copy(struct follower *follower);
void replica_send_state(struct follower *follower);
void replica_take_state(struct server *server, const struct payload *state);
