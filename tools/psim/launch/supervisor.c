#include "tools/psim/launch/supervisor.h"

#include "sim/fields/json.h"
#include "tools/psim/launch/watch.h"

#include <signal.h>
#include <string.h>

enum { TAIL_LINES = 20, TAIL_BYTES = 3000, ECHOES_AT_ONCE = 16 };

enum phase { PHASE_RUNNING, PHASE_STOPPING, PHASE_ENDED };

struct supervisor {
    struct launch *launch;
    VECTOR(struct child) children;
    struct child *echoed; /* May be NULL. */
    struct injector injector;
    struct peers peers;
    struct watch *watch; /* NULL unless the job is watched. */
    enum phase phase;
    int64_t now_ns;
    int64_t deadline_ns; /* Of the servers' time to finish, and when stopping, of the grace. */
    json_t *cause;       /* This pod's own, or NULL. */
};

/* The body sees each as `child`. */
#define FOR_EACH_CHILD(supervisor)                           \
    for (struct child *child = (supervisor)->children.items; \
         (size_t)(child - (supervisor)->children.items) < (supervisor)->children.count; child++)

static bool is_trainer(const struct child *child)
{
    return child->launch->roster.members.items[child->node].stage == STAGE_TRAINERS;
}

static bool is_active(const struct child *child)
{
    return !child->is_dismissed && (child_is_up(child) || child->due_ns != NEVER);
}

static bool is_lost(const struct child *child)
{
    return child->state == CHILD_CRASHED && child->due_ns == NEVER &&
           (!child->subreaper || child->ended_ns != NEVER);
}

static json_t *blame(const struct child *child)
{
    const struct label how =
        child->state == CHILD_CRASHED ? (struct label){"crashed"} : child_ending(child);
    return cause_create("aborted", child_status(child), child->name.text,
                        text_format("%s %s", child->name.text, how.text),
                        child_log_tail(&child->log, TAIL_LINES, TAIL_BYTES));
}

/* ---- Reasons to stop ---- */

/* A crash that was asked for is not yet a failure: the point is to see what the others do. */
static json_t *find_cause(struct supervisor *supervisor)
{
    const struct launch *launch = supervisor->launch;
    if (launch->loop->signal > 0)
        return cause_create("stopped", status_of_signal(launch->loop->signal), NULL,
                            text_format("the launcher of node %u got %s", launch->roster.pod,
                                        signal_name(launch->loop->signal).text),
                            NULL);
    FOR_EACH_CHILD(supervisor)
    if (child->state == CHILD_FAILED || (launch->settings.stops_on_crash && is_lost(child)))
        return blame(child);
    if (launch->scenario && supervisor->now_ns >= launch->scenario->time_limit_ns)
        return cause_create("stopped", EXIT_FAILED, NULL,
                            text_format("the time limit of %s has passed",
                                        label_duration(launch->scenario->time_limit_ns).text),
                            NULL);
    json_t *hang =
        supervisor->watch ? watch_find_hang(supervisor->watch, supervisor->now_ns) : NULL;
    return hang ? hang : peers_find_silence(&supervisor->peers, supervisor->now_ns);
}

/* Once training is over, a node that stayed down has spoilt it, by the rule of a simulation. */
static json_t *find_loss(struct supervisor *supervisor)
{
    const struct scenario *scenario = supervisor->launch->scenario;
    const bool spares_trainers = scenario && job_is_tolerant(&scenario->job) &&
                                 peers_any(&supervisor->peers, "finished", true);
    FOR_EACH_CHILD(supervisor)
    if (is_lost(child) && !(is_trainer(child) && spares_trainers)) return blame(child);
    return NULL;
}

/* Servers get some time to end by themselves. Trainers that cannot be heard may still need them. */
static bool is_work_over(struct supervisor *supervisor)
{
    const struct roster *roster = &supervisor->launch->roster;
    if (!peers_all(&supervisor->peers, "training", false)) return false;
    bool hears_all_trainers = true;
    for (size_t i = 0; i < roster->members.count; i++)
        hears_all_trainers &= roster->members.items[i].stage != STAGE_TRAINERS ||
                              peers_have_heard(&supervisor->peers, roster->members.items[i].pod);
    if (hears_all_trainers && supervisor->deadline_ns == NEVER)
        supervisor->deadline_ns =
            time_add(supervisor->now_ns, supervisor->launch->settings.grace_ns);
    bool is_any_active = false;
    FOR_EACH_CHILD(supervisor)
    {
        if (child->state == CHILD_CRASHED && child->due_ns == NEVER && !is_lost(child))
            return false;
        is_any_active |= is_active(child);
    }
    return !is_any_active || supervisor->now_ns >= supervisor->deadline_ns;
}

/* ---- The phases ---- */

static void stop_children(struct supervisor *supervisor, const char *reason)
{
    struct launch *launch = supervisor->launch;
    size_t count = 0;
    FOR_EACH_CHILD(supervisor)
    {
        count += child_is_up(child);
        child_dismiss(child, SIGTERM);
    }
    if (count > 0)
        journal_tell(&launch->journal, supervisor->now_ns, "stopping %zu process%s: %s", count,
                     count == 1 ? "" : "es", reason);
    if (count > 0 && launch->loop->signal > 0 && launch->settings.orphan_grace_ns > 0)
        journal_tell(&launch->journal, supervisor->now_ns,
                     "they have %s to end, even if mpirun returns sooner",
                     label_duration(launch->settings.orphan_grace_ns).text);
    supervisor->phase = PHASE_STOPPING;
    supervisor->deadline_ns =
        time_add(supervisor->now_ns, launch->loop->signal > 0 ? launch->settings.signal_grace_ns
                                                              : launch->settings.grace_ns);
}

static bool will_restart(const struct supervisor *supervisor)
{
    const struct launch *launch = supervisor->launch;
    return json_is_string(json_object_get(supervisor->cause, "node")) &&
           launch->roster.hosts == 1 && launch->restarts < launch->settings.restarts &&
           launch->loop->signal == 0;
}

static void consider_stopping(struct supervisor *supervisor)
{
    const json_t *cause = peers_first_cause(&supervisor->peers);
    if (!cause) cause = supervisor->cause = find_cause(supervisor);
    if (!cause && !is_work_over(supervisor)) return;
    if (!cause) cause = supervisor->cause = find_loss(supervisor);
    /* The stacks tell of a job that stands still. After a death, they are only in the way. */
    const bool inspects = cause && strcmp(json_text_at(cause, "outcome"), "aborted") != 0;
    if (supervisor->watch && !will_restart(supervisor)) {
        watch_freeze(supervisor->watch, inspects);
        supervisor->now_ns = launch_now_ns(supervisor->launch);
    }
    stop_children(supervisor, cause ? json_text_at(cause, "reason") : "the trainers have finished");
}

static void restart(struct supervisor *supervisor)
{
    struct launch *launch = supervisor->launch;
    journal_tell(&launch->journal, supervisor->now_ns, "restart %u of %u: %s", ++launch->restarts,
                 launch->settings.restarts, json_text_at(supervisor->cause, "reason"));
    json_decref(supervisor->cause);
    supervisor->cause = NULL;
    supervisor->phase = PHASE_RUNNING;
    supervisor->deadline_ns = NEVER;
    FOR_EACH_CHILD(supervisor) child_recall(child, supervisor->now_ns);
}

static void await_children(struct supervisor *supervisor)
{
    const bool is_overdue =
        supervisor->now_ns >= supervisor->deadline_ns || supervisor->launch->loop->signal_count > 1;
    bool are_gone = true;
    FOR_EACH_CHILD(supervisor)
    {
        if (is_overdue) child_dismiss(child, SIGKILL);
        are_gone &= !child->subreaper || child->subreaper->is_gone;
    }
    if (is_overdue) supervisor->deadline_ns = NEVER;
    if (!are_gone) return;
    if (will_restart(supervisor)) {
        restart(supervisor);
        return;
    }
    if (supervisor->watch) watch_freeze(supervisor->watch, false);
    if (!supervisor->watch || watch_is_shared(supervisor->watch, supervisor->now_ns))
        supervisor->phase = PHASE_ENDED;
}

/* ---- The loop ---- */

static json_t *write_note(const struct supervisor *supervisor)
{
    bool is_training = false;
    bool has_finished = false;
    FOR_EACH_CHILD(supervisor)
    {
        is_training |= is_trainer(child) && is_active(child);
        has_finished |= is_trainer(child) && child->state == CHILD_FINISHED;
    }
    json_t *note = json_pack("{sb sb sb sO?}", "training", is_training, "finished", has_finished,
                             "ended", supervisor->phase == PHASE_ENDED, "cause",
                             will_restart(supervisor) ? NULL : supervisor->cause);
    if (supervisor->watch) watch_annotate(supervisor->watch, note);
    if (supervisor->phase != PHASE_ENDED) return note;
    json_t *children = json_array();
    FOR_EACH_CHILD(supervisor) json_array_append_new(children, child_describe(child));
    json_put(note, "children", children);
    json_put(note, "hits", injector_hits(&supervisor->injector));
    json_put(note, "first_hit", json_time(supervisor->injector.first_hit_ns));
    return note;
}

/* Returns when there is more to do. */
static int64_t advance(struct supervisor *supervisor)
{
    const int64_t now_ns = supervisor->now_ns;
    const struct scenario *scenario = supervisor->launch->scenario;
    /* Before the faults too, so that they find what has started or exited by now. */
    FOR_EACH_CHILD(supervisor) child_advance(child, now_ns);
    int64_t next_ns = injector_advance(&supervisor->injector, now_ns);
    if (supervisor->watch) {
        const int64_t watch_ns = watch_advance(supervisor->watch, now_ns);
        /* Again, for the faults that a message has just begun. */
        next_ns = injector_advance(&supervisor->injector, now_ns);
        next_ns = MIN(next_ns, watch_ns);
    }
    FOR_EACH_CHILD(supervisor)
    {
        const int64_t child_ns = child_advance(child, now_ns);
        next_ns = MIN(next_ns, child_ns);
    }
    for (int i = 0; i < ECHOES_AT_ONCE && supervisor->echoed &&
                    child_log_echo(&supervisor->echoed->log, false);)
        i++;
    journal_catch_up(&supervisor->launch->journal, false);

    const enum phase phase = supervisor->phase;
    peers_exchange(&supervisor->peers, write_note(supervisor), now_ns);
    if (phase == PHASE_RUNNING) consider_stopping(supervisor);
    if (phase == PHASE_STOPPING) await_children(supervisor);
    if (phase != supervisor->phase) return now_ns;
    if (phase == PHASE_RUNNING && scenario) next_ns = MIN(next_ns, scenario->time_limit_ns);
    return phase == PHASE_ENDED ? NEVER : MIN(next_ns, supervisor->deadline_ns);
}

static void create_children(struct supervisor *supervisor, struct problems *problems)
{
    struct launch *launch = supervisor->launch;
    const struct roster *roster = &launch->roster;
    for (uint32_t node = 0; node < roster->members.count && problems->error_count == 0; node++)
        if (roster->members.items[node].pod == roster->pod)
            VECTOR_PUSH(supervisor->children, child_create(launch, node, problems));
    supervisor->injector =
        injector_create(launch, supervisor->children.items, supervisor->children.count);
    launch->origin_ns = monotonic_ns();
    if (problems->error_count == 0 &&
        (settings_ask_to_watch(&launch->settings) || injector_needs_watch(launch->scenario)))
        supervisor->watch = watch_create(&supervisor->injector, &supervisor->peers, problems);
    if (problems->error_count > 0) {
        char *errors = problems_format(problems);
        supervisor->cause =
            cause_create("aborted", (int)problems->status, NULL,
                         text_format("node %u could not start", roster->pod), errors);
        stop_children(supervisor, "");
    }
    if (launch->settings.wants_json || launch->ranks.rank > 0) return;
    FOR_EACH_CHILD(supervisor)
    if (!supervisor->echoed || (is_trainer(child) && !is_trainer(supervisor->echoed)))
        supervisor->echoed = child;
}

/* A rank cannot leave in the middle of a gather, however often it is asked to. */
static bool is_over(const struct supervisor *supervisor)
{
    const struct launch *launch = supervisor->launch;
    return supervisor->phase == PHASE_ENDED &&
           (peers_are_over(&supervisor->peers, supervisor->now_ns) ||
            (launch->loop->signal_count > 1 && launch->ranks.count == 1));
}

static struct launch_end take_stock(struct supervisor *supervisor)
{
    struct peers *peers = &supervisor->peers;
    /* The board may be gone, and not have this pod's last note. */
    struct pod_peer *own = &peers->list[peers->own];
    json_decref(own->note);
    own->note = write_note(supervisor);
    struct launch_end launch_end = {json_array(), json_incref(peers_first_cause(peers)),
                                    supervisor->launch->restarts, supervisor->now_ns};
    if (!launch_end.cause) launch_end.cause = peers_find_silence(peers, supervisor->now_ns);
    for (uint32_t i = 0; i < peers->count; i++)
        json_array_append(launch_end.notes,
                          peers->list[i].note ? peers->list[i].note : json_null());
    if (supervisor->watch)
        launch_end.analysis = watch_finish(supervisor->watch, &launch_end.watched_until_ns,
                                           &launch_end.was_seen_whole);
    return launch_end;
}

struct launch_end supervise(struct launch *launch, struct problems *problems)
{
    struct supervisor supervisor = {
        .launch = launch, .peers = peers_create(launch), .deadline_ns = NEVER};
    create_children(&supervisor, problems);
    for (;; supervisor.now_ns = launch_now_ns(launch)) {
        const int64_t next_ns = advance(&supervisor);
        if (is_over(&supervisor)) break;
        loop_wait(launch->loop, MIN(next_ns - launch_now_ns(launch), launch->board->pace_ns));
    }
    while (supervisor.echoed && child_log_echo(&supervisor.echoed->log, true)) continue;
    journal_catch_up(&launch->journal, true);
    const struct launch_end launch_end = take_stock(&supervisor);
    launch->board->lost_count = peers_count_lost(&supervisor.peers, supervisor.now_ns);

    FOR_EACH_CHILD(&supervisor) child_free(child);
    free(supervisor.children.items);
    injector_free(&supervisor.injector);
    peers_free(&supervisor.peers);
    json_decref(supervisor.cause);
    return launch_end;
}
