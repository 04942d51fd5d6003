/* ps_forecast.h: the forecast of a job with servers. It keeps of the protocol only what decides
 * whether the job ends well: who waits for whom, the limits on that, and membership. */
#pragma once

#include "sim/forecast/step_work.h"

enum { SHARD_COPIES_MAX = 2 };

struct trainer_forecast {
    struct ps_forecast *forecast;
    uint32_t place;
    struct life life;
    struct step_work work;
    enum { TRAINER_JOINS, TRAINER_WORKS, TRAINER_IS_DONE, TRAINER_HAS_GIVEN_UP } state;
    struct heartbeats beats;
    uint32_t generation;
    uint32_t step;
    uint32_t awaited; /* Calls of its present exchange. */

    /* With a barrier. */
    uint32_t decided_step;
    uint32_t pulled_step;
    uint32_t rejections;
    bool owes_fetch;

    /* With exchanges in the background. */
    uint32_t pushed_step;
};

struct shard_task {
    enum duration_kind kind;
    struct open_call request; /* To answer when it is done, if its id is not 0. */
    int64_t not_before_ns;
    uint32_t gradients; /* Of a barrier's step. */
};

struct copy_forecast {
    struct shard_forecast *shard;
    struct life life;
    bool has_shard;
    int64_t started_ns;

    /* What the manager knows. */
    int64_t heard_ns;
    int64_t reported_ns; /* Of a crash that it has yet to act on; otherwise NEVER. */
    int64_t lost_ns;     /* When it gives the copy up, unless it hears more. */
};

/* A request that waits for the standby to have it too. */
struct log_record {
    struct open_call request;
    call_handler *then;
};

struct shard_forecast {
    struct ps_forecast *forecast;
    uint32_t place;
    struct fault_timeline *line; /* Its primary's. */
    uint64_t row_bytes;          /* Of a pretended table, in one push. */
    int64_t link_idle_ns[2]; /* When it will have carried the pushes, and the answers to pulls. */
    bool is_serving;
    uint32_t generation;
    uint32_t version;
    uint32_t decided;
    uint32_t steps_done;
    VECTOR(struct shard_task) tasks; /* The first is under way. */
    struct alarm task_ends;
    VECTOR(struct open_call) held_pulls;

    struct copy_forecast copies[SHARD_COPIES_MAX];
    bool is_in_sync; /* The standby. */
    VECTOR(struct log_record) log;
    uint32_t standby_call; /* The id of the last, until it succeeds; otherwise 0. */
    struct alarm review;   /* By the manager. */
};

/* What server:0 knows of a trainer. */
struct member_forecast {
    bool is_member;
    uint32_t progress;
    uint32_t arrived_for;
    int64_t heard_ns;
    struct open_call latest;
};

struct coordinator_forecast {
    struct member_forecast members[STAND_INS_MAX];
    struct psim_server api;
    void *barrier;
    struct alarm timeout; /* The barrier's, or that of ssp's bound. */
    uint32_t timeouts;
    uint32_t slowest;
    struct alarm silence;
};

struct checkpoint_forecast {
    uint32_t version;
    uint32_t steps_done;
    uint32_t progress[STAND_INS_MAX];
};

struct rollback_forecast {
    struct checkpoint_forecast durable;
    struct checkpoint_forecast being_saved;
    uint32_t unsaved; /* Shards. */
    uint32_t generation;
    uint32_t awaited; /* Shards that have yet to list their checkpoints, or to load one. */
};

struct ps_forecast {
    struct agenda *agenda;
    struct trainer_forecast trainers[STAND_INS_MAX];
    struct shard_forecast shards[STAND_INS_MAX];
    struct coordinator_forecast coordinator;
    struct rollback_forecast rollback;
};

static inline struct copy_forecast *primary_of(struct shard_forecast *shard)
{
    return &shard->copies[shard->line != shard->copies[0].life.line];
}

static inline struct copy_forecast *standby_of(struct shard_forecast *shard)
{
    return &shard->copies[shard->line == shard->copies[0].life.line];
}

enum outcome ps_forecast_run(struct agenda *agenda);

/* trainer_forecast.c */
void trainer_forecast_add(struct ps_forecast *forecast, uint32_t place);
void trainer_forecast_recall(const struct open_call *command);
void trainer_forecast_cancel(const struct open_call *command);

/* shard_forecast.c */
void shard_forecast_add(struct ps_forecast *forecast, uint32_t place);
void shard_forecast_serve(const struct open_call *request);
void shard_forecast_take_over(struct shard_forecast *self);
void shard_forecast_forget_work(struct shard_forecast *self);
void shard_forecast_begin_serving(struct shard_forecast *self);
void shard_forecast_stop_serving(struct shard_forecast *self);
void shard_forecast_add_task(struct shard_forecast *self, struct shard_task task);
void shard_forecast_serve_held_pulls(struct shard_forecast *self);
void shard_forecast_apply_step(struct ps_forecast *forecast, uint32_t gradients);
/* From server:0 to the others. One that is never answered ends the job. */
void shard_forecast_command_others(struct ps_forecast *forecast, struct open_call command);
void shard_forecast_abort_unless_ok(const struct open_call *command);

/* coordinator_forecast.c */
void coordinator_forecast_add(struct ps_forecast *forecast);
void coordinator_forecast_lead(struct ps_forecast *forecast, bool keeps_members);
void coordinator_forecast_resign(struct ps_forecast *forecast);
/* False if the request is the shard's to answer. */
bool coordinator_forecast_serve(struct ps_forecast *forecast, const struct open_call *request);
bool coordinator_forecast_admits(struct ps_forecast *forecast, uint32_t step);
void coordinator_forecast_progressed(struct ps_forecast *forecast, uint32_t place, uint32_t step);
void coordinator_forecast_note_beats(struct ps_forecast *forecast, uint32_t place);

/* server_forecast.c */
void server_forecast_add(struct shard_forecast *shard);

/* failover_forecast.c */
void failover_forecast_note_start(struct copy_forecast *copy);
void failover_forecast_note_crash(struct copy_forecast *copy);
void failover_forecast_add(struct shard_forecast *shard);
/* Goes on with the request once the standby has it too. */
void failover_forecast_commit(struct shard_forecast *shard, const struct open_call *request,
                              call_handler *then);

/* rollback_forecast.c */
/* After so many `updates` at once, which have led to `version`. */
bool rollback_forecast_checkpoint_is_due(const struct ps_forecast *forecast, uint32_t version,
                                         uint32_t updates);
void rollback_forecast_begin_checkpoint(struct ps_forecast *forecast, uint32_t version);
void rollback_forecast_saved(struct shard_forecast *shard);
void rollback_forecast_restarted(struct shard_forecast *shard);
void rollback_forecast_restored(struct shard_forecast *shard);
