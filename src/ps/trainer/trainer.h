/* trainer.h: the trainer role: joining, heartbeats, finishing and giving up. What it does in
 * between is its mode's business. */
#pragma once

#include "src/base/memory.h"
#include "src/node/rpc.h"
#include "src/ps/protocol/job.h"

struct trainer;

/* Entries after `stop` may be NULL. */
struct trainer_mode {
    size_t size; /* Of the mode's state, which is all zeros at each `resume`. */
    /* The trainer has joined: `step` is the last it has done, `version` the least to pull. */
    void (*resume)(struct trainer *trainer, void *state, uint32_t step, uint32_t version);
    /* Frees what the state holds. Its calls and computations are cancelled already. */
    void (*stop)(void *state);
    void (*request)(struct trainer *trainer, void *state, const struct message *request);
    void (*wake)(struct trainer *trainer, void *state);
    /* Winds down early. Without this, the trainer drops everything and says `complete`. */
    void (*leave)(struct trainer *trainer, void *state);
    void (*dump_state)(struct trainer *trainer, void *state);
};

/* Pull, compute and push: in turn, or side by side through a communicator. */
extern const struct trainer_mode async_trainer, queued_trainer;
extern const struct trainer_mode paddle_sync_trainer, paddle_async_trainer;

enum trainer_status {
    TRAINER_JOINING,
    TRAINER_RUNNING,
    TRAINER_FINISHED, /* Until a rollback calls it back. */
    TRAINER_STOPPED,  /* It has given up. */
};

struct trainer {
    struct node node;
    const struct trainer_mode *mode;
    struct rpc rpc;
    struct computation *computations; /* Those under way, linked. */
    int64_t next_beat_ns;
    uint32_t index;
    uint32_t generation;
    uint32_t step;      /* The last it has begun. */
    uint32_t last_step; /* 0 once it has been told to leave. */
    uint32_t work_tokens;
    uint32_t working; /* How many computations are using the trainer's own processor. */
    uint8_t status;   /* enum trainer_status */
    bool has_state;
    bool is_profiling;
    max_align_t state[];
};

struct node *trainer_create(struct node identity);

/* Sends a request in the trainer's generation; takes over the payload. */
void trainer_call(struct trainer *trainer, struct message *request, const struct rpc_policy *policy,
                  reply_handler *handler, void *context);

/* Every reply handler starts here. False means that the reply has made the trainer join again or
 * give up, and that the mode's state is gone. */
bool trainer_accepts(struct trainer *trainer, const struct message *reply);

/* Says what the trainer is waiting for, unless one of its threads is computing. */
void trainer_note_wait(struct trainer *trainer, const struct message *request);
/* The same wait goes on, for another server's answer. */
void trainer_note_next_wait(struct trainer *trainer, const struct message *request);
void trainer_note_blocked(struct trainer *trainer, uint32_t peer);

/* Neither the mode's state nor its computations may be touched after these. */
void trainer_finish(struct trainer *trainer);
void trainer_give_up(struct trainer *trainer, const struct message *reply);
