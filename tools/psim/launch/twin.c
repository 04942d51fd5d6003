#include "tools/psim/launch/twin.h"

#include "sim/run/run.h"
#include "sim/text/path.h"
#include "src/collective/operation.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#define TWIN_MARK "`psim launch --save`"

enum { FITS = 3, FIT_STEPS = 2000, FIT_TRAINER_STEPS = 200000 };

struct twin twin_make(struct cluster cluster)
{
    struct twin twin = {cluster, NEW_ARRAY(struct twin_trainer, cluster_size(&cluster))};
    for (uint32_t node = 0; node < cluster_size(&cluster); node++)
        twin.trainers[node].waits_since_ns = NEVER;
    return twin;
}

void twin_free(struct twin *twin)
{
    free(twin->trainers);
    id_map_free(&twin->sizes);
    id_map_free(&twin->kinds);
}

/* ---- Measuring ---- */

static void end_wait(struct twin_trainer *trainer, int64_t now_ns)
{
    if (trainer->waits_since_ns != NEVER) trainer->waited_ns += now_ns - trainer->waits_since_ns;
    trainer->waits_since_ns = NEVER;
}

static void begin_step(const struct twin *twin, struct twin_trainer *trainer,
                       const struct observation *step)
{
    end_wait(trainer, step->time_ns);
    const double length_ns = (double)(step->time_ns - trainer->step_since_ns);
    const double work_ns = length_ns - (double)trainer->waited_ns;
    /* The first step warms up, and in the second DDP rebuilds its buckets. */
    if (step->step > 3 && trainer->step_since_ns > twin->disturbed_until_ns &&
        twin->slow_faults == 0) {
        trainer->count++;
        trainer->length_ns += length_ns;
        trainer->work_ns += work_ns;
        trainer->squared_work += work_ns * work_ns;
    }
    if (trainer->step == 0) trainer->first_step_ns = step->time_ns;
    trainer->step = step->step;
    trainer->step_since_ns = step->time_ns;
    trainer->waited_ns = 0;
}

static void note_fault(struct twin *twin, const struct fault *fault,
                       const struct observation *observation)
{
    const bool lasts = observation_is(observation, OBS_BIT(OBS_DELAYED) | OBS_BIT(OBS_PAUSED));
    const bool is_edge =
        observation_is(observation, OBS_BIT(OBS_FAULT_BEGAN) | OBS_BIT(OBS_FAULT_ENDED));
    if (is_edge && fault->kind != FAULT_SLOW) return;
    if (is_edge) twin->slow_faults += observation->kind == OBS_FAULT_BEGAN ? 1 : -1U;
    twin->disturbed_until_ns =
        MAX(twin->disturbed_until_ns, lasts ? observation->until_ns : observation->time_ns);
}

/* Calls that overlap, as DDP's buckets do, pay for the latency once. */
static void count_call(struct twin *twin, const struct observation *call)
{
    if (call->kind == OBS_ENTERED)
        twin->reduced_bytes += (double)id_map_get(&twin->sizes, call->operation);
    if (call->kind != OBS_AWAITING || twin->trainers[0].waits_since_ns != NEVER) return;
    const bool reduces = id_map_get(&twin->kinds, call->operation) == OP_ALL_REDUCE;
    *(reduces ? &twin->all_reduces : &twin->other_calls) += 1;
}

void twin_observe(struct twin *twin, const struct description *description,
                  const struct observation *observation)
{
    struct twin_trainer *trainer = &twin->trainers[observation->node];
    struct operation operation;
    if (observation->fault > 0)
        note_fault(twin, description_fault(description, observation->fault), observation);
    if (observation->kind == OBS_STEP) begin_step(twin, trainer, observation);
    if (observation->kind == OBS_WORKING) end_wait(trainer, observation->time_ns);
    if (observation->node == 0 && trainer->step > 2) count_call(twin, observation);
    if (observation->kind == OBS_WAITING || observation->kind == OBS_AWAITING)
        trainer->waits_since_ns = MIN(trainer->waits_since_ns, observation->time_ns);
    if (observation->kind != OBS_DEFINED || !operation_decode(observation->payload, &operation))
        return;
    *id_map_at(&twin->sizes, definition_id(observation->payload)) = (int64_t)operation.bytes;
    *id_map_at(&twin->kinds, definition_id(observation->payload)) = operation.kind;
}

#define FOR_EACH_TRAINER(twin)                                                         \
    for (const struct twin_trainer *each = (twin)->trainers + (twin)->cluster.servers; \
         each < (twin)->trainers + (twin)->cluster.servers + (twin)->cluster.trainers; each++)

/* 0 if some trainer has shown none. */
static double mean_step_ns(const struct twin *twin)
{
    double sum_ns = 0;
    FOR_EACH_TRAINER(twin)
    {
        if (each->count == 0) return 0;
        sum_ns += each->length_ns / each->count;
    }
    return sum_ns / twin->cluster.trainers;
}

/* ---- Writing ---- */

/* Takes over `value`. */
static void set(struct document *document, const char *section, const char *key, char *value)
{
    document_set(document, section, key, value, NULL);
    free(value);
}

static char *spell_ns(double ns)
{
    return text_copy(label_exact_duration(time_from_double(ns / 1000) * 1000).text);
}

static void copy_sections(struct document *to, const struct document *from, const char *type)
{
    for (size_t i = 0; from && i < from->entries.count; i++) {
        const struct entry *entry = &from->entries.items[i];
        const struct section *section = &from->sections.items[entry->section];
        const bool is_measured = strcmp(type, "node") == 0 && strcmp(entry->key, "bandwidth") != 0;
        if (strcmp(section->type, type) != 0 || is_measured) continue;
        char *name = text_format("%s%s%s", type, section->name[0] ? " " : "", section->name);
        document_set(to, name, entry->key, entry->value, NULL);
        free(name);
    }
}

/* A sync job that flushes sleeps for that long in every step. */
static bool behaves_as_paddle2(const struct twin *twin)
{
    return twin->cluster.servers > 0 && (!twin->is_sync || mean_step_ns(twin) > PADDLE_FLUSH_NS);
}

static void write_shape(struct document *document, const struct twin *twin)
{
    const struct cluster *cluster = &twin->cluster;
    uint32_t steps = 1;
    FOR_EACH_TRAINER(twin) steps = MAX(steps, each->step - 1);
    const double bytes = cluster->servers > 0
                             ? (double)twin->dense_bytes * cluster->servers
                             : twin->reduced_bytes / MAX(1, (double)twin->trainers[0].step - 3);
    if (behaves_as_paddle2(twin)) set(document, "cluster", "runtime", text_copy("paddle2"));
    if (cluster->servers > 0)
        set(document, "cluster", "servers", text_format("%u", cluster->servers));
    set(document, "cluster", "trainers", text_format("%u", cluster->trainers));
    set(document, "model", "kind", text_copy("none"));
    if (bytes >= 1) set(document, "model", "size", text_format("%.0fB", bytes));
    set(document, "train", "mode",
        text_copy(cluster->servers == 0 ? "allreduce"
                  : twin->is_sync       ? "sync"
                                        : "async"));
    set(document, "train", "steps", text_format("%u", steps));
}

/* Gloo's receiver says that it is ready before each hop, so its all-reduce goes round twice. Any
 * other call counts as one round, which is right for a gather and rough for the rest. */
static void write_rounds(struct document *document, const struct twin *twin, bool is_gloo)
{
    const double rounds = (twin->all_reduces * (is_gloo ? 2 : 1) + twin->other_calls) /
                          MAX(1, (double)twin->trainers[0].step - 3);
    if (rounds >= 1.5)
        set(document, "collective", "rounds", text_format("%.0f", MIN(rounds, RING_ROUNDS_MAX)));
}

/* `more_ns` is what the simulation would otherwise leave out of each step, or count twice. */
static struct document *write_twin(const struct twin *twin, const struct launch *launch,
                                   double more_ns)
{
    const struct document *given = launch->scenario ? launch->scenario->document : NULL;
    struct problems problems = {0};
    char *head = text_format("# The twin of a real job, from " TWIN_MARK ". Where no fault touched "
                             "them, its steps took %s.\n",
                             label_duration(time_from_double(mean_step_ns(twin))).text);
    struct document *document = document_parse(launch->settings.twin_path, head, &problems);
    free(head);
    problems_free(&problems);
    write_shape(document, twin);
    write_rounds(document, twin, launch->settings.devices.labels.count == 0);
    if (given) set(document, "run", "seed", text_format("%ju", (uintmax_t)launch->scenario->seed));
    copy_sections(document, given, "network");
    FOR_EACH_TRAINER(twin)
    {
        const double mean_ns = each->work_ns / each->count;
        const double spread_ns = sqrt(MAX(0, each->squared_work / each->count - mean_ns * mean_ns));
        char *section = text_format(
            "node %s", node_label(&twin->cluster, (uint32_t)(each - twin->trainers)).text);
        char *mean = spell_ns(mean_ns + more_ns);
        char *spread = spell_ns(MIN(spread_ns, (mean_ns + more_ns) / 3));
        set(document, section, "start", spell_ns((double)each->first_step_ns));
        set(document, section, "compute",
            mean_ns + more_ns < 1e4 ? text_copy(mean)
                                    : text_format("normal(%s, %s)", mean, spread));
        free(spread);
        free(mean);
        free(section);
    }
    copy_sections(document, given, "node");
    return document;
}

/* ---- Fitting ---- */

struct fit_listener {
    struct listener listener;
    struct twin twin;
};

static void on_step(struct listener *listener, const struct observation *step)
{
    struct twin *twin = &OWNER(listener, struct fit_listener, listener)->twin;
    begin_step(twin, &twin->trainers[step->node], step);
}

/* 0 after an error. */
static double simulate_step_ns(const struct twin *twin, struct document *document,
                               struct workspace *workspace, struct problems *problems)
{
    const uint32_t steps = MAX(10, MIN(FIT_STEPS, FIT_TRAINER_STEPS / twin->cluster.trainers));
    set(document, "train", "steps", text_format("%u", steps));
    FOR_EACH_TRAINER(twin)
    {
        char *section = text_format(
            "node %s", node_label(&twin->cluster, (uint32_t)(each - twin->trainers)).text);
        document_remove(document, section, "start");
        free(section);
    }
    struct prepared prepared = workspace_prepare(workspace, document, problems);
    struct fit_listener fit = {{.kinds = OBS_BIT(OBS_STEP), .observe = on_step},
                               twin_make(twin->cluster)};
    if (prepared.plan)
        run_destroy(run_plan(prepared.plan, &(struct run_options){.ranks = RANKS_ALONE,
                                                                  .listeners = &fit.listener}));
    const double step_ns = mean_step_ns(&fit.twin);
    twin_free(&fit.twin);
    prepared_free(&prepared);
    document_destroy(document);
    return step_ns;
}

void twin_check_path(const char *path, const char *scenario_path, struct problems *problems)
{
    const struct place place = {path, 0};
    char *folder = path_beside(path, ".");
    if (path_same_file(path, scenario_path))
        problems_error(problems, place, "is the scenario, so it is not overwritten");
    else if (path_same_file(path, folder) || path_holds_other(path, ".ini", TWIN_MARK))
        problems_error(problems, place, "is not a scenario, so it is not overwritten");
    else if (access(access(path, F_OK) == 0 ? path : folder, W_OK) != 0)
        problems_errno(problems, place, "cannot be written");
    free(folder);
}

void twin_save(const struct twin *twin, const struct launch *launch, struct workspace *workspace,
               struct problems *problems)
{
    const struct place place = {launch->settings.twin_path, 0};
    if (mean_step_ns(twin) == 0) {
        problems_warning(
            problems, place,
            "is not written: some trainer showed no step after its second that no fault "
            "had touched");
        return;
    }
    double more_ns = 0;
    for (int i = 0; i < FITS && problems->error_count == 0; i++)
        more_ns += mean_step_ns(twin) -
                   simulate_step_ns(twin, write_twin(twin, launch, more_ns), workspace, problems);
    if (problems->error_count > 0) return;
    struct document *document = write_twin(twin, launch, more_ns);
    copy_sections(document, launch->scenario ? launch->scenario->document : NULL, "fault");
    char *text = document_print(document);
    FILE *file = fopen(place.file, "we");
    const bool is_written = file && fputs(text, file) >= 0;
    if (!file || fclose(file) != 0 || !is_written)
        problems_errno(problems, place, "cannot be written");
    free(text);
    document_destroy(document);
}
