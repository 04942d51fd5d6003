#include "tools/psim/cli/discovery.h"

#include "src/base/fatal.h"

#include <fts.h>
#include <string.h>
#include <xxhash.h>

static void add(struct test_cases *cases, const char *path, const char *obstacle)
{
    VECTOR_PUSH(cases->list,
                (struct test_case){text_copy(path), obstacle ? text_copy(obstacle) : NULL});
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_scenario_name(const char *name)
{
    const char *extension = strrchr(name, '.');
    return extension && text_equal(extension, ".ini");
}

static void visit(struct test_cases *cases, FTS *walk, FTSENT *entry)
{
    const bool was_named = entry->fts_level == FTS_ROOTLEVEL;
    const int kind = entry->fts_info;
    if (!was_named && entry->fts_name[0] == '.')
        fts_set(walk, entry, FTS_SKIP);
    else if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
        add(cases, entry->fts_path, strerror(entry->fts_errno));
    else if (kind != FTS_D && kind != FTS_DP && kind != FTS_DC &&
             (was_named || (kind != FTS_DEFAULT && is_scenario_name(entry->fts_name))))
        add(cases, entry->fts_path, NULL);
}

void test_cases_add(struct test_cases *cases, const char *path)
{
    if (!*path) {
        add(cases, path, "the path is empty");
        return;
    }
    const size_t before = cases->list.count;
    char *roots[] = {text_copy(path), NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL, by_name);
    if (!walk) fatal_environment("out of memory");
    for (FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk)) visit(cases, walk, entry);
    fts_close(walk);
    free(roots[0]);
    if (cases->list.count == before) add(cases, path, "this folder holds no scenario (*.ini)");
}

uint64_t test_cases_hash(const struct test_cases *cases)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < cases->list.count; i++) {
        const char *path = cases->list.items[i].path;
        hash = XXH3_64bits_withSeed(path, strlen(path), hash);
    }
    return hash;
}

void test_cases_free(struct test_cases *cases)
{
    for (size_t i = 0; i < cases->list.count; i++) {
        free(cases->list.items[i].path);
        free(cases->list.items[i].obstacle);
    }
    free(cases->list.items);
}
