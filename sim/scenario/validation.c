/* Defaults that depend on other keys, and set-ups that cannot work. */
#include "sim/scenario/keys.h"
#include "sim/scenario/outage_keys.h"
#include "src/base/duration.h"
#include "src/catalog/modes.h"
#include "src/collective/collective_protocol.h"
#include "src/ps/barrier/barriers.h"

#include <string.h>

static int64_t longer_limit(int64_t longest_ns, int64_t limit_ns)
{
    return limit_ns == NEVER ? longest_ns : MAX(longest_ns, limit_ns);
}

static int64_t default_stall_limit(const struct scenario *scenario)
{
    const struct job *job = &scenario->job;
    int64_t longest_ns = longer_limit(0, job->barrier.timeout_ns);
    longest_ns = longer_limit(longest_ns, job->heartbeat.timeout_ns);
    if (job->replicas > 0) longest_ns = MAX(longest_ns, job->manager.failover_ns);
    const bool is_wall = scenario->clock == CLOCK_WALL;
    double limit_ns = (double)longest_ns * (is_wall ? 2 : 10);
    /* A call that is still being retried is no hang, however many retries it has. */
    const struct rpc_policy policies[] = {job->rpc, job->barrier.rpc, job->heter.rpc};
    for (size_t i = 0; i < (job->cluster.heters > 0 ? 3 : 2); i++) {
        const double rounds = MAX(is_wall ? 2.0 : 10.0, policies[i].retries + 2.0);
        limit_ns = MAX(limit_ns, rounds * (double)longer_limit(0, policies[i].deadline_ns));
    }
    if (job->barrier.on_timeout == PSIM_RETRY)
        limit_ns = MAX(limit_ns, (double)longest_ns * (job->barrier.retries + 2.0));
    return MAX(time_from_double(limit_ns), is_wall ? 5 * SECOND : HOUR);
}

/* A chunk that its receiver does not take is resent for as long as the stated timeout allows. */
static void let_ring_wait(struct scenario *scenario)
{
    struct job *job = &scenario->job;
    if (!job_has_ring(job) || !scenario_sets(scenario, "barrier", "timeout") ||
        scenario_sets(scenario, "rpc", "deadline") || scenario_sets(scenario, "rpc", "retries"))
        return;
    const int64_t deadlines = job->barrier.timeout_ns / job->rpc.deadline_ns + 1;
    job->rpc.retries = (uint32_t)MIN(UINT32_MAX, MAX(job->rpc.retries, deadlines));
}

/* Paddle's client never sends again at a deadline, and its barrier has no timeout. */
static void fill_in_requests(struct scenario *scenario)
{
    enum { PADDLE_RECONNECTS = 3 };
    struct job *job = &scenario->job;
    if (!job->mode->server) job->runtime = RUNTIME_PSIM;
    const bool is_paddle = job->runtime == RUNTIME_PADDLE2;
    const bool has_deadline = scenario_sets(scenario, "rpc", "deadline");
    if (is_paddle && !scenario_sets(scenario, "barrier", "kind"))
        job->barrier.type = &paddle_table_barrier;
    if (is_paddle && !scenario_sets(scenario, "model", "placement"))
        scenario->model.placement = PLACEMENT_EVEN;
    const bool is_table = job_has_barrier(job) && job->barrier.type == &paddle_table_barrier;
    if (is_table && !scenario_sets(scenario, "barrier", "timeout")) job->barrier.timeout_ns = NEVER;
    job->rpc.reconnects = job->rpc.retries;
    job->heter.rpc.reconnects = job->heter.rpc.retries;
    if (is_paddle && !has_deadline) job->rpc.deadline_ns = 500 * SECOND;
    if (is_paddle && !scenario_sets(scenario, "rpc", "retries"))
        job->rpc = (struct rpc_policy){job->rpc.deadline_ns, 0, PADDLE_RECONNECTS};
    job->barrier.rpc = job->rpc;
    if (is_paddle && !has_deadline) job->barrier.rpc.deadline_ns = 6 * HOUR;
    if (job->barrier.type && job->barrier.type->never_resent) job->barrier.rpc.retries = 0;
    if (!is_table) job->barrier.rpc.reconnects = job->barrier.rpc.retries;

    const struct entry *drawn = document_find(scenario->document, "explore", "faults");
    if (!is_paddle && !is_table && !(drawn && strcasestr(drawn->value, FAULT_NAMES[FAULT_RESET])))
        scenario->explore_faults &= ~(1U << FAULT_RESET);
}

static void fill_in_manager(struct scenario *scenario)
{
    struct job *job = &scenario->job;
    job->is_elastic &= job->mode->create_manager && scenario->workload == WORKLOAD_PS;
    if (job->is_elastic && !scenario_sets(scenario, "barrier", "on_timeout"))
        job->barrier.on_timeout = PSIM_EVICT;
    if (job->cluster.servers == 0) job->replicas = 0;
    job->cluster.standbys = job->cluster.servers * job->replicas;
    job->cluster.managers = job->is_elastic || job->cluster.standbys > 0;
}

static void fill_in_defaults(struct scenario *scenario)
{
    struct job *job = &scenario->job;
    fill_in_manager(scenario);
    if (!scenario_sets(scenario, "communicator", "enabled"))
        job->communicator.enabled = document_find_section(scenario->document, "communicator");
    job->communicator.enabled &= job->mode->queued_trainer != NULL;
    if (job->communicator.max_merge == 0)
        job->communicator.max_merge = job->communicator.queue_size;
    if (job->barrier.quorum == COUNT_WORD) job->barrier.quorum = job->cluster.trainers;
    fill_in_requests(scenario);
    if (!job->mode->server) job->heartbeat.every_ns = NEVER;
    if (job->heartbeat.every_ns == NEVER)
        job->heartbeat.timeout_ns = NEVER;
    else if (job->heartbeat.timeout_ns == 0)
        job->heartbeat.timeout_ns = time_from_double(3 * (double)job->heartbeat.every_ns);
    if (!scenario_sets(scenario, "data", "seed")) scenario->data.seed = scenario->seed;
    if (!scenario->model.type && scenario->steps == 0) scenario->steps = 100;
    if (scenario->stall_limit_ns == 0) scenario->stall_limit_ns = default_stall_limit(scenario);
    if (scenario->workload == WORKLOAD_PS) let_ring_wait(scenario);
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        if ((scenario->workload != WORKLOAD_PS && kind == FAULT_LEAVE) ||
            (scenario->workload != WORKLOAD_SCRIPT && FAULT_TRAITS[kind].is_for_scripts))
            scenario->explore_faults &= ~(1U << kind);
}

/* Of keys that say one thing in different ways. */
static void yield_among(struct document *document, const char *section, const char *const *keys)
{
    bool is_overridden = false;
    for (const char *const *key = keys; *key; key++) {
        const struct entry *entry = document_find(document, section, *key);
        is_overridden |= entry && entry->origin;
    }
    for (const char *const *key = keys; *key && is_overridden; key++) {
        const struct entry *entry = document_find(document, section, *key);
        if (entry && !entry->origin) document_remove(document, section, *key);
    }
}

void scenario_yield_to_overrides(struct document *document)
{
    yield_among(document, "train", (const char *const[]){"steps", "epochs", "total_steps", NULL});
    yield_among(document, "network", (const char *const[]){"uplink", "oversubscription", NULL});
}

void scenario_yield_to_script(struct scenario *scenario)
{
    struct job *job = &scenario->job;
    scenario->protocol = &COLLECTIVE_PROTOCOL;
    scenario->model.type = NULL;
    scenario->model.size = 0;
    job->mode = &allreduce_mode;
    job->cluster.servers = job->cluster.heters = 0;
    job->total_steps = 0;
    job->barrier.quorum = COUNT_WORD;
    scenario->script.replaces_timeouts = scenario_sets(scenario, "barrier", "timeout");
    /* Its own timeouts are not known yet, and all should come first. */
    if (scenario->stall_limit_ns == 0)
        scenario->stall_limit_ns = MAX(default_stall_limit(scenario), 7 * 24 * HOUR);
}

static bool has_pretend_table(const struct scenario *scenario)
{
    return !scenario->model.type && scenario->job.mode->server &&
           document_find_section(scenario->document, "sparse");
}

static void check_pretend_table(struct scenario *scenario, struct problems *problems)
{
    struct sparse_table *table = &scenario->sparse;
    const char *missing = !table->rows        ? "rows"
                          : !table->row_bytes ? "row_size"
                          : !table->ids       ? "ids"
                                              : NULL;
    if (!has_pretend_table(scenario))
        *table = (struct sparse_table){0};
    else if (missing)
        problems_error(problems, scenario_place(scenario, "sparse", missing),
                       "[sparse] needs '%s', and more than 0", missing);
    else if (table->row_bytes > 1000000000 || (double)table->rows * (double)table->row_bytes > 1e18)
        problems_error(problems, scenario_place(scenario, "sparse", "rows"),
                       "a table is limited to 1,000,000TB, and a row to 1GB");
}

static void check_schedule(struct scenario *scenario, struct problems *problems)
{
    struct schedule *schedule = &scenario->job.optimizer.schedule;
    if (schedule->period == 0) schedule->period = 1;
    if ((schedule->kind == SCHEDULE_STEP || schedule->kind == SCHEDULE_EXPONENTIAL) &&
        schedule->decay == 0)
        problems_error(problems, scenario_place(scenario, "train", "schedule"),
                       "this schedule needs a 'decay' of more than 0, such as 0.99");
}

static void check_total_steps(const struct scenario *scenario, struct problems *problems)
{
    if (scenario->job.total_steps > 0 && scenario->job.runtime == RUNTIME_PADDLE2)
        problems_error(problems, scenario_place(scenario, "train", "total_steps"),
                       "in Paddle 2 each trainer has its own steps; give 'steps' or 'epochs'");
}

static bool is_paddles_barrier(const struct job *job)
{
    return job->barrier.type == &paddle_counter_barrier ||
           job->barrier.type == &paddle_monitor_barrier ||
           job->barrier.type == &paddle_table_barrier;
}

static void check_manager(const struct scenario *scenario, struct problems *problems)
{
    const struct job *job = &scenario->job;
    const enum psim_timeout_policy policy = job->barrier.on_timeout;
    if (job->is_elastic && policy != PSIM_EVICT && policy != PSIM_ABORT)
        problems_error(problems, scenario_place(scenario, "barrier", "on_timeout"),
                       "a ring cannot go on around a gap; give evict or abort");
    if (job->replicas > 0 &&
        (job->runtime == RUNTIME_PADDLE2 || (job_has_barrier(job) && is_paddles_barrier(job))))
        problems_error(problems, scenario_place(scenario, "cluster", "replicas"),
                       "Paddle has no replicas, and its barriers cannot take a request again");
    if (job->replicas > 0 && job->rpc.deadline_ns != NEVER &&
        (double)job->manager.failover_ns >= (double)job->rpc.deadline_ns * (job->rpc.retries + 1.0))
        problems_warning(problems, scenario_place(scenario, "cluster", "failover"),
                         "requests run out of attempts before a standby takes over; see [rpc]");
}

void scenario_fill_in(struct scenario *scenario, struct problems *problems)
{
    if (scenario_sets(scenario, "network", "uplink") &&
        scenario_sets(scenario, "network", "oversubscription"))
        problems_error(problems, scenario_place(scenario, "network", "oversubscription"),
                       "'uplink' and 'oversubscription' say the same thing; give one");
    fill_in_defaults(scenario);
    check_pretend_table(scenario, problems);
    check_schedule(scenario, problems);
    check_total_steps(scenario, problems);
    check_manager(scenario, problems);
    const struct job *job = &scenario->job;
    const struct cluster *cluster = &job->cluster;
    if ((job->mode->server != NULL) != (cluster->servers > 0))
        problems_error(problems, scenario_place(scenario, "cluster", "servers"),
                       cluster->servers > 0 ? "%s mode has no servers" : "%s mode needs a server",
                       job->mode->name);
    if (scenario->workload != WORKLOAD_PS && scenario->clock == CLOCK_WALL)
        problems_error(problems, scenario_place(scenario, "run", "clock"),
                       "a script runs on the virtual clock; `psim launch` runs one in real time");
    if (scenario->workload == WORKLOAD_PS && scenario->explore_faults == 0 &&
        problems->error_count == 0)
        problems_error(problems, scenario_place(scenario, "explore", "faults"),
                       "these kinds of fault are for scripts, as in `psim explore -- train.py`");
    if (cluster->heters > cluster->trainers)
        problems_error(problems, scenario_place(scenario, "cluster", "heters"),
                       "%u heters are more than the %u trainer%s can use", cluster->heters,
                       cluster->trainers, plural(cluster->trainers));
    if (job->barrier.quorum > cluster->trainers)
        problems_error(problems, scenario_place(scenario, "barrier", "quorum"),
                       "a quorum of %u can never be reached by %u trainer%s", job->barrier.quorum,
                       cluster->trainers, plural(cluster->trainers));
    if (scenario_sets(scenario, "train", "steps") && scenario_sets(scenario, "train", "epochs"))
        problems_error(problems, scenario_place(scenario, "train", "epochs"),
                       "give 'steps' or 'epochs', not both");
    if (job->heartbeat.every_ns != NEVER && job->heartbeat.timeout_ns <= job->heartbeat.every_ns)
        problems_warning(problems, scenario_place(scenario, "heartbeat", "timeout"),
                         "the timeout is no longer than the time between beats, so it will fire on "
                         "healthy trainers");
    const bool is_paddles = is_paddles_barrier(job);
    if (is_paddles && job_has_barrier(job) && job->barrier.quorum < cluster->trainers)
        problems_warning(problems, scenario_place(scenario, "barrier", "quorum"),
                         "%s knows no quorum, and waits for every trainer",
                         job->barrier.type->name);
    if (is_paddles && job_has_barrier(job) && policy_goes_on(job->barrier.on_timeout))
        problems_warning(problems, scenario_place(scenario, "barrier", "on_timeout"),
                         "%s never goes on without a trainer", job->barrier.type->name);
    if (job->runtime == RUNTIME_PADDLE2 && job_has_bound(job))
        problems_error(problems, scenario_place(scenario, "train", "mode"),
                       "Paddle 2 has no ssp mode");
    if (job->runtime == RUNTIME_PADDLE2 && job_has_barrier(job) &&
        job->checkpoint_every.ns != NEVER)
        problems_error(problems, scenario_place(scenario, "checkpoint", "every"),
                       "checkpoints are not modelled in sync mode with runtime = paddle2");
    if (scenario->data.test_file && !scenario->data.file && scenario->model.type)
        problems_error(problems, scenario_place(scenario, "data", "test_file"),
                       "a 'test_file' needs a 'file' to train on");
}

void scenario_check_fault(const struct scenario *scenario, struct fault *fault, size_t section,
                          struct problems *problems)
{
    const struct document *document = scenario->document;
    const struct cluster *cluster = &scenario->job.cluster;
    const struct place place = document_section_place(document, &document->sections.items[section]);
    const struct fault_traits *traits = &FAULT_TRAITS[fault->kind];
    const char *const required[] = {"kind", "node", traits->required_key};
    for (size_t i = 0; i < COUNT_OF(required); i++)
        if (required[i] && !document_find_in(document, section, required[i]))
            problems_error(problems, place, "[fault %s] needs '%s'", fault->name, required[i]);

    const struct entry *lasts = document_find_in(document, section, "for");
    if (traits->stops_node && fault->lasts.steps > 0)
        problems_error(problems, document_place(document, lasts),
                       "a node takes no steps during a %s; give a duration",
                       FAULT_NAMES[fault->kind]);
    if (fault->kind == FAULT_CRASH && lasts && document_find_in(document, section, "restart_after"))
        problems_error(problems, document_place(document, lasts),
                       "for a crash, 'for' and 'restart_after' are the same; give one");
    node_set_cut_off(&fault->nodes, cluster_node(cluster, ROLE_MANAGER, 0));
    const struct entry *named = document_find_in(document, section, "node");
    if (named && fault->nodes.count == 0 && cluster->managers > 0)
        problems_error(problems, document_place(document, named),
                       "the manager never fails; to cut a node off from it, name it as the 'peer'");
    if (traits->is_for_trainers && (node_set_has_role(&fault->nodes, cluster, ROLE_SERVER) ||
                                    node_set_has_role(&fault->nodes, cluster, ROLE_STANDBY) ||
                                    node_set_has_role(&fault->nodes, cluster, ROLE_HETER)))
        problems_error(problems, document_place(document, named),
                       "only a trainer can have a fault of kind %s", FAULT_NAMES[fault->kind]);

    if (traits->is_for_scripts && scenario->workload != WORKLOAD_SCRIPT)
        problems_error(problems,
                       document_place(document, document_find_in(document, section, "kind")),
                       "a fault of kind %s is for scripts, as in `psim SCENARIO -- train.py`",
                       FAULT_NAMES[fault->kind]);

    if (fault->nodes.count > 0) outage_keys_check(document, section, fault, problems);
    fault->has_probability = document_find_in(document, section, "probability") != NULL;
    if (fault->kind == FAULT_CRASH && lasts) fault->restart_after_ns = fault->lasts.ns;
    fault->history_restarts = fault->history && fault->kind == FAULT_CRASH;
    if (scenario->workload != WORKLOAD_PS &&
        (fault->restart_after_ns != NEVER || fault->history_restarts)) {
        problems_warning(problems, place,
                         "[fault %s] is for good: a rank of a script is not restarted",
                         fault->name);
        fault->restart_after_ns = NEVER;
        fault->history_restarts = false;
    }
    if (fault->kind == FAULT_PARTITION && !document_find_in(document, section, "direction"))
        fault->direction = DIRECTION_BOTH;
    /* A rack that is cut off has lost its uplink, and its nodes still reach each other. */
    if (fault->kind == FAULT_PARTITION && fault->peers.count == 0 && named &&
        strcasestr(named->value, "rack"))
        for (uint32_t node = 0; node < cluster_size(cluster); node++)
            if (!node_set_has(&fault->nodes, node)) node_set_append(&fault->peers, node);
}

static const char *unless(bool has_effect, const char *reason)
{
    return has_effect ? NULL : reason;
}

static const char *fault_key_idle_because(enum need need, const struct fault *fault)
{
    switch (need) {
    case NEEDS_CRASH: return unless(fault->kind == FAULT_CRASH, "it is for kind = crash");
    case NEEDS_SLOW: return unless(fault->kind == FAULT_SLOW, "it is for kind = slow");
    case NEEDS_DELAY: return unless(fault->kind == FAULT_DELAY, "it is for kind = delay");
    case NEEDS_MESSAGE_FAULT:
        return unless(fault_acts_on_messages(fault),
                      "it is for delay, drop, duplicate, partition and reset");
    case NEEDS_LASTING_FAULT:
        if (FAULT_TRAITS[fault->kind].is_for_scripts)
            return "it strikes one pass; `every` repeats it";
        return unless(fault->kind != FAULT_LEAVE, "a trainer leaves for good");
    default: return NULL;
    }
}

static const char *model_key_idle_because(enum need need, const struct scenario *scenario)
{
    const struct psim_model_type *type = scenario->model.type;
    if (!type) return "the model is none";
    const bool needs_synthetic_rows =
        need == NEEDS_SYNTHETIC || need == NEEDS_SYNTHETIC_CTR || need == NEEDS_MANY_CLASSES;
    if (scenario->data.file && needs_synthetic_rows) return "the rows come from a file";
    switch (need) {
    case NEEDS_FILE: return unless(scenario->data.file, "there is no data file");
    case NEEDS_MANY_CLASSES:
        return unless(type->task == PSIM_CLASSES ||
                          (type->task == PSIM_ANY_TASK && scenario->model.task != TASK_REGRESSION),
                      "it is for softmax, and mlp as a classifier");
    case NEEDS_ANY_TASK: return unless(type->task == PSIM_ANY_TASK, "the model has only one task");
    case NEEDS_SYNTHETIC_CTR:
    case NEEDS_CTR: return unless(type == &ctr_model, "it is for the ctr model");
    case NEEDS_HIDDEN:
        return unless(type != &linear_model && type != &logistic_model && type != &softmax_model,
                      "the model has one layer");
    default: return NULL;
    }
}

static bool script_heeds(const struct key *key)
{
    static const char *const sections[] = {"run",     "network",    "record",
                                           "explore", "collective", "script"};
    static const char *const keys[][2] = {
        {"cluster", "trainers"}, {"train", "compute"}, {"barrier", "timeout"}, {"rpc", "deadline"}};
    bool is_heeded = false;
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        is_heeded |= strcmp(key->section, sections[i]) == 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        is_heeded |= key == key_find(keys[i][0], keys[i][1]);
    return is_heeded && key->need != NEEDS_WALL_CLOCK;
}

static const char *job_key_idle_because(enum need need, const struct scenario *scenario)
{
    const struct job *job = &scenario->job;
    const struct mode *mode = job->mode;
    const bool has_policy = job_has_barrier(job) || job_has_bound(job) || job->is_elastic;
    const bool has_queues = job->communicator.enabled;
    const bool is_other_barrier = job_has_barrier(job) && job->barrier.type != &sound_barrier;
    switch (need) {
    case NEEDS_NOTHING: return NULL;
    case NEEDS_SCRIPT: return "it is for scripts, as in `psim SCENARIO -- train.py`";
    case NEEDS_WALL_CLOCK: return unless(scenario->clock == CLOCK_WALL, "it is for the wall clock");
    case NEEDS_PARAMETERS:
        return unless(scenario->model.type || scenario->clock == CLOCK_WALL, "the model is none");
    case NEEDS_QUORUM:
        return unless(
            job_has_barrier(job) && job_is_tolerant(job),
            "it is for sync mode with a quorum, or a policy that goes on without the late");
    case NEEDS_INDEPENDENT_PULL:
        return unless(has_queues && mode == &async_mode && job->communicator.independent_pull,
                      "it is for async mode, with the communicator's independent_recv_thread");
    case NEEDS_SYNC: return unless(job_has_barrier(job), "it is for sync mode");
    case NEEDS_FIXED_MEMBERS:
    case NEEDS_WAITING:
        if (need == NEEDS_FIXED_MEMBERS && job->is_elastic)
            return "in an elastic ring, a trainer that has ended stays until the job has";
        return unless(job_waits_for_trainers(job), "it is for sync, ssp and allreduce mode");
    case NEEDS_POLICY:
        return has_policy ? unless(job->barrier.timeout_ns != NEVER, "the timeout is never")
                          : "it is for sync and ssp mode, and an elastic ring";
    case NEEDS_RETRY_POLICY:
        return unless(is_other_barrier || job->is_elastic ||
                          (has_policy && job->barrier.on_timeout == PSIM_RETRY),
                      "it is for on_timeout = retry");
    case NEEDS_REPLICAS: return unless(job->replicas > 0, "there are no replicas");
    case NEEDS_RING: return unless(job_has_ring(job), "it is for allreduce mode");
    case NEEDS_SSP: return unless(job_has_bound(job), "it is for ssp mode");
    case NEEDS_GEO: return unless(mode == &geo_mode, "it is for geo mode");
    case NEEDS_SERVERS: return unless(mode->server, "allreduce mode has no servers");
    case NEEDS_THREADS:
        return unless(mode->always_has_threads || has_queues,
                      "it is for half_async mode, and async mode with a [communicator]");
    case NEEDS_QUEUE_MODE:
        return unless(mode->queued_trainer, "it is for async and half_async mode");
    case NEEDS_COMMUNICATOR:
        return unless(has_queues,
                      "it is for async and half_async mode, with the communicator enabled");
    case NEEDS_BACKGROUND_SENDER:
        return unless(has_queues && mode == &async_mode,
                      "it is for async mode, with the communicator enabled");
    case NEEDS_EPOCHS:
    case NEEDS_OWN_STEPS:
        if (need == NEEDS_EPOCHS && !scenario->model.type) return "the model is none";
        return unless(job->total_steps == 0, "'total_steps' takes its place");
    case NEEDS_HEARTBEAT:
        return unless(job->heartbeat.every_ns != NEVER, "there are no heartbeats");
    case NEEDS_HETERS:
        return unless(job->cluster.heters > 0, "there is no heter; set [cluster] heters");
    case NEEDS_MOMENTUM:
        return unless(job->optimizer.kind == OPTIMIZER_MOMENTUM, "it is for optimizer = momentum");
    case NEEDS_DECAY:
        return unless(job->optimizer.schedule.kind != SCHEDULE_CONSTANT,
                      "the schedule is constant");
    case NEEDS_PRETEND_TABLE:
        return unless(has_pretend_table(scenario), "it is for kind = none, with servers");
    case NEEDS_CHECKPOINTS:
        return unless(job->checkpoint_every.ns != NEVER && mode->server,
                      "no checkpoints are taken");
    case NEEDS_OTHER_BARRIER:
        return unless(is_other_barrier, "it is for paddle_monitor, paddle_table and plugins");
    default: return model_key_idle_because(need, scenario);
    }
}

const char *key_idle_because(const struct key *key, const struct scenario *scenario,
                             const struct fault *fault)
{
    if (fault) return fault_key_idle_because(key->need, fault);
    if (key->need == NEEDS_RACKS || key->need == NEEDS_UPLINKS)
        return scenario->racks.count < 2
                   ? "there is one rack; set [network] racks"
                   : unless(key->need == NEEDS_RACKS || scenario->racks.uplinks,
                            "the nodes' bandwidth is unlimited");
    if (scenario->workload == WORKLOAD_SCRIPT)
        return unless(script_heeds(key) && key->type != VALUE_PATH, "the script decides that");
    if (scenario->workload == WORKLOAD_CALLS)
        return unless(script_heeds(key) && strcmp(key->section, "script") != 0,
                      "the table of calls decides that");
    return job_key_idle_because(key->need, scenario);
}
