#include "tools/psim/explore/placements.h"

#include "src/base/fatal.h"

struct placements *placements_create(const struct explorer *explorer,
                                     struct placement_settings settings)
{
    ASSERT(settings.most_faults <= TRIAL_FAULTS_MAX);
    struct placements *placements = NEW(struct placements);
    placements->explorer = explorer;
    placements->settings = settings;
    placements->repertoire =
        repertoire_make(&explorer->dimensions, settings.lengths, settings.skips);
    placements->runs = 1;
    return placements;
}

void placements_destroy(struct placements *placements)
{
    if (!placements) return;
    for (size_t i = 0; i < COUNT_OF(placements->levels); i++) {
        free(placements->levels[i].children.items);
        free(placements->levels[i].survey.sites.items);
    }
    free(placements);
}

/* ---- From a run's number to its faults ---- */

static size_t first_site(const struct placements *placements, const struct site_survey *survey)
{
    return placements->settings.skips ? survey->first_later : 0;
}

static uint64_t count_children(const struct placements *placements,
                               const struct site_survey *survey)
{
    uint64_t count = 0;
    for (size_t i = first_site(placements, survey); i < survey->sites.count; i++)
        count += repertoire_at(&placements->repertoire, &survey->sites.items[i])->count;
    return survey->has_struck ? count : 0;
}

/* Adds the fault of the parent's child of that number, and has `survey` look out for it. */
static void add_fault(const struct placements *placements, const struct placement_level *parent,
                      uint64_t child, struct trial *trial, struct site_survey *survey)
{
    const struct repertoire *repertoire = &placements->repertoire;
    *trial = parent->trial;
    for (size_t i = first_site(placements, &parent->survey); i < parent->survey.sites.count; i++) {
        const struct site *site = &parent->survey.sites.items[i];
        const struct fault_choices *choices = repertoire_at(repertoire, site);
        if (child >= choices->count) {
            child -= choices->count;
            continue;
        }
        repertoire_place(repertoire, site, choices->items[child], trial);
        /* Out of order, it may move the other faults, or find its place taken. */
        if (i < parent->survey.first_later) {
            survey->first_later = SIZE_MAX;
            return;
        }
        survey->placed = *site;
        survey->fault_kind = choices->items[child].kind;
        survey->fault =
            (uint16_t)(repertoire->dimensions->scenario->faults.count + trial->fault_count);
        return;
    }
    /* The parent did not do again what it did when its children were counted. */
    survey->fault = UINT16_MAX;
}

/* The run of that number among those with so many faults. Its parent must be at hand. */
static struct trial_result make_run(const struct placements *placements, size_t faults,
                                    uint64_t run, struct trial *trial, struct site_survey *survey)
{
    const struct dimensions *dimensions = &placements->explorer->dimensions;
    *survey = (struct site_survey){0};
    if (faults == 0) {
        *trial = trial_draw(dimensions, 0);
    } else {
        const struct placement_level *above = &placements->levels[faults - 1];
        add_fault(placements, above, run - above->first_child, trial, survey);
    }
    site_survey_begin(survey, cluster_size(&dimensions->scenario->job.cluster));
    const struct trial_result tried = explorer_try(placements->explorer, trial, &survey->listener);
    site_survey_end(survey);
    return tried;
}

/* Moves each level on to the run's ancestor there, and runs those that are new to this rank. */
static void find_ancestors(struct placements *placements, uint64_t run)
{
    for (size_t i = placements->faults; i-- > 0; run = placements->levels[i].parent) {
        struct placement_level *level = &placements->levels[i];
        ASSERT(run >= level->first_child);
        while (run - level->first_child >= level->children.items[level->parent]) {
            level->first_child += level->children.items[level->parent++];
            level->has_parent = false;
        }
    }
    for (size_t i = 0; i < placements->faults; i++) {
        struct placement_level *level = &placements->levels[i];
        if (level->has_parent) continue;
        free(level->survey.sites.items);
        make_run(placements, i, level->parent, &level->trial, &level->survey);
        level->has_parent = true;
    }
}

struct trial_result placements_try(struct placements *placements, uint64_t run, struct trial *trial,
                                   struct placed_run *placed)
{
    struct site_survey survey;
    find_ancestors(placements, run);
    const struct trial_result tried = make_run(placements, placements->faults, run, trial, &survey);
    *placed = (struct placed_run){count_children(placements, &survey), !survey.has_struck};
    free(survey.sites.items);
    return tried;
}

/* ---- From level to level ---- */

/* As if no fault changed the number of sites. */
void placements_estimate(struct placements *placements, double runs[TRIAL_FAULTS_MAX + 1])
{
    ASSERT(placements->faults == 0);
    struct trial trial;
    struct placed_run root;
    placements_try(placements, 0, &trial, &root);
    double level = runs[0] = 1;
    for (size_t faults = 1; faults <= placements->settings.most_faults; faults++) {
        level *= (double)root.children / (placements->settings.skips ? (double)faults : 1);
        runs[faults] = runs[faults - 1] + level;
    }
}

void placements_note(struct placements *placements, const struct placed_run *placed)
{
    placements->noted++;
    placements->astray += placed->is_astray;
    if (placements->faults < placements->settings.most_faults)
        VECTOR_PUSH(placements->levels[placements->faults].children, placed->children);
}

bool placements_descend(struct placements *placements, struct ranks ranks)
{
    enum { SHARED_AT_ONCE = 1 << 20 };
    if (placements->faults == placements->settings.most_faults) return false;
    struct placement_level *level = &placements->levels[placements->faults++];
    ASSERT(ranks.rank > 0 || level->children.count == placements->runs);
    VECTOR_RESERVE(level->children, placements->runs);
    level->children.count = placements->runs;
    for (size_t first = 0; first < level->children.count; first += SHARED_AT_ONCE)
        ranks_share(ranks, &level->children.items[first],
                    MIN(SHARED_AT_ONCE, level->children.count - first) * sizeof(uint64_t));
    placements->runs = placements->noted = 0;
    for (size_t i = 0; i < level->children.count; i++) placements->runs += level->children.items[i];
    for (size_t i = 0; i < placements->faults; i++) {
        placements->levels[i].parent = placements->levels[i].first_child = 0;
        placements->levels[i].has_parent = false;
    }
    return true;
}

int64_t placements_exhausted(const struct placements *placements)
{
    return (int64_t)placements->faults - (placements->noted < placements->runs);
}
