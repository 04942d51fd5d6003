/* ring.h: a trainer in allreduce mode. ring.c takes its steps, and ring_formation.c finds it its
 * place in an elastic ring, through the manager of ring_manager.c. */
#pragma once

#include "src/ps/table/shard.h"
#include "src/ps/trainer/computation.h"

/* The `operation` of a join, whose `step` and `version` are the updates that the trainer's
 * parameters have had, and the epoch in which it last held them as a member. The reply has those
 * of the trainer to copy from in `step` and `table`, that trainer in `operation`, the new epoch in
 * `version`, and the members in the payload's ids. */
enum join_reason {
    JOIN_TO_GO_ON,
    JOIN_AFTER_TIMEOUT,
    JOIN_AT_THE_END, /* The job has no steps left. */
};

enum ring_stage { RING_FORMED, RING_JOINING, RING_COPYING };

struct ring {
    struct computation computation;
    struct shard *shard;
    uint32_t version;
    uint32_t steps_done; /* The gradients in the parameters, if the job has `total_steps`. */

    /* Who is in it. */
    struct payload *members;     /* NULL for all trainers. */
    const struct layout *layout; /* A chunk for each. */
    uint32_t place;
    uint32_t epoch; /* How often it has formed; always 0 unless it is elastic. */

    /* The step. */
    struct payload **chunks;      /* NULL if there are no parameters. */
    VECTOR(struct message) inbox; /* The left neighbour can be up to N - 1 hops ahead. */
    uint32_t hop;
    uint32_t contributors; /* To the chunk that it passes on next. */
    bool contributes;
    bool has_gradient;        /* Computed, and not yet applied. */
    int64_t waiting_since_ns; /* NEVER unless a chunk is awaited. */

    /* Only in closed form. */
    int64_t ends_ns; /* When the step's last hop ends. NEVER until that is known. */
    VECTOR(struct message) announced; /* At trainer:0: the requests of those that have begun. */

    /* Only in an elastic ring. */
    enum ring_stage stage;
    struct layout own_layout;
    uint32_t held_epoch;   /* The last in which its parameters were the ring's. */
    uint32_t source_epoch; /* The same, of the trainer that it copies from. */
    uint32_t broken_epoch; /* The newest that it knows to be over. */
    uint32_t failures;     /* Since its last update. */
};

static inline struct trainer *ring_trainer(const struct ring *ring)
{
    return ring->computation.trainer;
}

static inline bool ring_is_broken(const struct ring *ring)
{
    return ring->epoch > 0 && ring->broken_epoch >= ring->epoch;
}

/* ring.c: goes on with the step that it was in, now that `members` and `layout` are set. */
void ring_proceed(struct ring *ring);
/* Forgets the sums of the step, and keeps its own gradient. */
void ring_drop_sums(struct ring *ring);

uint32_t ring_left_neighbour(const struct ring *ring);

/* ring_closed_form.c: says that it has begun the step's hops. The answer sets `ends_ns`. */
void ring_announce(struct ring *ring);
void ring_take_announcement(struct ring *ring, const struct message *request);
void ring_drop_announcements(struct ring *ring);

/* ring_formation.c */
void ring_join(struct ring *ring, enum join_reason reason);
/* Takes the manager's recall, and another trainer's pull of the parameters. */
void ring_serve(struct ring *ring, const struct message *request);
/* After a timeout or a deadline. False if the ring is not to form again. */
bool ring_recovers(struct ring *ring, enum join_reason reason);

/* ring_manager.c */
struct node *ring_manager_create(struct node identity);
