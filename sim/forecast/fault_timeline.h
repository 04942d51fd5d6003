/* fault_timeline.h: what a forecast knows of each node: the windows of time in which faults act on
 * it. A fault that is set for a time has its windows from the start. One that is set for a step
 * gets them when the forecast says that the node is there. */
#pragma once

#include "sim/forecast/stand_ins.h"
#include "sim/plan/fault_schedule.h"

struct counted_hit {
    uint64_t message;
    int64_t at_ns;
    uint32_t call; /* That it belongs to, or 0. */
};

/* One fault on one node. */
struct window_source {
    struct fault_schedule schedule;
    uint32_t next_step;              /* At which it begins, or 0. */
    int64_t next_ns;                 /* The same by time, or NEVER. */
    VECTOR(struct counted_hit) hits; /* If it has a `count`. */
};

struct fault_window {
    struct window_source *source;
    enum fault_kind kind; /* A pause for good counts as a crash. */
    int64_t from_ns;
    int64_t until_ns;
    uint32_t last_step; /* If a step ends it; otherwise 0. */
};

struct fault_timeline {
    uint32_t node;
    uint32_t index; /* Within its role. */
    struct node_setup setup;
    struct random draws[DURATION_KINDS];
    VECTOR(struct window_source) sources;
    VECTOR(struct fault_window) windows; /* By their start. */
    uint32_t last_step;                  /* A trainer's; 0 once it has left. */
    uint32_t step;                       /* As its stand-in counts, */
    uint32_t skipped;       /* and how many more the job has done; see steady_state.h. */
    uint32_t saved_skipped; /* At the last checkpoint. */
    int64_t step_ns;        /* When it began `step`. */
    uint32_t was_at_step;   /* These two as they were when the period of steady_state.c began. */
    int64_t was_at_ns;
    int64_t idle_ns; /* When it has done the work that it has taken on. */
};

/* The timelines of one forecast. */
struct fault_timelines {
    const struct plan *plan;
    const struct stand_ins *trainers;
    uint16_t left_out; /* A fault's number, or 0. */
    uint64_t seed;     /* Of what happens to single messages. */
    double stretch;    /* Of the times that it can only estimate. */
    VECTOR(struct fault_timeline *) nodes;
    uint32_t revision;   /* Goes up when a window opens or closes. */
    uint32_t call;       /* Whose messages are being looked up, or 0. */
    int64_t horizon_ns;  /* From here on, windows are missing. */
    int64_t effort_left; /* Lookups, before the forecast gives up. */
    bool is_random;      /* It has drawn the fate of a message. */
    bool is_estimated;   /* It has stretched a time. */
};

/* Each `sample` has other luck with single messages, and another stretch. */
struct fault_timelines timelines_make(const struct plan *plan, const struct stand_ins *trainers,
                                      uint16_t left_out, uint32_t sample, int64_t effort);

/* Opens the windows of the faults that recur at the horizon, and so moves that on. */
void timelines_extend(struct fault_timelines *all);

/* Makes it on first use. */
struct fault_timeline *timeline_of(struct fault_timelines *all, uint32_t node);
void timelines_free(struct fault_timelines *all);

/* The node begins a step; or, in that step, sends or receives a message of that type. */
void timeline_reach_step(struct fault_timelines *all, struct fault_timeline *line, uint32_t step,
                         int64_t at_ns);
void timeline_reach_message(struct fault_timelines *all, struct fault_timeline *line, unsigned type,
                            int64_t at_ns);

/* ---- timeline_queries.c ---- */

/* How many more steps it takes until a window opens or closes, or it has none left. */
int64_t timeline_steady_steps(const struct fault_timeline *line);

/* For how long after `from_ns` the node's faults stay as they are then. */
int64_t timeline_steady_until(const struct fault_timeline *line, int64_t from_ns);
int64_t timelines_steady_until(const struct fault_timelines *all, int64_t from_ns);

/* The start of the first window of that kind at or after `from_ns`, or NEVER. */
int64_t timeline_next(const struct fault_timeline *line, enum fault_kind kind, int64_t from_ns);

/* When the node has restarted; `at_ns` if it is not down then. */
int64_t timeline_up_ns(const struct fault_timeline *line, int64_t at_ns);

/* Whether a pause for good begins just then. */
bool timeline_is_frozen(const struct fault_timeline *line, int64_t at_ns);

/* When it has started and no pause holds it; `at_ns` if that is so then. */
int64_t timeline_awake_ns(const struct fault_timeline *line, int64_t at_ns);

/* Whether it is up all the way from `from_ns` to `until_ns`. */
bool timeline_survives(const struct fault_timeline *line, int64_t from_ns, int64_t until_ns);

/* The node's next draw, which is the run's own. */
int64_t timeline_draw(const struct fault_timelines *all, struct fault_timeline *line,
                      enum duration_kind kind);

/* How long work takes that begins at `at_ns`, with what slows the node then. */
int64_t timeline_stretch(const struct fault_timeline *line, int64_t at_ns, double work_ns);

/* When work ends that is handed to it at `from_ns`, with its pauses, if it survives. */
int64_t timeline_work_ends_ns(const struct fault_timeline *line, int64_t from_ns, int64_t work_ns);

int64_t timeline_crossing_ns(const struct fault_timeline *line, double bytes);

#define FOR_EACH_WINDOW(window, line)                                                           \
    for (const struct fault_window *(window) = (line)->windows.items;                           \
         (line)->windows.count > 0 && (window) < (line)->windows.items + (line)->windows.count; \
         (window)++)

/* As its stand-in counts. */
static inline uint32_t timeline_last_step(const struct fault_timeline *line)
{
    return line->last_step - MIN(line->last_step, line->skipped);
}

static inline bool window_holds(const struct fault_window *window, int64_t at_ns)
{
    return window->from_ns <= at_ns && at_ns < window->until_ns;
}
