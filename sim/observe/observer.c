#include "sim/observe/observer.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <xxhash.h>
#ifdef HAVE_XXH_X86DISPATCH_H
#include <xxh_x86dispatch.h> /* The same hashes, with the widest vectors that the CPU has. */
#endif

static void digest(struct observer *observer, const struct observation *first,
                   const struct observation *end)
{
    XXH3_64bits_update(observer->hash, first, (size_t)(end - first) * sizeof *first);
}

static void take(struct sink *sink, const struct observation *observations, size_t count)
{
    if (count == 0) return;
    struct observer *observer = OWNER(sink, struct observer, sink);
    struct checks *checks = observer->checks;
    const bool has_manager = observer->succession.shards != NULL;
    const struct observation *undigested = observations;
    const struct observation *end = observations + count;
    for (const struct observation *each = observations; each < end; each++) {
        const uint64_t kind = OBS_BIT(each->kind);
        if (has_manager && !succession_admits(&observer->succession, each)) {
            digest(observer, undigested, each);
            undigested = each + 1;
            observation_release(each);
            continue;
        }
        if (checks->advance) checks->advance(checks, each->time_ns);
        if (kind & ACTIVITY_KINDS) activities_observe(&observer->activities, each);
        if (kind & checks->kinds) checks->observe(checks, each);
        if (!(kind & (STATISTICS_KINDS | OPTIONAL_KINDS | observer->listened_kinds))) continue;

        if (kind & STATISTICS_KINDS) statistics_observe(&observer->statistics, each);
        for (struct listener *listener = observer->listeners; listener; listener = listener->next)
            if (kind & listener->kinds) listener->observe(listener, each);
        if (kind & OPTIONAL_KINDS) {
            digest(observer, undigested, each);
            undigested = each + 1;
        }
    }
    digest(observer, undigested, end);
}

static void close_stream(struct sink *sink, struct verdict verdict)
{
    struct observer *observer = OWNER(sink, struct observer, sink);
    ASSERT(!observer->is_closed && verdict.outcome != OUTCOME_OPEN);
    observer->verdict = verdict;
    observer->checks->close(observer->checks, verdict);
    incidents_close(&observer->incidents);
    activities_close(&observer->activities, verdict.time_ns);
    observer->is_closed = true;
}

struct observer *observer_create(const struct description *description, struct listener *listeners)
{
    struct observer *observer = NEW(struct observer);
    observer->sink = (struct sink){take, close_stream};
    observer->description = description;
    observer->listeners = listeners;
    for (const struct listener *each = listeners; each; each = each->next)
        observer->listened_kinds |= each->kinds;
    observer->hash = XXH3_createState();
    if (!observer->hash) fatal_environment("out of memory");
    XXH3_64bits_reset(observer->hash);
    observer->succession = succession_make(&description->cluster, &observer->violations);
    observer->activities = activities_make(description, listeners);
    observer->activities.succession = &observer->succession;
    observer->statistics = statistics_make(description);
    return observer;
}

void observer_destroy(struct observer *observer)
{
    if (!observer) return;
    observer->checks->destroy(observer->checks);
    XXH3_freeState(observer->hash);
    violations_free(&observer->violations);
    succession_free(&observer->succession);
    activities_free(&observer->activities);
    statistics_free(&observer->statistics);
    incidents_free(&observer->incidents);
    free(observer);
}

void observer_finish(struct observer *observer)
{
    ASSERT(observer->is_closed);
    histogram_sort(&observer->statistics.step_time);
    histogram_sort(&observer->statistics.staleness);
    observer->parameters_digest = observer->checks->finish(observer->checks);
    XXH3_64bits_update(observer->hash, &observer->parameters_digest,
                       sizeof observer->parameters_digest);
    observer->digest = XXH3_64bits_digest(observer->hash);
}

struct node_figures observer_node_figures(const struct observer *observer, uint32_t node)
{
    const struct activity *activity = &observer->activities.nodes[node];
    const int64_t *link_busy_ns = activities_history(&observer->activities, node)->link_busy_ns;
    struct node_figures figures = {.link_busy_ns = MAX(link_busy_ns[0], link_busy_ns[1]),
                                   .step = activity->step};
    for (size_t category = 0; category < CATEGORY_ABSENT; category++)
        figures.spent_ns[category] = MAX(0, activity->spent_ns[category]);
    if (observer->checks->add_figures)
        observer->checks->add_figures(observer->checks, node, &figures);
    return figures;
}
