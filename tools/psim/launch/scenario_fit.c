#include "tools/psim/launch/scenario_fit.h"

#include "sim/scenario/quantity.h"
#include "src/catalog/modes.h"
#include "tools/psim/launch/injector.h"
#include "tools/psim/launch/launch_result.h"

enum { DEFAULT_TRAINERS = 3 };

/* A value that is wrong is reported when the scenario is bound. */
static uint32_t count_in(const struct document *document, const char *key, uint32_t fallback)
{
    const struct entry *entry = document_find(document, "cluster", key);
    struct text why = {0};
    uint64_t count = 0;
    if (!entry || !parse_count(entry->value, &count, &why)) count = fallback;
    free(why.items);
    return (uint32_t)MIN(count, NODES_MAX);
}

bool scenario_fit_wish(const struct document *document, struct cluster *cluster)
{
    if (!document || !document_find_section(document, "cluster")) return false;
    const struct entry *mode = document_find(document, "train", "mode");
    const bool has_servers = !mode || !text_equal(mode->value, allreduce_mode.name);
    *cluster = (struct cluster){count_in(document, "servers", has_servers),
                                count_in(document, "trainers", DEFAULT_TRAINERS),
                                count_in(document, "heters", 0)};
    return true;
}

static void set_count(struct document *document, const char *key, uint32_t count,
                      struct problems *problems)
{
    const struct entry *entry = document_find(document, "cluster", key);
    struct text why = {0};
    uint64_t stated = 0;
    if (entry && parse_count(entry->value, &stated, &why) && stated != count)
        problems_error(problems, document_place(document, entry),
                       "%s: the scenario has %s, but the job that is launched has %u", key,
                       entry->value, count);
    free(why.items);
    char *text = text_format("%u", count);
    if (!entry || text_equal(entry->value, "ranks"))
        document_set(document, "cluster", key, text, NULL);
    free(text);
}

struct scenario *scenario_fit_bind(const struct workspace *workspace,
                                   const struct document *document, const struct launch *launch,
                                   struct problems *problems)
{
    const struct cluster *cluster = &launch->roster.cluster;
    struct document *fitted = document_clone(document);
    set_count(fitted, "servers", cluster->servers, problems);
    set_count(fitted, "trainers", cluster->trainers, problems);
    set_count(fitted, "heters", cluster->heters, problems);
    if (cluster->servers == 0) document_set(fitted, "train", "mode", "allreduce", NULL);
    const struct scenario_context context = {.plugins = workspace->plugins.loaded.items,
                                             .check_expectation =
                                                 settings_ask_to_watch(&launch->settings)
                                                     ? launch_check_watched_expectation
                                                     : launch_check_expectation};
    struct scenario *scenario =
        problems->error_count == 0 ? scenario_create(fitted, context, problems) : NULL;
    document_destroy(fitted);
    if (scenario) injector_check(scenario, problems);
    if (problems->error_count == 0) return scenario;
    scenario_destroy(scenario);
    return NULL;
}
