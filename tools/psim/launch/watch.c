#include "tools/psim/launch/watch.h"

#include "sim/fields/json.h"
#include "tools/psim/launch/control.h"
#include "tools/psim/launch/sightings.h"
#include "tools/psim/launch/watch_folder.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

static const int64_t EXCHANGE_PERIOD_NS = 20 * MILLISECOND;
static const int64_t STACK_PAUSE_NS = 100 * MILLISECOND;

/* A process that uses less than this part of a core is idle. Paddle's use 1% while they hang. */
enum { IDLE_DIVISOR = 5, LOOKS_PER_HANG = 8, STACK_PAUSES_MAX = 10 };

/* What was last seen of a child. */
struct watched {
    uint32_t starts;
    enum child_state state;
    bool has_ended;
    pid_t pid; /* Of the process that does its work. */
    struct process_view view;
    bool is_busy;
    int64_t idle_since_ns; /* Waiting, at every look since; NEVER if it is not. */
};

struct watch {
    struct launch *launch;
    struct injector *injector;
    const struct peers *peers;
    struct callees callees;
    struct paddle_calls calls;
    struct relay *relay;
    struct control *control;
    struct analysis *analysis;
    struct probe_reader *probes; /* These three by node. */
    pid_t *callers;
    struct watched *watched;
    json_t *shared; /* This pod's sightings, for its note. */
    int64_t next_exchange_ns;
    int64_t looked_ns;
    bool is_frozen;
};

/* The body sees each of this pod's as `child`. */
#define FOR_EACH_WATCHED(watch)                                                   \
    for (uint32_t node = 0; node < (watch)->launch->roster.members.count; node++) \
        for (struct child *child = (watch)->injector->children[node]; child; child = NULL)

static void destroy(struct watch *watch)
{
    struct launch *launch = watch->launch;
    control_close(watch->control);
    relay_destroy(watch->relay);
    paddle_calls_free(&watch->calls);
    callees_free(&watch->callees);
    for (size_t node = 0; node < launch->roster.members.count; node++)
        probe_reader_reset(&watch->probes[node]);
    sightings_destroy(launch->sightings);
    watch_folder_remove(launch->watch_folder);
    launch->sightings = NULL;
    launch->watch_folder = NULL;
    json_decref(watch->shared);
    free(watch->probes);
    free(watch->callers);
    free(watch->watched);
    free(watch);
}

struct watch *watch_create(struct injector *injector, const struct peers *peers,
                           struct problems *problems)
{
    struct launch *launch = injector->launch;
    const size_t nodes = launch->roster.members.count;
    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){.launch = launch,
                            .injector = injector,
                            .peers = peers,
                            .callees = callees_make(launch, peers),
                            .calls = paddle_calls_make(injector),
                            .probes = NEW_ARRAY(struct probe_reader, nodes),
                            .callers = NEW_ARRAY(pid_t, nodes),
                            .watched = NEW_ARRAY(struct watched, nodes)};
    for (uint32_t node = 0; node < nodes; node++)
        watch->probes[node] = (struct probe_reader){injector, node};
    /* The relay holds both ends of every connection. The children get the limit as it was. */
    const rlim_t most = launch->loop->file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    launch->sightings = sightings_create(launch);
    launch->watch_folder = watch_folder_create(problems);
    if (launch->watch_folder) watch->relay = relay_create(injector, &watch->calls);
    if (watch->relay) {
        char *path = text_format("%s/control", launch->watch_folder);
        watch->control =
            control_open(path, (struct control_setup){injector, &watch->callees, watch->relay,
                                                      watch->probes, watch->callers});
        free(path);
    }
    if (launch->watch_folder && !watch->control)
        problems_environment(problems, (struct place){0},
                             "cannot listen for the job's processes: %s", strerror(errno));
    if (watch->control) watch->analysis = analysis_create(launch, problems);
    if (problems->error_count == 0) return watch;
    analysis_destroy(watch->analysis);
    destroy(watch);
    return NULL;
}

/* ---- Starts and ends ---- */

static void sight_end(struct watch *watch, const struct child *child, int64_t now_ns)
{
    const struct launch *launch = watch->launch;
    const uint32_t node = child->node;
    control_drain(watch->control);
    const struct probe_reader *probe = &watch->probes[node];
    const struct paddle_call *broken = paddle_calls_broken(&watch->calls, node);
    /* Its peers may have noticed before its launcher did, and the death must come first. */
    const int64_t time_ns = probe->pid ? MAX(probe->heard_ns, now_ns - SIGHTINGS_SLACK_NS) : now_ns;
    if (child->state == CHILD_CRASHED || (child->state == CHILD_FINISHED && probe->has_finished))
        return;
    if (child->state == CHILD_FINISHED)
        SIGHT(launch, time_ns, node, OBS_FINISHED, .step = watch->injector->steps[node]);
    else if (broken && child->state == CHILD_FAILED)
        SIGHT(launch, time_ns, node, OBS_GAVE_UP, .peer = broken->request.to,
              .step = broken->request.step, .status = STATUS_RESET,
              .request = (uint8_t)message_type_kind(broken->request.type), .is_fatal = true);
    else
        SIGHT(launch, time_ns, node, OBS_CRASHED, .until_ns = NEVER, .incarnation = child->starts);
}

static void follow_child(struct watch *watch, const struct child *child, int64_t now_ns)
{
    const struct launch *launch = watch->launch;
    const uint32_t node = child->node;
    struct watched *seen = &watch->watched[node];
    if (seen->starts != child->starts) {
        *seen = (struct watched){child->starts, CHILD_RUNNING, .idle_since_ns = NEVER};
        paddle_calls_forget(&watch->calls, node);
        probe_reader_reset(&watch->probes[node]);
        if (node >= launch->roster.cluster.servers) watch->injector->steps[node] = 0;
    }
    if (seen->state == CHILD_PAUSED && child->state == CHILD_RUNNING)
        SIGHT(launch, now_ns, node, OBS_RESUMED);
    if (!seen->has_ended && child->ended_ns != NEVER) sight_end(watch, child, now_ns);
    seen->has_ended = child->ended_ns != NEVER;
    seen->state = child->state;
}

/* ---- Hangs ---- */

/* A wrapper, such as a shell, only waits for the process that matters. */
static pid_t find_worker(const struct watch *watch, const struct child *child)
{
    const pid_t session = child->subreaper->pid;
    const pid_t candidates[] = {
        watch->probes[child->node].pid,
        process_find_python(watch->launch->watch_folder, child->node, session),
        watch->callers[child->node]};
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i] > 0 && process_look(candidates[i]).session == session)
            return candidates[i];
    return child->subreaper->program;
}

static void look_at_children(struct watch *watch, int64_t now_ns)
{
    FOR_EACH_WATCHED(watch)
    {
        struct watched *seen = &watch->watched[node];
        if (!child_is_up(child) || child->ended_ns != NEVER) continue;
        const pid_t pid = find_worker(watch, child);
        const struct process_view view = process_look(pid);
        seen->is_busy = pid != seen->pid ? view.state == PROCESS_RUNNING
                                         : (view.cpu_ns - seen->view.cpu_ns) * IDLE_DIVISOR >
                                               now_ns - watch->looked_ns;
        const bool is_idle = view.state == PROCESS_WAITING && !seen->is_busy;
        seen->idle_since_ns = is_idle ? MIN(seen->idle_since_ns, now_ns) : NEVER;
        seen->pid = pid;
        seen->view = view;
    }
    watch->looked_ns = now_ns;
}

static bool is_reported_on(const struct watch *watch, uint32_t node)
{
    return watch->probes[node].pid != 0 || watch->calls.trainers[node].calls.count > 0;
}

/* NEVER if it waits for no other process. With neither frames nor a probe to tell, a trainer does
 * if it has connections, has been idle in a wait, and nothing has moved on them. */
static int64_t waits_since_ns(const struct watch *watch, const struct child *child, int64_t now_ns)
{
    const uint32_t node = child->node;
    const struct probe_reader *probe = &watch->probes[node];
    const struct paddle_call *call = paddle_calls_oldest(&watch->calls, node, now_ns);
    const struct relay_traffic *traffic = relay_traffic(watch->relay, node);
    if (child->state != CHILD_RUNNING) return NEVER;
    if (call) return call->sent_ns;
    if (probe->pid) return probe->awaited.count > 0 ? probe->waits_since_ns : NEVER;
    if (traffic->connections == 0 ||
        cluster_role(&watch->launch->roster.cluster, node) != ROLE_TRAINER)
        return NEVER;
    return MAX(traffic->moved_ns, watch->watched[node].idle_since_ns);
}

json_t *watch_find_hang(const struct watch *watch, int64_t now_ns)
{
    const int64_t limit_ns = watch->launch->settings.hang_after_ns;
    FOR_EACH_WATCHED(watch)
    if (limit_ns != NEVER && now_ns >= time_add(waits_since_ns(watch, child, now_ns), limit_ns))
        return cause_create(
            "hung", EXIT_FAILED, NULL,
            text_format("%s has waited for %s", child->name.text, label_duration(limit_ns).text),
            NULL);
    return NULL;
}

/* ---- The last look ---- */

static void sight_place(struct watch *watch, struct child *child, const struct user_stack *stack,
                        int64_t now_ns)
{
    const uint32_t node = child->node;
    const struct watched *seen = &watch->watched[node];
    const bool is_waiting = waits_since_ns(watch, child, now_ns) != NEVER;
    child->process_state = PROCESS_STATE_NAMES[seen->is_busy ? PROCESS_RUNNING : seen->view.state];
    child->stack = user_stack_text(stack) ? text_copy(user_stack_text(stack)) : NULL;
    child->source = stack->source ? text_copy(stack->source) : NULL;
    if (child->state != CHILD_RUNNING || watch->probes[node].has_finished ||
        (is_waiting && is_reported_on(watch, node)))
        return;
    if (seen->view.state == PROCESS_STOPPED && !child->is_held) {
        SIGHT(watch->launch, now_ns, node, OBS_PAUSED, .until_ns = NEVER);
    } else if (is_waiting) {
        const uint32_t asked = relay_traffic(watch->relay, node)->unanswered;
        const uint32_t peer = asked != NO_NODE ? asked : relay_only_peer(watch->relay, node);
        sight_wait(watch->launch, (struct observation){now_ns, .node = node, .peer = peer}, stack);
    } else {
        const uint8_t standing = seen->is_busy ? STANDING_SPINNING : STANDING_BLOCKED;
        sight_standing(watch->launch,
                       (struct observation){now_ns, .node = node, .standing = standing}, stack,
                       NULL);
    }
}

static bool is_inspected(const struct child *child)
{
    return child_is_up(child) && child->ended_ns == NEVER;
}

static void inspect(struct watch *watch)
{
    const char *folder = watch->launch->watch_folder;
    const struct timespec pause = {0, STACK_PAUSE_NS};
    bool *is_asked = NEW_ARRAY(bool, watch->launch->roster.members.count);
    look_at_children(watch, launch_now_ns(watch->launch));
    nanosleep(&pause, NULL);
    look_at_children(watch, launch_now_ns(watch->launch));
    FOR_EACH_WATCHED(watch)
    is_asked[node] = is_inspected(child) && watch->watched[node].view.state != PROCESS_STOPPED &&
                     process_ask_for_stack(folder, node, watch->watched[node].pid);
    int pauses = 1;
    nanosleep(&pause, NULL);
    FOR_EACH_WATCHED(watch)
    {
        struct user_stack stack = {0};
        while (is_asked[node]) {
            stack = process_read_stack(folder, node, watch->watched[node].pid);
            if (user_stack_text(&stack) || pauses++ >= STACK_PAUSES_MAX) break;
            nanosleep(&pause, NULL);
        }
        if (is_inspected(child)) sight_place(watch, child, &stack, launch_now_ns(watch->launch));
        user_stack_free(&stack);
    }
    free(is_asked);
}

void watch_freeze(struct watch *watch, bool inspects)
{
    if (watch->is_frozen) return;
    control_drain(watch->control);
    FOR_EACH_WATCHED(watch) follow_child(watch, child, launch_now_ns(watch->launch));
    if (inspects) inspect(watch);
    sightings_seal(watch->launch->sightings, launch_now_ns(watch->launch));
    watch->is_frozen = true;
    watch->next_exchange_ns = 0;
}

/* ---- The loop ---- */

static void analyse(struct watch *watch, bool is_over)
{
    for (struct observation next; sightings_next(watch->launch->sightings, is_over, &next);)
        analysis_take(watch->analysis, &next);
}

int64_t watch_advance(struct watch *watch, int64_t now_ns)
{
    const int64_t hang_after_ns = watch->launch->settings.hang_after_ns;
    const int64_t look_period_ns =
        MAX(STACK_PAUSE_NS / 2, MIN(SECOND, hang_after_ns / LOOKS_PER_HANG));
    FOR_EACH_WATCHED(watch) follow_child(watch, child, now_ns);
    const int64_t relay_ns = relay_advance(watch->relay, now_ns);
    const int64_t control_ns = control_advance(watch->control, now_ns);
    if (hang_after_ns != NEVER && !watch->is_frozen && now_ns - watch->looked_ns >= look_period_ns)
        look_at_children(watch, now_ns);
    if (now_ns >= watch->next_exchange_ns) {
        json_decref(watch->shared);
        watch->shared = sightings_exchange(watch->launch->sightings, watch->peers, now_ns);
        watch->next_exchange_ns = now_ns + EXCHANGE_PERIOD_NS;
        analyse(watch, false);
    }
    return MIN(relay_ns, control_ns);
}

void watch_annotate(const struct watch *watch, json_t *note)
{
    if (watch->peers->count == 1) return;
    json_object_set(note, "sightings", watch->shared);
    json_put(note, "callees", callees_describe(&watch->callees));
}

bool watch_is_shared(const struct watch *watch, int64_t now_ns)
{
    return watch->peers->count == 1 ||
           (json_is_true(json_object_get(watch->shared, "sealed")) &&
            sightings_are_delivered(watch->launch->sightings, watch->peers, now_ns));
}

struct analysis *watch_finish(struct watch *watch, int64_t *end_ns, bool *is_whole)
{
    struct launch *launch = watch->launch;
    struct analysis *analysis = watch->analysis;
    watch_freeze(watch, false);
    json_decref(sightings_exchange(launch->sightings, watch->peers, launch_now_ns(launch)));
    analyse(watch, true);
    analysis_twin(analysis)->dense_bytes = watch->calls.dense_bytes;
    *end_ns = sightings_end_ns(launch->sightings);
    *is_whole = sightings_are_whole(launch->sightings);
    destroy(watch);
    return analysis;
}
