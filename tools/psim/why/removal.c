#include "tools/psim/why/removal.h"

#include "sim/text/path.h"
#include "src/base/duration.h"

#include <string.h>

/* A trainer whose mean step is this much longer than the median trainer's is a straggler. */
static const double STRAGGLER_RATIO = 1.1;

static void set(struct removal *removal, const char *section, const char *key, const char *value)
{
    VECTOR_PUSH(removal->settings, (struct setting){text_copy(section), key, text_copy(value)});
}

/* A new section comes last, and so outranks the scenario's own. Empties `nodes`. */
static void set_on_nodes(struct removal *removal, const struct plan *plan, struct node_set *nodes,
                         const char *key, const char *value)
{
    if (nodes->count == 0) return;
    char *names = node_set_print(nodes, &plan->job->cluster, SIZE_MAX);
    struct text section = {0};
    text_add(&section, "node %s", names);
    /* One with the name of an earlier section would only reopen that. */
    while (document_find_section(plan->scenario->document, section.items))
        text_add(&section, ", %s", node_label(&plan->job->cluster, node_set_next(nodes, 0)).text);
    set(removal, section.items, key, value);
    free(section.items);
    free(names);
    node_set_free(nodes);
    *nodes = (struct node_set){0};
}

/* The nodes of a role whose `compute` is a [node] section's. */
static struct node_set overridden(const struct plan *plan, enum role role)
{
    struct node_list nodes = {0};
    for (size_t i = 0; i < plan->scenario->overrides.count; i++) {
        const struct node_override *override = &plan->scenario->overrides.items[i];
        FOR_EACH_NODE (node, &override->nodes)
            if (override->has_compute && cluster_role(&plan->job->cluster, node) == role)
                VECTOR_PUSH(nodes, node);
    }
    return node_set_from_list(&nodes);
}

static void lift_if_set(struct removal *removal, const struct plan *plan, const char *section,
                        const char *key)
{
    if (scenario_sets(plan->scenario, section, key)) set(removal, section, key, "unlimited");
}

static void lift_uplinks(struct removal *removal, const struct plan *plan)
{
    if (plan->scenario->racks.oversubscription > 0)
        set(removal, "network", "oversubscription", "0");
    else
        set(removal, "network", "uplink", "unlimited");
}

static void remove_bandwidth(struct removal *removal, const struct plan *plan)
{
    struct node_list limited = {0};
    for (size_t i = 0; i < plan->scenario->overrides.count; i++) {
        const struct node_override *override = &plan->scenario->overrides.items[i];
        FOR_EACH_NODE (node, &override->nodes)
            if (override->bandwidth > 0) VECTOR_PUSH(limited, node);
    }
    struct node_set nodes = node_set_from_list(&limited);
    lift_if_set(removal, plan, "network", "bandwidth");
    if (plan->scenario->racks.uplinks) lift_uplinks(removal, plan);
    set_on_nodes(removal, plan, &nodes, "bandwidth", "unlimited");
}

/* Where only the uplinks are limited, that is the same as without `bandwidth`. */
static void remove_uplink(struct removal *removal, const struct plan *plan)
{
    if (plan->scenario->racks.uplinks && plan->scenario->bandwidth > 0) lift_uplinks(removal, plan);
}

static void remove_latency(struct removal *removal, const struct plan *plan)
{
    if (!distribution_is_zero(&plan->scenario->latency)) set(removal, "network", "latency", "0");
}

static int64_t mean_step_ns(const struct plan *plan, uint32_t trainer)
{
    const uint32_t node = cluster_node(&plan->job->cluster, ROLE_TRAINER, trainer);
    return distribution_mean(plan_node_setup(plan, node).work, trainer);
}

/* Every trainer's steps take their mean. Trainers in a row with one mean share a section. */
static void remove_jitter(struct removal *removal, const struct plan *plan)
{
    const struct cluster *cluster = &plan->job->cluster;
    const struct distribution *shared = &plan->scenario->durations[DURATION_COMPUTE];
    const bool has_workers = shared->trace && shared->trace->workers > 1;
    if (shared->kind != DISTRIBUTION_CONSTANT && !has_workers)
        set(removal, "train", "compute", label_exact_duration(distribution_mean(shared, 0)).text);
    struct node_set alike = {0};
    int64_t alike_ns = 0;
    for (uint32_t t = 0; t < cluster->trainers; t++) {
        const struct distribution *own = plan_node_setup(plan, cluster->servers + t).work;
        if (own->kind == DISTRIBUTION_CONSTANT || (own == shared && !has_workers)) continue;
        const int64_t mean_ns = distribution_mean(own, t);
        if (mean_ns != alike_ns)
            set_on_nodes(removal, plan, &alike, "compute", label_exact_duration(alike_ns).text);
        alike_ns = mean_ns;
        node_set_append(&alike, cluster->servers + t);
    }
    set_on_nodes(removal, plan, &alike, "compute", label_exact_duration(alike_ns).text);
}

static int compare_times(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The stragglers compute as [train] says; or where no trainer does, as the median does. */
static void remove_stragglers(struct removal *removal, const struct plan *plan)
{
    const struct cluster *cluster = &plan->job->cluster;
    const struct distribution *shared = &plan->scenario->durations[DURATION_COMPUTE];
    const bool has_workers = shared->trace && shared->trace->workers > 1;
    if (!has_workers && plan->scenario->overrides.count == 0) return;
    int64_t *means_ns = NEW_UNSET(int64_t, cluster->trainers);
    for (uint32_t t = 0; t < cluster->trainers; t++) means_ns[t] = mean_step_ns(plan, t);
    int64_t *sorted_ns = memory_copy(means_ns, cluster->trainers, sizeof *means_ns);
    qsort(sorted_ns, cluster->trainers, sizeof *sorted_ns, compare_times);
    const int64_t median_ns = sorted_ns[(cluster->trainers - 1) / 2];
    const int64_t shared_ns = has_workers ? NEVER : distribution_mean(shared, 0);
    /* If it is faster than every trainer, all have times of their own. */
    const bool is_shared_usual =
        shared_ns >= sorted_ns[0] && (double)shared_ns <= STRAGGLER_RATIO * (double)median_ns;
    const int64_t usual_ns = is_shared_usual ? shared_ns : median_ns;

    struct node_set stragglers = {0};
    for (uint32_t t = 0; t < cluster->trainers; t++)
        if ((double)means_ns[t] > STRAGGLER_RATIO * (double)usual_ns)
            node_set_append(&stragglers, cluster->servers + t);
    const struct entry *stated =
        is_shared_usual ? document_find(plan->scenario->document, "train", "compute") : NULL;
    const struct label usual = label_exact_duration(usual_ns);
    set_on_nodes(removal, plan, &stragglers, "compute", stated ? stated->value : usual.text);
    free(sorted_ns);
    free(means_ns);
}

static void remove_update(struct removal *removal, const struct plan *plan)
{
    if (!plan->job->mode->server) return;
    struct node_set servers = overridden(plan, ROLE_SERVER);
    if (!distribution_is_zero(&plan->scenario->durations[DURATION_UPDATE]))
        set(removal, "train", "update", "0");
    lift_if_set(removal, plan, "train", "update_rate");
    set_on_nodes(removal, plan, &servers, "compute", "0");
}

/* The checkpoints stay, since a rollback would cost more without them. */
static void remove_saves(struct removal *removal, const struct plan *plan)
{
    if (!plan->job->mode->server || plan->job->checkpoint_every.ns == NEVER) return;
    if (!distribution_is_zero(&plan->scenario->durations[DURATION_SAVE]))
        set(removal, "checkpoint", "save", "0");
    lift_if_set(removal, plan, "checkpoint", "rate");
}

static void remove_heter(struct removal *removal, const struct plan *plan)
{
    if (plan->job->cluster.heters == 0) return;
    struct node_set heters = overridden(plan, ROLE_HETER);
    set(removal, "heter", "compute", "0");
    set_on_nodes(removal, plan, &heters, "compute", "0");
}

struct removals removals_of(const struct plan *plan)
{
    static const struct {
        const char *what;
        void (*list_settings)(struct removal *removal, const struct plan *plan);
    } resources[] = {{"bandwidth", remove_bandwidth},  {"uplink", remove_uplink},
                     {"latency", remove_latency},      {"jitter", remove_jitter},
                     {"straggler", remove_stragglers}, {"update", remove_update},
                     {"checkpoints", remove_saves},    {"heter", remove_heter}};

    struct removals removals = {.fault_count = plan->scenario->faults.count};
    for (size_t i = 0; i < removals.fault_count; i++) {
        const struct fault *fault = &plan->scenario->faults.items[i];
        struct removal removal = {text_format("fault %s", fault->name)};
        set(&removal, removal.what, "probability", "0");
        if (fault->every.recurs) set(&removal, removal.what, "every", "never");
        VECTOR_PUSH(removals.list, removal);
    }
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct removal removal = {0};
        resources[i].list_settings(&removal, plan);
        if (removal.settings.count == 0) continue;
        removal.what = text_copy(resources[i].what);
        VECTOR_PUSH(removals.list, removal);
    }
    return removals;
}

void removals_free(struct removals *removals)
{
    for (size_t i = 0; i < removals->list.count; i++) {
        struct removal *removal = &removals->list.items[i];
        for (size_t k = 0; k < removal->settings.count; k++) {
            free(removal->settings.items[k].section);
            free(removal->settings.items[k].value);
        }
        free(removal->settings.items);
        free(removal->what);
    }
    free(removals->list.items);
}

void removal_apply(const struct removal *removal, struct document *document)
{
    for (size_t i = 0; i < removal->settings.count; i++) {
        const struct setting *setting = &removal->settings.items[i];
        document_set(document, setting->section, setting->key, setting->value, NULL);
    }
}

void removal_print(const struct removal *removal, struct text *text)
{
    for (size_t i = 0; i < removal->settings.count; i++) {
        const struct setting *setting = &removal->settings.items[i];
        char *assignment = text_format("%s.%s=%s", setting->section, setting->key, setting->value);
        char *quoted = path_shell_quote(assignment);
        text_add(text, " --set %s", quoted);
        free(quoted);
        free(assignment);
    }
}
