/* Each event is one message to the barrier's process, whose reply lists the calls that it made. No
 * call of psim.h calls the barrier back, so making them afterwards changes nothing. */
#include "sim/program/plugin_process.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <sched.h>
#include <string.h>

static const int64_t PATIENCE_NS = 5 * SECOND;

/* As in tools/python/psim_adapter/plugin_barrier.py. */
enum { ON_CREATE, ON_ARRIVE, ON_JOIN, ON_LEAVE, ON_UPDATED, ON_TIMER, ON_DRAWN };
enum { DO_OPEN, DO_ANSWER, DO_SET_TIMER, DO_REPORT_TIMEOUT, DO_EVICT, DO_ABORT_JOB, DO_DRAW };

struct barrier_event {
    int64_t kind;
    int64_t now_ns;
    int64_t values[3];
};

struct barrier_action {
    int64_t kind;
    int64_t values[4];
};

struct python_barrier_type {
    struct psim_barrier_type base;
    struct plugin_process unstarted;
    VECTOR(struct plugin_process) idle; /* They serve run after run. */
    char *last_place; /* Of the last error shown, which a search meets in run after run. */
};

/* Each that is alive has a process to itself: after a failover, there can be two. */
struct python_barrier {
    struct python_barrier_type *type;
    struct psim_server *server;
    struct plugin_process host;
};

/* psim.h tells `create` neither its type nor its run. */
static struct {
    const struct scenario *scenario;
    struct barrier_error error;
    bool is_pinned;
    cpu_set_t cores_before;
} running;

static void act(struct psim_server *server, const struct barrier_action *action)
{
    const int64_t *values = action->values;
    switch (action->kind) {
    case DO_OPEN: server->open(server, (enum psim_phase)values[0]); return;
    case DO_ANSWER:
        server->answer(server,
                       (struct psim_arrival){(uint32_t)values[0], (uint32_t)values[1],
                                             (enum psim_phase)values[2]},
                       (enum psim_verdict)values[3]);
        return;
    case DO_SET_TIMER: server->set_timer(server, values[0]); return;
    case DO_REPORT_TIMEOUT: server->report_timeout(server); return;
    case DO_EVICT: server->evict(server, (uint32_t)values[0]); return;
    case DO_ABORT_JOB: server->abort_job(server); return;
    default: ASSERT(action->kind == DO_DRAW);
    }
}

/* An exception fails the run, so that a search can shrink it. A loop would cost seconds in every
 * such run, and where it is found depends on the machine. */
static void fail(struct python_barrier *self, struct plugin_fault *fault)
{
    if (fault->is_stuck) plugin_fault_exit(&self->host, fault, running.scenario);
    const char *place = fault->place ? fault->place : fault->what;
    char **last = &self->type->last_place;
    if (!*last || strcmp(*last, place) != 0) {
        char *report = plugin_fault_report(&self->host, fault, running.scenario);
        fprintf(stderr, "psim: %s\n\n", report);
        free(report);
        free(*last);
        *last = text_copy(place);
    }
    if (running.error.time_ns == NEVER) {
        running.error.time_ns = self->server->now_ns(self->server);
        snprintf(running.error.message, sizeof running.error.message, "the barrier '%s' %s",
                 self->host.name, fault->what);
    }
    plugin_fault_free(fault);
    self->server->abort_job(self->server);
}

static void send_event(const struct python_barrier *self, struct barrier_event event)
{
    event.now_ns = self->server->now_ns(self->server);
    plugin_process_send(&self->host, &event, sizeof event);
}

static void follow_reply(struct python_barrier *self)
{
    struct psim_server *server = self->server;
    for (;;) {
        struct plugin_fault fault;
        if (!plugin_process_await(&self->host, &fault)) {
            fail(self, &fault);
            return;
        }
        const struct barrier_action *actions = (const void *)self->host.reply;
        const size_t count = self->host.reply_size / sizeof *actions;
        for (size_t i = 0; i < count; i++) act(server, &actions[i]);
        if (count == 0 || actions[count - 1].kind != DO_DRAW) return;
        send_event(self,
                   (struct barrier_event){ON_DRAWN, .values = {server->draw_wakeup_ns(server)}});
    }
}

static void tell(struct python_barrier *self, struct barrier_event event)
{
    if (!self->host.process.pid) return; /* It has failed, and the job is ending. */
    send_event(self, event);
    follow_reply(self);
}

static struct python_barrier_type *type_of(const struct psim_barrier_type *type)
{
    return OWNER(type, struct python_barrier_type, base);
}

/* The two take turns, and waking another core costs more than a whole turn on the same one. */
static void share_core(pid_t process)
{
    const int current = sched_getcpu();
    if (current < 0) return;
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET((size_t)current, &core);
    if (!running.is_pinned)
        running.is_pinned = sched_getaffinity(0, sizeof core, &running.cores_before) == 0 &&
                            sched_setaffinity(0, sizeof core, &core) == 0;
    sched_setaffinity(process, sizeof core, &core);
}

static void *create(struct psim_server *server)
{
    const struct scenario *scenario = running.scenario;
    struct python_barrier_type *type = type_of(scenario->job.barrier.type);
    struct python_barrier *self = NEW(struct python_barrier);
    *self = (struct python_barrier){type, server, type->unstarted};
    if (type->idle.count > 0)
        self->host = type->idle.items[--type->idle.count];
    else
        plugin_process_start(&self->host, json_object());
    if (scenario->clock != CLOCK_WALL) share_core(self->host.process.pid);
    const struct psim_barrier_config *config = &server->config;
    const uint64_t settings[] = {config->trainers, config->first_step, config->quorum,
                                 config->retries,  config->on_timeout, (uint64_t)config->timeout_ns,
                                 scenario->seed};
    send_event(self, (struct barrier_event){ON_CREATE});
    plugin_process_send(&self->host, settings, sizeof settings);
    follow_reply(self);
    return self;
}

static void destroy(void *barrier)
{
    struct python_barrier *self = barrier;
    if (self->host.process.pid) VECTOR_PUSH(self->type->idle, self->host);
    free(self);
}

static void arrive(void *barrier, struct psim_arrival arrival)
{
    tell(barrier, (struct barrier_event){ON_ARRIVE,
                                         .values = {arrival.trainer, arrival.step, arrival.phase}});
}

static void join(void *barrier, uint32_t trainer)
{
    tell(barrier, (struct barrier_event){ON_JOIN, .values = {trainer}});
}

static void leave(void *barrier, uint32_t trainer)
{
    tell(barrier, (struct barrier_event){ON_LEAVE, .values = {trainer}});
}

static void updated(void *barrier)
{
    tell(barrier, (struct barrier_event){ON_UPDATED});
}

static void timer(void *barrier)
{
    tell(barrier, (struct barrier_event){ON_TIMER});
}

const struct psim_barrier_type *python_barrier_create(struct fork_server *server, uint32_t index,
                                                      const json_t *description)
{
    struct python_barrier_type *self = NEW(struct python_barrier_type);
    const char *name = frame_text(description, "name");
    self->base = (struct psim_barrier_type){name,
                                            frame_flag(description, "never_resent"),
                                            create,
                                            destroy,
                                            arrive,
                                            join,
                                            leave,
                                            updated,
                                            frame_flag(description, "has_timer") ? timer : NULL};
    self->unstarted = (struct plugin_process){server, "barrier", name, index, PATIENCE_NS};
    return &self->base;
}

void python_barrier_destroy(const struct psim_barrier_type *type)
{
    struct python_barrier_type *self = type_of(type);
    for (size_t i = 0; i < self->idle.count; i++) plugin_process_end(&self->idle.items[i]);
    free(self->idle.items);
    free(self->last_place);
    free(self);
}

void python_barrier_begin(const struct scenario *scenario)
{
    running.scenario = scenario;
    running.error.time_ns = NEVER;
}

/* A standby that has taken over may be on any rank. */
static void keep_earliest_error(struct ranks ranks)
{
    if (ranks_agree(ranks, (uint64_t)running.error.time_ns)) return;
    struct barrier_error *all = NEW_UNSET(struct barrier_error, ranks.count);
    MPI_Allgather(&running.error, sizeof *all, MPI_BYTE, all, sizeof *all, MPI_BYTE, ranks.comm);
    for (uint32_t rank = 0; rank < ranks.count; rank++)
        if (all[rank].time_ns < running.error.time_ns) running.error = all[rank];
    free(all);
}

const struct barrier_error *python_plugins_end(struct ranks ranks)
{
    const struct psim_barrier_type *type = running.scenario->job.barrier.type;
    if (!type || type->create != create) return NULL;
    if (running.is_pinned) sched_setaffinity(0, sizeof running.cores_before, &running.cores_before);
    running.is_pinned = false;
    keep_earliest_error(ranks);
    return running.error.time_ns == NEVER ? NULL : &running.error;
}
