#include "tools/psim/launch/child.h"

#include "sim/fields/json.h"
#include "src/base/fatal.h"
#include "tools/psim/launch/environment.h"
#include "tools/psim/launch/sightings.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* A slow process runs for its share of each period, and is stopped for the rest. */
static const int64_t SLOW_PERIOD_NS = 50 * MILLISECOND;
static const int64_t SLOW_SHARE_LEAST_NS = 2 * MILLISECOND;

enum { LAST_LINE_MAX = 200 };

static int64_t late_start_ns(const struct scenario *scenario, uint32_t node)
{
    int64_t start_ns = 0;
    for (size_t i = 0; scenario && i < scenario->overrides.count; i++) {
        const struct node_override *override = &scenario->overrides.items[i];
        if (override->has_start && node_set_has(&override->nodes, node))
            start_ns = override->start_ns;
    }
    return start_ns;
}

struct child child_create(struct launch *launch, uint32_t node, struct problems *problems)
{
    static const char *const tags[ROLE_COUNT] = {"ps.", "trainer.", "heter."};
    const struct roster *roster = &launch->roster;
    char *tag = text_format(
        "%s%u", launch->settings.is_collective ? "" : tags[cluster_role(&roster->cluster, node)],
        roster->members.items[node].local_index);
    environment_check(launch, node, problems);
    const int64_t start_ns = late_start_ns(launch->scenario, node);
    const struct child child = {
        .launch = launch,
        .node = node,
        .name = node_label(&roster->cluster, node),
        .log = child_log_open(&launch->journal, tag, problems),
        .first_start_ns = start_ns,
        .due_ns = start_ns,
        .started_ns = NEVER,
        .ended_ns = NEVER,
        .slowdown = 1,
    };
    free(tag);
    return child;
}

void child_free(struct child *child)
{
    subreaper_destroy(child->subreaper);
    child_log_close(&child->log);
    free(child->last_line);
    free(child->stack);
    free(child->source);
}

static void start(struct child *child, int64_t now_ns)
{
    struct launch *launch = child->launch;
    struct strings environment = environment_of_node(launch, child->node);
    const size_t own_count = environment.count;
    if (launch->watch_folder) environment_add_watch(&environment, launch, child->node);
    environment_inherit(&environment);
    subreaper_destroy(child->subreaper);
    child->subreaper = subreaper_start(launch->loop, strings_terminated(&launch->command),
                                       strings_terminated(&environment), child->log.fd,
                                       launch->settings.orphan_grace_ns);
    if (child->subreaper)
        journal_tell(&launch->journal, now_ns, "%s started, pid %d", child->name.text,
                     child->subreaper->program);
    else
        dprintf(child->log.fd, "psim: cannot make a process: %s\n", strerror(errno));
    /* What it inherits may hold secrets, and stays out of the log. */
    for (size_t i = 0; child->starts == 0 && i < own_count; i++)
        journal_keep(&launch->journal, "    %s\n", environment.items[i]);
    strings_free(&environment);
    child->state = child->subreaper ? CHILD_RUNNING : CHILD_FAILED;
    SIGHT(launch, now_ns, child->node, OBS_STARTED, .incarnation = child->starts);
    if (child->node >= launch->roster.cluster.servers)
        SIGHT(launch, now_ns, child->node, OBS_WORKING, .work = DURATION_COMPUTE,
              .until_ns = NEVER);
    child->starts++;
    child->started_ns = now_ns;
    child->ended_ns = child->subreaper ? NEVER : now_ns;
    child->due_ns = NEVER;
    child->is_held = false;
}

static void hold(struct child *child, bool is_held)
{
    if (child->is_held != is_held) subreaper_signal(child->subreaper, is_held ? SIGSTOP : SIGCONT);
    child->is_held = is_held;
}

static void notice_exit(struct child *child, int64_t now_ns)
{
    if (!child->subreaper || !child->subreaper->has_exited || child->ended_ns != NEVER) return;
    child->ended_ns = now_ns;
    hold(child, false);
    if (child_is_up(child) && !child->is_dismissed)
        child->state = child_status(child) == 0 ? CHILD_FINISHED : CHILD_FAILED;
    journal_tell(&child->launch->journal, now_ns, "%s %s", child->name.text,
                 child_ending(child).text);
}

static int64_t throttle(struct child *child, int64_t now_ns)
{
    const int64_t share_ns =
        MAX(SLOW_SHARE_LEAST_NS, time_from_double((double)SLOW_PERIOD_NS / child->slowdown));
    const int64_t period_ns = time_from_double((double)share_ns * child->slowdown);
    ASSERT(period_ns > 0);
    const int64_t phase_ns = now_ns % period_ns;
    hold(child, phase_ns >= share_ns);
    if (child->slowdown == 1) return NEVER;
    return now_ns - phase_ns + (child->is_held ? period_ns : share_ns);
}

int64_t child_advance(struct child *child, int64_t now_ns)
{
    notice_exit(child, now_ns);
    if (child->due_ns != NEVER && child->subreaper && !child->subreaper->is_gone) return NEVER;
    if (now_ns >= child->due_ns) start(child, now_ns);
    if (!child_is_up(child) || child->is_dismissed) return child->due_ns;
    if (child->state == CHILD_PAUSED && now_ns < child->resumes_ns) return child->resumes_ns;
    if (child->state == CHILD_PAUSED)
        journal_tell(&child->launch->journal, now_ns, "%s resumed", child->name.text);
    child->state = CHILD_RUNNING;
    return throttle(child, now_ns);
}

void child_crash(struct child *child, int64_t now_ns, int64_t restart_after_ns)
{
    subreaper_signal(child->subreaper, SIGKILL);
    child->state = CHILD_CRASHED;
    child->due_ns = MAX(child->first_start_ns, time_add(now_ns, restart_after_ns));
}

void child_pause(struct child *child, int64_t until_ns)
{
    child->resumes_ns = child->state == CHILD_PAUSED ? MAX(child->resumes_ns, until_ns) : until_ns;
    child->state = CHILD_PAUSED;
    hold(child, true);
}

void child_dismiss(struct child *child, int signal)
{
    if (!child->is_dismissed) {
        free(child->last_line);
        child->last_line = child_log_tail(&child->log, 1, LAST_LINE_MAX);
    }
    child->is_dismissed = true;
    child->due_ns = NEVER;
    subreaper_signal(child->subreaper, signal);
    hold(child, false);
}

void child_recall(struct child *child, int64_t now_ns)
{
    child->is_dismissed = false;
    child->state = CHILD_NOT_STARTED;
    child->due_ns = MAX(child->first_start_ns, now_ns);
}

/* 0 unless a signal ended it. */
static int fatal_signal(const struct child *child)
{
    if (!child->subreaper) return child->state == CHILD_CRASHED ? SIGKILL : 0;
    return WIFSIGNALED(child->subreaper->wait_status) ? WTERMSIG(child->subreaper->wait_status) : 0;
}

int child_status(const struct child *child)
{
    if (fatal_signal(child) > 0) return status_of_signal(fatal_signal(child));
    return child->subreaper ? WEXITSTATUS(child->subreaper->wait_status) : EXIT_ENVIRONMENT;
}

struct label child_ending(const struct child *child)
{
    struct label ending = {"could not be started"};
    if (fatal_signal(child) > 0)
        snprintf(ending.text, sizeof ending.text, "was killed by %.20s",
                 signal_name(fatal_signal(child)).text);
    else if (child->subreaper)
        snprintf(ending.text, sizeof ending.text, "exited with status %d", child_status(child));
    return ending;
}

json_t *child_describe(const struct child *child)
{
    static const char *const states[] = {"not_started", "running", "paused",
                                         "finished",    "failed",  "crashed"};
    const bool has_ended = child->ended_ns != NEVER;
    json_t *item = json_pack("{ss ss}", "node", child->name.text, "state", states[child->state]);
    json_put(item, "status", has_ended ? json_integer(child_status(child)) : json_null());
    json_put(item, "signal",
             has_ended && fatal_signal(child) > 0 ? json_text(signal_name(fatal_signal(child)).text)
                                                  : json_null());
    json_put(item, "starts", json_count(child->starts));
    json_put(item, "started", json_time(child->started_ns));
    json_put(item, "ended", json_time(child->ended_ns));
    json_put(item, "pod", json_count(child->launch->roster.pod));
    json_put(item, "pid", child->subreaper ? json_integer(child->subreaper->program) : json_null());
    json_put(item, "log", json_text(child->log.path));
    json_put(item, "last_line", json_text(child->last_line ? child->last_line : ""));
    if (child->process_state) json_put(item, "process", json_string(child->process_state));
    if (child->source) json_put(item, "source", json_text(child->source));
    if (child->stack) json_put(item, "stack", json_text(child->stack));
    return item;
}
