/* agenda.h: what a forecast has coming: the starts and ends of nodes, the calls that are open, and
 * alarms. It takes them in the order of their times until the job's outcome is known. */
#pragma once

#include "sim/forecast/open_call.h"
#include "sim/forecast/stand_ins.h"

typedef void agenda_handler(void *context);

/* Any of them may be NULL. */
struct life_handlers {
    agenda_handler *start;
    agenda_handler *crash;
    agenda_handler *leave;
};

struct life {
    struct fault_timeline *line;
    const struct life_handlers *handlers;
    void *context;
    bool is_up;
    bool has_left;
    uint32_t starts;
    int64_t crashed_ns; /* Last; -1 if it never has. */
    int64_t next_ns;
};

enum alarm_kind {
    ALARM_LIMIT,
    ALARM_WORK,  /* Its end. The job is not stalled meanwhile. */
    ALARM_WATCH, /* For silence. It sets itself again, and may ring early or late. */
};

/* A pause of its node puts it off, and a crash clears it. */
struct alarm {
    struct fault_timeline *line;
    agenda_handler *handler;
    void *context;
    enum alarm_kind kind;
    int64_t at_ns;
    int64_t was_at_ns; /* When the period began. */
};

/* What steady_state.c takes the pace from. */
struct steady_period {
    int64_t began_ns;
    uint32_t steps;
    int64_t weighted_steps;
    uint32_t saves;
};

struct agenda {
    struct fault_timelines timelines;
    const struct job *job;
    struct stand_ins trainers;
    struct stand_ins shards;

    int64_t now_ns;
    int64_t progress_ns;
    enum outcome outcome;
    struct steady_period period;
    int64_t saved_ns; /* When the last checkpoint was, or the rollback to it. */
    uint32_t saved_total_steps;
    uint32_t steps_done; /* Of the job's `total_steps`, less those skipped. */

    VECTOR(struct life *) lives;
    VECTOR(struct alarm *) alarms;
    VECTOR(struct open_call) calls;
    uint32_t calls_made;
    uint32_t revision; /* Of the timelines, when it last looked. */

    /* The job of the stand-ins alone, to which the rules of a run's end apply. */
    struct job reduced;
    bool lacks_nodes; /* Then every step is stretched, and otherwise only those that are skipped. */
    struct completion *completion;
};

/* Set the fields up to `shards`, and the rest to zero. */
void agenda_begin(struct agenda *self);
void agenda_free(struct agenda *self);

/* OUTCOME_OPEN if that takes more effort than the timelines have left. */
enum outcome agenda_run(struct agenda *self);

/* These must stay where they are until the agenda is freed. */
void agenda_add_life(struct agenda *self, struct life *life);
void agenda_add_alarm(struct agenda *self, struct alarm *alarm);

/* The observation's node is a place among the stand-ins, with the shards first. */
void agenda_observe(struct agenda *self, struct observation observation);
void agenda_observe_crash(struct agenda *self, const struct life *life, uint32_t place);
void agenda_rule(struct agenda *self, enum outcome outcome);

/* The rest of an event comes before the faults that its next step sets off, so that step begins
 * this much later. */
static inline int64_t agenda_just_after(const struct agenda *self)
{
    return self->now_ns + 1;
}

/* ---- agenda_calls.c ---- */

/* Returns its id. */
uint32_t agenda_call(struct agenda *self, struct open_call call);

struct call_answer {
    enum status status;
    uint32_t step;
    int64_t not_before_ns;
};

/* Does nothing if the call is over or has been answered. */
void agenda_answer(struct agenda *self, uint32_t id, struct call_answer answer);
void agenda_cancel_calls(struct agenda *self, const struct fault_timeline *caller);

/* The node forgets the calls that it has not answered, and takes them at their next attempt. */
void agenda_reopen_calls(struct agenda *self, const struct fault_timeline *callee);

/* The open calls to a server go afresh to the one that has taken over from it. */
void agenda_reroute_calls(struct agenda *self, const struct fault_timeline *former,
                          struct fault_timeline *successor);

/* For agenda_run. */
int64_t agenda_call_next_ns(struct agenda *self, struct open_call *call);
void agenda_advance_call(struct agenda *self, struct open_call *call);
