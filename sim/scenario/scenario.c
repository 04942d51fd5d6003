/* Binds a document to the table of keys. */
#include "sim/scenario/scenario.h"

#include "sim/scenario/keys.h"
#include "sim/scenario/quantity.h"
#include "sim/text/path.h"
#include "src/catalog/modes.h"

#include <string.h>

struct binder {
    struct scenario *scenario;
    struct document *document;
    struct scenario_context context;
    struct problems *problems;
};

struct place scenario_place(const struct scenario *scenario, const char *section, const char *key)
{
    const struct document *document = scenario->document;
    const struct entry *entry = document_find(document, section, key);
    const struct section *header = entry ? NULL : document_find_section(document, section);
    return header ? document_section_place(document, header) : document_place(document, entry);
}

bool scenario_sets(const struct scenario *scenario, const char *section, const char *key)
{
    return document_find(scenario->document, section, key) != NULL;
}

bool scenario_limits_bandwidth(const struct scenario *scenario)
{
    bool any = scenario->bandwidth > 0 || scenario->racks.uplinks;
    for (size_t i = 0; i < scenario->overrides.count; i++)
        any |= scenario->overrides.items[i].bandwidth > 0;
    return any;
}

double *scenario_list_bandwidths(const struct scenario *scenario)
{
    const uint32_t nodes = cluster_size(&scenario->job.cluster);
    double *bandwidths = NEW_UNSET(double, nodes);
    for (uint32_t node = 0; node < nodes; node++) bandwidths[node] = scenario->bandwidth;
    for (size_t i = 0; i < scenario->overrides.count; i++) {
        const struct node_override *override = &scenario->overrides.items[i];
        if (!override->has_bandwidth) continue;
        FOR_EACH_NODE (node, &override->nodes) bandwidths[node] = override->bandwidth;
    }
    return bandwidths;
}

/* `type` is a named section's, or NULL for all the plain sections together. */
static bool key_belongs(const struct key *key, const char *type)
{
    if (type) return strcmp(key->section, type) == 0;
    return strcmp(key->section, "node") != 0 && strcmp(key->section, "fault") != 0;
}

static void set_defaults(const char *type, void *base)
{
    for (const struct key *key = KEYS; key->name; key++)
        if (key->fallback[0] != '(' && key_belongs(key, type))
            key_parse(key, key->fallback, NULL, (char *)base + key->offset, NULL);
}

static void free_values(const char *type, void *base)
{
    for (const struct key *key = KEYS; key->name; key++)
        if (key_belongs(key, type)) key_free_value(key, (char *)base + key->offset);
}

static void report_unknown_key(const struct binder *binder, const struct entry *entry,
                               const char *type)
{
    struct nearest here = {.wrong = entry->key};
    struct nearest anywhere = here;
    const char *other_section = NULL;
    for (const struct key *key = KEYS; key->name; key++) {
        if (strcmp(key->section, type) == 0) nearest_offer(&here, key->name);
        const char *before = anywhere.best;
        nearest_offer(&anywhere, key->name);
        if (anywhere.best != before) other_section = key->section;
    }
    struct text hint = {0};
    if (here.best && (here.distance <= 2 || here.distance <= anywhere.distance))
        text_add(&hint, "did you mean '%s'?", here.best);
    else if (anywhere.best)
        text_add(&hint, "did you mean '%s' in [%s]?", anywhere.best, other_section);
    else
        for (const struct key *key = KEYS; key->name; key++)
            if (strcmp(key->section, type) == 0)
                text_add(&hint, "%s %s", hint.count > 0 ? "," : "it takes", key->name);
    problems_error(binder->problems, document_place(binder->document, entry),
                   "unknown key '%.60s' in [%s]; %s", entry->key, type, hint.items);
    free(hint.items);
}

/* A path in the file is relative to the file; one on the command line is too. */
static void resolve_path(const struct binder *binder, char **path)
{
    char *resolved = path_beside(binder->document->path, *path);
    free(*path);
    *path = resolved;
}

static void resolve_paths(const struct binder *binder, size_t entry, const struct key *key,
                          void *field)
{
    if (key->type == VALUE_PATH) {
        resolve_path(binder, field);
        document_rewrite(binder->document, entry, *(char **)field);
    }
    struct distribution *distribution = key->type == VALUE_DISTRIBUTION ? field : NULL;
    if (key->type == VALUE_RECURRENCE) distribution = &((struct recurrence *)field)->interval;
    if (!distribution || !distribution->file) return;
    resolve_path(binder, &distribution->file);
    char *text = distribution_print(distribution);
    document_rewrite(binder->document, entry, text);
    free(text);
}

static void bind_section(const struct binder *binder, size_t section, void *base)
{
    const struct section *header = &binder->document->sections.items[section];
    const char *type = header->type;
    for (size_t i = header->first_entry; i < header->end_entry; i++) {
        const struct entry *entry = &binder->document->entries.items[i];
        if (entry->section != section) continue;
        const struct key *key = key_find(type, entry->key);
        struct text why = {0};
        if (!key)
            report_unknown_key(binder, entry, type);
        else if (key_parse(key, entry->value, binder->scenario, (char *)base + key->offset, &why))
            resolve_paths(binder, i, key, (char *)base + key->offset);
        else
            problems_error(binder->problems, document_place(binder->document, entry), "%s: %s",
                           key->name, why.items);
        free(why.items);
    }
}

/* A key that does nothing is a warning, or an error where it can only be a mistake. */
static void report_idle_keys(const struct binder *binder, size_t section, const struct fault *fault)
{
    const struct section *header = &binder->document->sections.items[section];
    const char *type = header->type;
    for (size_t i = header->first_entry; i < header->end_entry; i++) {
        const struct entry *entry = &binder->document->entries.items[i];
        const struct key *key = entry->section == section ? key_find(type, entry->key) : NULL;
        const char *reason = key ? key_idle_because(key, binder->scenario, fault) : NULL;
        if (reason)
            (fault || (key->need == NEEDS_HETERS && !binder->context.has_script)
                 ? problems_error
                 : problems_warning)(binder->problems, document_place(binder->document, entry),
                                     "'%s' in [%s] has no effect: %s", key->name, type, reason);
    }
}

static bool is_well_named(const struct binder *binder, const struct section *section)
{
    const struct section_kind *kind = section_kind_find(section->type);
    const struct place place = document_section_place(binder->document, section);
    if (!kind) {
        const char *types[32] = {0};
        for (size_t i = 0; SECTION_KINDS[i].type; i++) types[i] = SECTION_KINDS[i].type;
        struct text why = {0};
        parse_word(section->type, types, &(int){0}, &why);
        problems_error(binder->problems, place, "unknown section: %s", why.items);
        free(why.items);
    } else if (kind->name && !section->name[0]) {
        problems_error(binder->problems, place, "write this section as [%s %s]", kind->type,
                       kind->name);
    } else if (!kind->name && section->name[0]) {
        problems_error(binder->problems, place, "[%s] takes no name", kind->type);
    } else {
        return true;
    }
    return false;
}

/* This comes before any set of nodes is read, since a set may name a rack. */
static void move_to_rack(const struct binder *binder, size_t index)
{
    const struct entry *entry = document_find_in(binder->document, index, "rack");
    if (!entry) return;
    struct racks *racks = &binder->scenario->racks;
    const char *name = binder->document->sections.items[index].name;
    const struct place place = document_place(binder->document, entry);
    struct node_set nodes = {0};
    struct text why = {0}; /* What else is wrong is said when the section is bound. */
    uint64_t rack = 0;
    if (strcasestr(name, "rack"))
        problems_error(binder->problems, place, "name the nodes to move, and not their rack");
    else if (parse_count(entry->value, &rack, &why) && rack >= racks->count)
        problems_error(binder->problems, place,
                       "rack: they count from 0, and [network] racks is %u", racks->count);
    else if (racks->of_node && node_set_parse(name, &binder->scenario->job.cluster, &nodes, &why))
        FOR_EACH_NODE (node, &nodes) racks->of_node[node] = (uint32_t)rack;
    node_set_free(&nodes);
    free(why.items);
}

static void bind_override(const struct binder *binder, size_t index)
{
    const struct document *document = binder->document;
    const struct section *section = &document->sections.items[index];
    const struct cluster *cluster = &binder->scenario->job.cluster;
    struct node_override override = {
        .has_compute = document_find_in(document, index, "compute"),
        .has_steps = document_find_in(document, index, "steps"),
        .has_bandwidth = document_find_in(document, index, "bandwidth"),
        .has_start = document_find_in(document, index, "start"),
    };
    struct text why = {0};
    if (!racks_parse_nodes(binder->scenario, section->name, &override.nodes, &why))
        problems_error(binder->problems, document_section_place(document, section), "%s",
                       why.items);
    else if (override.has_steps && !node_set_has_role(&override.nodes, cluster, ROLE_TRAINER))
        problems_error(binder->problems,
                       document_place(document, document_find_in(document, index, "steps")),
                       "only a trainer has steps");
    free(why.items);
    bind_section(binder, index, &override);
    VECTOR_PUSH(binder->scenario->overrides, override);
}

static void bind_fault(const struct binder *binder, size_t index)
{
    const struct section *section = &binder->document->sections.items[index];
    const size_t errors = binder->problems->error_count;
    struct fault fault = {.name = text_copy(section->name), .line = section->line};
    set_defaults("fault", &fault);
    bind_section(binder, index, &fault);
    if (binder->problems->error_count == errors)
        scenario_check_fault(binder->scenario, &fault, index, binder->problems);
    if (binder->problems->error_count == errors) report_idle_keys(binder, index, &fault);
    VECTOR_PUSH(binder->scenario->faults, fault);
    if (binder->scenario->faults.count == FAULTS_MAX + 1)
        problems_error(binder->problems, document_section_place(binder->document, section),
                       "a scenario is limited to %d faults", FAULTS_MAX);
}

/* Looks `name` up among the barriers or the models, by `section`. */
static void find_type(const struct binder *binder, const char *section, const char *name)
{
    struct scenario *scenario = binder->scenario;
    const bool is_model = strcmp(section, "model") == 0;
    VECTOR(const char *) names = {0};
    const struct psim_plugin *const *more = binder->context.plugins;
    for (const struct psim_plugin *plugin = psim_builtins(); plugin;
         plugin = more ? *more++ : NULL) {
        for (size_t i = 0; is_model && plugin->models && plugin->models[i]; i++) {
            VECTOR_PUSH(names, plugin->models[i]->name);
            if (text_equal(name, plugin->models[i]->name)) scenario->model.type = plugin->models[i];
        }
        for (size_t i = 0; !is_model && plugin->barriers && plugin->barriers[i]; i++) {
            VECTOR_PUSH(names, plugin->barriers[i]->name);
            if (text_equal(name, plugin->barriers[i]->name))
                scenario->job.barrier.type = plugin->barriers[i];
        }
    }
    if (is_model) VECTOR_PUSH(names, "none");
    VECTOR_PUSH(names, NULL);
    struct text why = {0};
    if (!parse_word(name, names.items, &(int){0}, &why))
        problems_error(binder->problems, scenario_place(scenario, section, "kind"),
                       "kind: %s (no --plugin has given such a %s)", why.items, section);
    free(why.items);
    free(names.items);
}

static void resolve_trainers(const struct binder *binder)
{
    struct scenario *scenario = binder->scenario;
    struct cluster *cluster = &scenario->job.cluster;
    if (scenario->workload == WORKLOAD_PS && !scenario_sets(scenario, "cluster", "servers"))
        cluster->servers = scenario->job.mode->server != NULL;
    if (cluster->trainers != COUNT_WORD) return;
    scenario->trainers_from_ranks = true;
    const uint32_t others = cluster->servers + cluster->heters;
    const struct place place = scenario_place(scenario, "cluster", "trainers");
    if (binder->context.ranks == 0)
        problems_error(binder->problems, place,
                       "'ranks' is for `psim run` only; give a number here");
    else if (binder->context.ranks <= others)
        problems_error(binder->problems, place,
                       "no rank is left for a trainer; use `mpirun -np %u` or more", others + 1);
    /* After an error, so many that no node is reported missing on top of it. */
    cluster->trainers = binder->context.ranks > others ? binder->context.ranks - others : NODES_MAX;
    char *count = text_format("%u", cluster->trainers);
    document_set(binder->document, "cluster", "trainers", count, NULL);
    free(count);
}

static void check_expectations(const struct binder *binder)
{
    const struct document *document = binder->document;
    for (size_t i = 0; i < document->entries.count && binder->context.check_expectation; i++) {
        const struct entry *entry = &document->entries.items[i];
        if (strcmp(document->sections.items[entry->section].type, "expect") != 0) continue;
        struct text why = {0};
        binder->context.check_expectation(binder->scenario, entry, &why);
        if (why.count > 0)
            problems_error(binder->problems, document_place(document, entry), "%s", why.items);
        free(why.items);
    }
}

static bool is_plain(const struct section *section)
{
    return !section->name[0] && strcmp(section->type, "expect") != 0;
}

struct scenario *scenario_create(const struct document *document, struct scenario_context context,
                                 struct problems *problems)
{
    struct scenario *scenario = NEW(struct scenario);
    scenario->document = document_clone(document);
    scenario_yield_to_overrides(scenario->document);
    scenario->protocol = &PS_PROTOCOL;
    scenario->workload = context.has_script ? WORKLOAD_SCRIPT : WORKLOAD_PS;
    scenario->ranks = MAX(context.ranks, 1);
    const struct binder binder = {scenario, scenario->document, context, problems};
    const size_t count = scenario->document->sections.count;
    const struct section *sections = scenario->document->sections.items;
    bool *is_known = NEW_ARRAY(bool, count);

    set_defaults(NULL, scenario);
    for (size_t i = 0; i < count; i++) {
        is_known[i] = is_well_named(&binder, &sections[i]);
        if (is_known[i] && is_plain(&sections[i])) bind_section(&binder, i, scenario);
    }
    scenario->job.mode = MODES[scenario->mode_number];
    find_type(&binder, "model", scenario->model.kind);
    find_type(&binder, "barrier", scenario->barrier_kind);
    if (!context.has_script && scenario->calls_file) scenario->workload = WORKLOAD_CALLS;
    if (scenario->workload != WORKLOAD_PS) scenario_yield_to_script(scenario);
    resolve_trainers(&binder);
    /* With a value missing or wrong, what follows from it would be noise. */
    const bool is_sound = problems->error_count == 0;
    scenario_fill_in(scenario, problems);
    if (cluster_size(&scenario->job.cluster) <= NODES_MAX)
        racks_place(&scenario->racks, &scenario->job.cluster);
    for (size_t i = 0; i < count; i++)
        if (is_known[i] && strcmp(sections[i].type, "node") == 0) move_to_rack(&binder, i);
    for (size_t i = 0; i < count; i++)
        if (is_known[i] && strcmp(sections[i].type, "node") == 0) bind_override(&binder, i);
    racks_connect(scenario);
    for (size_t i = 0; i < count; i++) {
        if (!is_known[i]) continue;
        if (strcmp(sections[i].type, "fault") == 0) bind_fault(&binder, i);
        if (is_plain(&sections[i]) && is_sound) report_idle_keys(&binder, i, NULL);
    }
    check_expectations(&binder);
    free(is_known);
    if (problems->error_count == 0) return scenario;
    scenario_destroy(scenario);
    return NULL;
}

void scenario_destroy(struct scenario *scenario)
{
    if (!scenario) return;
    for (size_t i = 0; i < scenario->overrides.count; i++) {
        free_values("node", &scenario->overrides.items[i]);
        node_set_free(&scenario->overrides.items[i].nodes);
    }
    for (size_t i = 0; i < scenario->faults.count; i++) {
        free_values("fault", &scenario->faults.items[i]);
        free(scenario->faults.items[i].name);
    }
    racks_free(&scenario->racks);
    free(scenario->overrides.items);
    free(scenario->faults.items);
    free_values(NULL, scenario);
    document_destroy(scenario->document);
    free(scenario);
}
