/* child.h: one process of this pod through all its starts. Times count from when the children were
 * first due to start. */
#pragma once

#include "tools/psim/launch/launch.h"
#include "tools/psim/launch/subreaper.h"

/* Stopping the job leaves each as it was, so that a report can say what it found. */
enum child_state {
    CHILD_NOT_STARTED,
    CHILD_RUNNING,
    CHILD_PAUSED,
    CHILD_FINISHED,
    CHILD_FAILED,
    CHILD_CRASHED
};

struct child {
    struct launch *launch;
    uint32_t node;
    struct label name;
    struct child_log log;
    struct subreaper *subreaper; /* Of its latest start; NULL before the first. */
    enum child_state state;
    bool is_dismissed; /* Told to end, with the job. */
    char *last_line;   /* Of its log, when it was dismissed. */
    /* If it was inspected as a watched job was stopped; otherwise NULL. */
    const char *process_state;
    char *stack, *source;
    uint32_t starts;
    int64_t first_start_ns;
    int64_t due_ns; /* Of its next start; NEVER if none is planned. */
    int64_t started_ns;
    int64_t ended_ns; /* NEVER until its latest start has ended. */

    int64_t resumes_ns; /* While paused. */
    double slowdown;
    bool is_held; /* By SIGSTOP. */
};

/* Creates its log. */
struct child child_create(struct launch *launch, uint32_t node, struct problems *problems);
void child_free(struct child *child);

/* Does what is due, and returns when there is more. */
int64_t child_advance(struct child *child, int64_t now_ns);

void child_crash(struct child *child, int64_t now_ns, int64_t restart_after_ns);
void child_pause(struct child *child, int64_t until_ns);
/* Ends it with `signal`, and cancels any start. */
void child_dismiss(struct child *child, int signal);
/* Makes it due again after it was dismissed. */
void child_recall(struct child *child, int64_t now_ns);

static inline bool child_is_up(const struct child *child)
{
    return child->state == CHILD_RUNNING || child->state == CHILD_PAUSED;
}

/* Of one that has ended, as shells report it. */
int child_status(const struct child *child);
/* "exited with status 1", "was killed by SIGSEGV". */
struct label child_ending(const struct child *child);
/* An item of the summary's "children". */
json_t *child_describe(const struct child *child);
